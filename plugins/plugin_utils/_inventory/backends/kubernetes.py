"""States in Kubernetes Secrets."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .. import web
from ..credentials import kubernetes, lookup
from ..errors import FleetError, damaged
from ..formats.decoding import decompressed
from ..limits import check_size
from .objects import MissingObject, unexpected_answer

PAGE_SIZE = 500
FOR_WRITERS = ("labels",)
SETTINGS = (*kubernetes.SETTINGS, *FOR_WRITERS, "namespace", "secret_suffix")


class KubernetesBackend:
    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        self._suffix = lookup.required(settings, "secret_suffix")
        self._namespace = lookup.text(settings, "namespace", "KUBE_NAMESPACE") or "default"
        self._server = kubernetes.server(settings, folder)
        self._path = f"/api/v1/namespaces/{quote(self._namespace, safe='')}/secrets"

    def _name(self, workspace: str) -> str:
        return f"tfstate-{workspace}-{self._suffix}"

    def location(self, workspace: str) -> str:
        return f"{web.origin(self._server.url)}{self._path}/{self._name(workspace)}"

    def workspaces(self) -> list[str]:
        with unexpected_answer("Kubernetes"):
            secrets = self._secrets("tfstateWorkspace")
            return sorted({secret["metadata"]["labels"]["tfstateWorkspace"] for secret in secrets})

    def read(self, workspace: str) -> bytes:
        """Terraform cuts a large gzip stream into parts. One listing shows them all at one moment."""
        first = self._name(workspace)
        with unexpected_answer("Kubernetes"):
            parts = {
                secret["metadata"]["name"]: base64.b64decode(secret.get("data", {}).get("tfstate", ""))
                for secret in self._secrets(f"tfstateWorkspace={workspace}")
                if secret["metadata"]["name"].partition(f"{first}-part-")[0] in ("", first)
            }
        if not parts:
            raise MissingObject(self.location(workspace), "namespace, the suffix")
        names = [first, *(f"{first}-part-{number}" for number in range(1, len(parts)))]
        if missing := [name for name in names if name not in parts]:
            raise damaged(f"its Secret {missing[0]} is missing")
        return decompressed(b"".join(parts[name] for name in names))

    def _secrets(self, selector: str) -> list[Any]:
        labels = f"tfstate=true,tfstateSecretSuffix={self._suffix},{selector}"
        return list_all(self._server, self._path, labels) or []


def list_all(server: kubernetes.Server, path: str, labels: str | None) -> list[Any] | None:
    """The objects on every page, or None if the server has no such kind."""
    query: dict[str, str | int] = {"limit": PAGE_SIZE, **({"labelSelector": labels} if labels else {})}
    items, size = [], 0
    while True:
        answer = server.get(path, query)
        if answer.status == 404 and "continue" not in query:
            return None
        check(answer, server, path)
        check_size(size := size + len(answer.body))
        with unexpected_answer("Kubernetes"):
            page = answer.json()
            items += page["items"]
            if not page["metadata"].get("continue"):
                return items
        query["continue"] = page["metadata"]["continue"]


def check(answer: web.Response, server: kubernetes.Server, path: str) -> None:
    remedies = {
        400: "Check that the names and labels in the settings are valid in Kubernetes.",
        401: "Check that the credentials are current.",
        403: "Check the credentials, and that their role allows 'list' there.",
    }
    if answer.status != 200:
        raise FleetError(
            f"Kubernetes at {web.origin(server.url)} answered {answer.status} for {path}",
            remedies.get(answer.status, "Check the server, and run again."),
        )


open_backend = KubernetesBackend
