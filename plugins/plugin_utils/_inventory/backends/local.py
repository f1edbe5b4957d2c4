"""States on this machine's disk."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import inputs
from ..credentials import lookup
from ..errors import FleetError, listing
from ..limits import check_size, read_within_limit
from .base import DEFAULT_WORKSPACE

_STATE_FILE = "terraform.tfstate"
SETTINGS = ("path", "workspace_dir")


def read_file(path: Path, if_missing: str = "Check the path.") -> bytes:
    try:
        check_size(size := path.stat().st_size)
        with path.open("rb") as stream:
            return read_within_limit(stream.read, size)
    except FileNotFoundError:
        raise FleetError(f"{path} does not exist", if_missing) from None
    except OSError as error:
        raise FleetError(
            f"{path} cannot be read ({error.strerror})", "Check the path and its permissions."
        ) from None


class LocalBackend:
    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        self._default = folder / (lookup.text(settings, "path") or _STATE_FILE)
        self._others = folder / (lookup.text(settings, "workspace_dir") or f"{_STATE_FILE}.d")

    def _path(self, workspace: str) -> Path:
        return self._default if workspace == DEFAULT_WORKSPACE else self._others / workspace / _STATE_FILE

    def workspaces(self) -> list[str]:
        others = [state.parent.name for state in self._others.glob(f"*/{_STATE_FILE}")]
        return [DEFAULT_WORKSPACE, *others] if inputs.exists(self._default) else others

    def location(self, workspace: str) -> str:
        return str(self._path(workspace))

    def read(self, workspace: str) -> bytes:
        return read_file(
            self._path(workspace),
            if_missing="Run 'terraform apply' there, or correct 'sources' or 'workspaces'. "
            f"Workspaces with a state: {listing(self.workspaces())}.",
        )


open_backend = LocalBackend
