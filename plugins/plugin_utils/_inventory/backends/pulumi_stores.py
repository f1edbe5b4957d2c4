"""Pulumi's self-managed backends: checkpoint files under `.pulumi` in a folder or a bucket."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl

from .. import inputs
from ..credentials import lookup
from ..errors import FleetError, located
from ..settings import check_keys
from . import azurerm, gcs, s3
from .base import only_workspace
from .local import read_file
from .objects import Bucket, MissingObject

_SUFFIXES = (".json", ".json.gz", ".json.zst")
# scheme: {a parameter of Pulumi's URL: the setting of Terraform's backend}
_PARAMETERS = {
    "azblob": {"storage_account": "storage_account_name"},
    "gs": {},
    "s3": {
        "endpoint": "endpoint",
        "profile": "profile",
        "region": "region",
        "s3ForcePathStyle": "use_path_style",
        "use_path_style": "use_path_style",
    },
}
_NO_TLS = ("disableSSL", "disable_https")
_AZURE_VARIABLES = {
    "AZURE_STORAGE_ACCOUNT": "storage_account_name",
    "AZURE_STORAGE_KEY": "access_key",
    "AZURE_STORAGE_SAS_TOKEN": "sas_token",
}


class Checkpoints:
    def __init__(self, url: str, project: str, settings: Mapping[str, Any], folder: Path) -> None:
        address, _, query = url.partition("?")
        scheme, _, rest = address.partition("://")
        self._store: Bucket
        if scheme == "file":
            root = lookup.path(folder, rest)
            self._store, self._top, prefix = _Folder(root), str(root), ""
        elif scheme in _PARAMETERS and re.fullmatch(r"[\w.-]+(/[^@]*)?", rest):
            bucket, _, prefix = rest.partition("/")
            self._store = _bucket(scheme, bucket, dict(parse_qsl(query)), settings, folder)
            self._top = f"{scheme}://{bucket}"
        else:
            raise FleetError(
                "the Pulumi backend's URL is not an https, file, s3, gs or azblob one without credentials",
                "Save the stack with 'pulumi stack export > stack.json' and name that file in 'sources'.",
            )
        books = f"{prefix.strip('/')}/.pulumi".lstrip("/")
        self._stacks = f"{books}/stacks/"
        with suppress(MissingObject):  # only the older layout, which has no projects, lacks it
            if not re.search(rb"version:\s*0\b", self._store.read_object(f"{books}/meta.yaml")):
                self._stacks += f"{project}/"

    def choose(self, selected: str | None) -> str:
        return os.environ.get("PULUMI_STACK", "").rpartition("/")[2] or only_workspace(self)

    def workspaces(self) -> list[str]:
        names = [name.removeprefix(self._stacks) for name in self._store.object_names(self._stacks)]
        return sorted(
            {
                name.removesuffix(end)
                for name in names
                for end in _SUFFIXES
                if name.endswith(end) and "/" not in name
            }
        )

    def location(self, workspace: str) -> str:
        return f"{self._top}/{self._stacks}{workspace}.json"

    def read(self, workspace: str) -> bytes:
        for suffix in _SUFFIXES:  # Pulumi keeps only one of them
            with suppress(MissingObject):
                return self._store.read_object(f"{self._stacks}{workspace}{suffix}")
        raise FleetError(
            f"{self.location(workspace)} does not exist", "Check the URL, the project and the stack's name."
        )


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read_object(self, name: str) -> bytes:
        if not inputs.exists(self._root / name):
            raise MissingObject(str(self._root / name), "folder")
        return read_file(self._root / name)

    def object_names(self, prefix: str) -> list[str]:
        return [prefix + path.name for path in (self._root / prefix).glob("*") if path.is_file()]


def _bucket(
    scheme: str, bucket: str, query: dict[str, str], given: Mapping[str, Any], folder: Path
) -> Bucket:
    """Terraform's backend for the same store, whose own `key` is never read."""
    parameters = _PARAMETERS[scheme]
    with located("the Pulumi backend's URL"):
        check_keys(query, (*parameters, *_NO_TLS, "awssdk"))
    settings = {parameters[name]: value for name, value in query.items() if name in parameters}
    if "://" not in settings.get("endpoint", "://") and "true" in map(query.get, _NO_TLS):
        settings["endpoint"] = f"http://{settings['endpoint']}"
    if scheme == "azblob":
        usual = {
            name: os.environ[variable] for variable, name in _AZURE_VARIABLES.items() if os.getenv(variable)
        }
        settings = usual | settings | {"container_name": bucket}
    else:
        settings["bucket"] = bucket
    module = {"azblob": azurerm, "gs": gcs, "s3": s3}[scheme]
    with located("store"):
        check_keys(given, module.SETTINGS)
    return cast("Bucket", module.open_backend({"key": ".pulumi", **settings, **given}, folder))
