"""Lists Nodes with the official client."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import web
from ..credentials.kubernetes import Server
from ..errors import FleetError, importing
from ..limits import check_json, check_size

PAGE_SIZE = 500

_REMEDIES = {
    400: "Check 'label_selector' with 'kubectl get nodes --selector'.",
    401: "Check that the credentials are current.",
    403: "Give the credentials a ClusterRole that allows 'list' on 'nodes'.",
    410: "The list changed too much between two pages. Run again.",
}


def list_nodes(server: Server, label_selector: str | None) -> Iterator[Any]:
    """As plain JSON: the client's models are slow, and refuse a whole page for one field that they miss."""
    with importing("kubernetes"):
        # By name, since the package would load each on first use, outside the lock.
        from kubernetes.client import ApiClient, Configuration, CoreV1Api

    configuration = Configuration(host=server.url)
    _configure(configuration, server)
    tokens: list[str] = []
    with _explained(web.origin(server.url)), _signed_in(ApiClient(configuration), server) as connection:
        while True:
            answer: Any = CoreV1Api(connection).list_node(
                label_selector=label_selector,
                limit=PAGE_SIZE,
                _continue=tokens[-1] if tokens else None,
                _preload_content=False,
                _request_timeout=(web.TIMEOUT_SECONDS, web.TIMEOUT_SECONDS),
            )
            check_json(text := _body(answer).decode())
            page = json.loads(text)
            token = page["metadata"].get("continue")
            if page["kind"] != "NodeList" or token in tokens:
                raise ValueError
            yield from page["items"]
            if not token:
                return
            tokens.append(token)


def _configure(configuration: Any, server: Server) -> None:
    from urllib3 import Retry

    configuration.verify_ssl = server.tls.verify_mode != ssl.CERT_NONE
    configuration.retries = Retry(
        total=web.ATTEMPTS - 1,
        connect=0,
        read=0,
        other=0,
        redirect=0,
        status_forcelist=web.RETRIED,
        backoff_factor=web.FIRST_WAIT_SECONDS,
        raise_on_redirect=False,
        raise_on_status=False,
        respect_retry_after_header=False,  # It could be hours.
    )


@contextmanager
def _signed_in(connection: Any, server: Server) -> Iterator[Any]:
    """Not by the client's own reader of kubeconfigs.

    That one waits for a credential plugin without end, logs what it says, and goes on without a credential.
    """
    connection.default_headers.update(server.headers)
    # Its configuration takes a client's key only as a file.
    with connection.rest_client.pool_manager as pools:
        pools.connection_pool_kw["ssl_context"] = server.tls
        yield connection


def _body(answer: Any) -> bytearray:
    body = bytearray()
    for piece in answer.stream(1024**2):
        body += piece
        check_size(len(body))
    return body


@contextmanager
def _explained(origin: str) -> Iterator[None]:
    """The client's own messages quote headers and bodies, so none is passed on."""
    from kubernetes.client.exceptions import ApiException
    from urllib3.exceptions import HTTPError, SSLError

    try:
        yield
    except (ApiException, HTTPError, OSError) as error:
        if isinstance(error, ApiException) and error.status:
            raise FleetError(
                f"{origin} answered {error.status} for its Nodes",
                _REMEDIES.get(error.status, "Check the server and its address, and run again."),
            ) from None
        cause = error.__cause__ or error.__context__ or error
        if isinstance(cause, SSLError):
            raise FleetError(
                f"TLS with {origin} failed",
                "Check the cluster's CA and the client's certificate; 'kubectl version' shows the reason.",
            ) from None
        raise FleetError(
            f"the connection to {origin} failed ({type(cause).__name__})",
            "Check the address, the network and any proxy.",
        ) from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise FleetError(
            f"{origin} gave no whole list of Nodes",
            "Check the address, the credentials' spelling, and any proxy or sign-in page on the way.",
        ) from None
