"""What the model server's unit runs before and after it starts the engine, so that "active" means ready."""

from __future__ import annotations

import argparse
import http.client
import ipaddress
import os
import sys
import time
from pathlib import Path

from .._node import sockets
from .._node.commands import NodeError
from .._node.files import read
from .guard import KEY_VARIABLE

_NOT_SERVING = (None, 502, 503, 504)  # An engine that loads may say so before it looks at the key.
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("moment", choices=("before", "after"))
    parser.add_argument("--address", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--path", default="/health")
    parser.add_argument("--timeout", type=float, default=0)
    parser.add_argument("--has-key", action="store_true")
    parser.add_argument("--key-file", type=Path, help="where every path is to ask for the key")
    given = parser.parse_args()
    try:
        if given.moment == "before":
            check_free(given.port)
        else:
            engine = Path("/proc", os.environ.get("MAINPID", "none"))
            key = _key_in(given.key_file) if given.key_file else None
            wait(given.address, given.port, given.path, given.timeout, engine, has_key=given.has_key, key=key)
            check_closed(given.address, given.port, has_key=given.has_key, is_guarded=bool(key))
    except NodeError as error:
        sys.exit(f"Error: {error}")


def check_free(port: int) -> None:
    """Another program's answer would pass for the engine's."""
    if listeners(port):
        raise NodeError(f"Another program listens on port {port}. Stop it, or change model_server_port.")


def wait(
    address: str, port: int, path: str, seconds: float, engine: Path, *, has_key: bool, key: str | None = None
) -> None:
    deadline = time.monotonic() + seconds
    while (status := _ask(address, port, "GET", path, key)) != 200:
        # systemd would let this program run to its end.
        if not engine.exists():
            raise NodeError("The engine ended before it answered.")
        # With a wrong health path, the engine serves all this while.
        check_closed(address, port, has_key=has_key, is_guarded=bool(key), may_be_loading=True)
        if time.monotonic() > deadline:
            raise NodeError(
                f"After {seconds:g} seconds {path} gives {status or 'no answer'}. "
                "If the model is still loading, raise model_server_timeout."
            )
        time.sleep(0.5)


def check_closed(
    address: str, port: int, *, has_key: bool, is_guarded: bool = False, may_be_loading: bool = False
) -> None:
    """An engine can ignore its address or its key. It is then stopped rather than left open."""
    if not has_key:
        if exposed := [each for each in listeners(port) if not ipaddress.ip_address(each).is_loopback]:
            raise NodeError(
                f"The engine listens on {exposed[0]} without a key. "
                "Make model_server_arguments bind it to {host}."
            )
    elif (status := _ask(address, port, "POST", "/v1/completions")) not in (401, 403):
        if may_be_loading and status in _NOT_SERVING:
            return
        raise NodeError(
            f"The engine gives {status or 'no answer'}, not 401, to a request without the key. "
            "Set model_server_api_key_variable to the variable that this engine reads."
        )
    elif is_guarded and (status := _ask(address, port, "GET", "/version")) != 401:
        raise NodeError(
            f"The engine gives {status or 'no answer'}, not 401, to /version without the key. It must follow "
            "vLLM's --middleware: give model_server_image one that does, and keep vLLM's Python front end."
        )


def listeners(port: int) -> list[str]:
    return sorted(sockets.listeners({table: read(Path(table)) for table in sockets.TABLES}, port))


def _key_in(environment_file: Path) -> str:
    values = dict(line.partition("=")[::2] for line in (read(environment_file) or "").split("\n"))
    if not values.get(KEY_VARIABLE):
        raise NodeError(f"{environment_file} has no {KEY_VARIABLE}. Run site.")
    return values[KEY_VARIABLE]


def _ask(address: str, port: int, method: str, path: str, key: str | None = None) -> int | None:
    connection = http.client.HTTPConnection(_LOOPBACK_FOR.get(address, address), port, timeout=10)
    try:
        body = "{}" if method == "POST" else None
        authorization = {"Authorization": f"Bearer {key}"} if key else {}
        connection.request(method, path, body, {"Content-Type": "application/json", **authorization})
        return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()
