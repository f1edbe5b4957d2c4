"""The backends by name. Each is a module here, which imports its libraries only when it is used."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Protocol, cast

from ..errors import FleetError, listing, suggestion
from . import azurerm, consul, crossplane, gcs, hcp, http, kubernetes, local, pg, pulumi, s3
from .base import Backend


class BackendModule(Protocol):
    SETTINGS: Collection[str]

    def open_backend(self, settings: Mapping[str, Any], folder: Path) -> Backend:
        """Relative paths in the settings start at `folder`."""

    def settings_from_url(self, url: str) -> dict[str, Any]:
        """Only in modules that have `SCHEMES`."""


# backend type: module
MODULES = {
    "azurerm": azurerm,
    "cloud": hcp,
    "consul": consul,
    "crossplane": crossplane,
    "gcs": gcs,
    "http": http,
    "kubernetes": kubernetes,
    "local": local,
    "pg": pg,
    "pulumi": pulumi,
    "remote": hcp,
    "s3": s3,
}


def module_of(backend_type: str) -> BackendModule:
    if backend_type not in MODULES:
        raise FleetError(
            f"the '{backend_type}' backend is not supported",
            f"{suggestion(backend_type, MODULES)} For any other, save the state with "
            "'terraform state pull > state.json' and name that file in 'sources'.",
        )
    return cast("BackendModule", MODULES[backend_type])


def backend_at(url: str) -> tuple[str, dict[str, Any]]:
    """The type and the settings of the backend that a URL stands for."""
    scheme = url.partition("://")[0].lower()
    known: list[str] = []
    for backend_type in MODULES:
        module = module_of(backend_type)
        known += getattr(module, "SCHEMES", ())
        if scheme in known:
            return backend_type, module.settings_from_url(url)
    raise FleetError(
        f"'{scheme}' URLs are not supported (only {listing(known)})",
        "Name the project's folder, or give 'backend_type' and 'backend_config'.",
    )
