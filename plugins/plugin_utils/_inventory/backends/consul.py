"""States in Consul's key-value store."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .. import web
from ..credentials import lookup
from ..errors import FleetError
from ..formats.decoding import decompressed
from ..limits import check_size
from .base import DEFAULT_WORKSPACE
from .objects import MissingObject, unexpected_answer

FOR_WRITERS = ("gzip", "lock")
SETTINGS = (
    *FOR_WRITERS,
    "access_token",
    "address",
    "ca_file",
    "cert_file",
    "datacenter",
    "http_auth",
    "key_file",
    "path",
    "scheme",
)
_WRITE_IN_PROGRESS = "If Terraform was writing it, run again. Otherwise restore it from a backup."


class ConsulBackend:
    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        self._path = lookup.required(settings, "path").lstrip("/")
        self._others = f"{self._path}-env:"
        self._address = _address(settings)
        self._headers = _headers(settings, folder)
        scope = {
            "dc": lookup.text(settings, "datacenter"),
            "ns": os.environ.get("CONSUL_NAMESPACE"),
            "partition": os.environ.get("CONSUL_PARTITION"),
        }
        self._scope = {name: value for name, value in scope.items() if value}
        self._tls = None
        if self._address.startswith("https:"):
            self._tls = web.tls_context(
                ca=lookup.file_text(settings, folder, "ca_file", "CONSUL_CACERT"),
                certificate=lookup.file_text(settings, folder, "cert_file", "CONSUL_CLIENT_CERT"),
                key=lookup.file_text(settings, folder, "key_file", "CONSUL_CLIENT_KEY"),
                verify=lookup.enabled("CONSUL_HTTP_SSL_VERIFY", default=True),
            )

    def _key(self, workspace: str) -> str:
        return self._path if workspace == DEFAULT_WORKSPACE else self._others + workspace

    def location(self, workspace: str) -> str:
        return f"{web.origin(self._address)}/v1/kv/{self._key(workspace)}"

    def workspaces(self) -> list[str]:
        answer = self._get(self._others, keys="", separator="/")
        if answer.headers.get("X-Consul-Results-Filtered-By-ACLs") == "true":
            raise FleetError(
                "Consul hid some workspaces from this token",
                f"Allow reading the key_prefix '{self._others}', or name the workspaces without a pattern.",
            )
        with unexpected_answer("Consul"):
            names = [key.removeprefix(self._others) for key in answer.json()] if answer.status == 200 else []
        default = [DEFAULT_WORKSPACE] if self._get(self._path, raw="").status == 200 else []
        return default + [name for name in names if "/" not in name]  # the rest are locks and chunks

    def read(self, workspace: str) -> bytes:
        answer = self._get(self._key(workspace), raw="")
        if answer.status == 404:
            raise MissingObject(self.location(workspace), "path, the token")
        index = _index_of_chunks(answer.body)
        if index is None:
            return decompressed(answer.body)
        with unexpected_answer("Consul"):
            state = decompressed(self._joined(index["chunks"]))
        if hashlib.md5(state, usedforsecurity=False).hexdigest() != index["current-hash"]:
            raise FleetError("its chunks do not match their MD5 sum", _WRITE_IN_PROGRESS)
        return state

    def _joined(self, keys: list[str]) -> bytes:
        joined = bytearray()
        for key in keys:
            chunk = self._get(key.lstrip("/"), raw="")
            if chunk.status == 404:
                raise FleetError("one of its chunks is missing", _WRITE_IN_PROGRESS)
            joined += chunk.body
            check_size(len(joined))
        return bytes(joined)

    def _get(self, key: str, **query: str) -> web.Response:
        url = f"{self._address}/v1/kv/{quote(key)}"
        answer = web.get(url, headers=self._headers, query=self._scope | query, tls=self._tls)
        if answer.status not in (200, 404):
            raise FleetError(
                f"Consul at {web.origin(url)} answered {answer.status}",
                "Check the scheme and the datacenter, and that 'access_token' or CONSUL_HTTP_TOKEN "
                f"may read the key_prefix '{self._path}'.",
            )
        return answer


def _address(settings: Mapping[str, Any]) -> str:
    address = lookup.text(settings, "address", "CONSUL_HTTP_ADDR") or "127.0.0.1:8500"
    secure = lookup.text(settings, "scheme") == "https" or lookup.enabled("CONSUL_HTTP_SSL")
    address = address.removeprefix("http://").rstrip("/")  # as in Consul's client, https wins
    return address if "://" in address else f"{'https' if secure else 'http'}://{address}"


def _headers(settings: Mapping[str, Any], folder: Path) -> dict[str, str]:
    token = (
        lookup.text(settings, "access_token")
        or lookup.file_text({}, folder, "CONSUL_HTTP_TOKEN_FILE", "CONSUL_HTTP_TOKEN_FILE")
        or os.environ.get("CONSUL_HTTP_TOKEN")
    )
    headers = {"X-Consul-Token": token} if token else {}
    if login := lookup.text(settings, "http_auth", "CONSUL_HTTP_AUTH"):
        username, _, password = login.partition(":")
        headers |= web.basic_auth(username, password)
    return headers


def _index_of_chunks(value: bytes) -> dict[str, Any] | None:
    """A state too large for one entry is replaced by a list of the entries that hold it."""
    try:
        index = json.loads(value) if b'"current-hash"' in value else None
    except (ValueError, RecursionError):
        return None
    return index if isinstance(index, dict) and "current-hash" in index else None


open_backend = ConsulBackend
