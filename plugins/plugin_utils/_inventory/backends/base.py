"""What every backend offers."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from ..errors import FleetError, listing

DEFAULT_WORKSPACE = "default"


class Backend(Protocol):
    """Read-only access to the states of one Terraform configuration."""

    def workspaces(self) -> list[str]:
        """The workspaces that have a state."""

    def location(self, workspace: str) -> str:
        """Where the workspace's state is, without credentials."""

    def read(self, workspace: str) -> bytes: ...


@runtime_checkable
class ChoosesWorkspace(Protocol):
    """For a backend where the selected workspace, or else `default`, is not simply the one to read."""

    def choose(self, selected: str | None) -> str: ...


def only_workspace(backend: Backend) -> str:
    """Where there is no `default`. Reading them all unasked could put staging and production in one run."""
    names = backend.workspaces()
    if len(names) != 1:
        raise FleetError(
            f"no workspace is selected (there are: {listing(names)})",
            """Name some in 'workspaces', or take all with 'workspaces: "*"'."""
            if names
            else "Check the backend's settings, and that the credentials may list them.",
        )
    return names[0]
