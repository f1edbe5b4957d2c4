"""States in Azure Blob Storage."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..credentials import azure, lookup
from ..errors import importing
from ..limits import check_size
from ..settings import wrong_type
from .base import DEFAULT_WORKSPACE
from .objects import MissingObject, unexpected_answer

FOR_WRITERS = ("encryption_scope", "endpoint", "snapshot", "timeout_seconds")
SETTINGS = (
    *azure.SETTINGS,
    *FOR_WRITERS,
    "access_key",
    "container_name",
    "customer_provided_key",
    "key",
    "lookup_blob_endpoint",
    "resource_group_name",
    "sas_token",
    "storage_account_name",
    "use_azuread_auth",
)
_READER = "reading blobs (the role Storage Blob Data Reader)"


class AzureBackend:
    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        with importing("azure-storage-blob"):
            from azure.storage.blob import ContainerClient, CustomerProvidedEncryptionKey, ExponentialRetry

        container, self._key = lookup.required(settings, "container_name"), lookup.required(settings, "key")
        self._others = f"{self._key}env:"
        self._encryption = None
        if encoded := lookup.text(settings, "customer_provided_key", "ARM_CUSTOMER_PROVIDED_KEY"):
            digest = hashlib.sha256(lookup.customer_key(encoded, "customer_provided_key")).digest()
            self._encryption = CustomerProvidedEncryptionKey(
                encoded.strip(), base64.b64encode(digest).decode()
            )
        account = _Account(settings, folder)
        with azure.explained(_READER, f"the storage account '{account.name}'"):
            endpoint = account.endpoint()
            self._url = f"{endpoint}/{container}"
            # The default waits 15 seconds before its first retry.
            retries = ExponentialRetry(0, 2, azure.LIMITS["retry_total"], random_jitter_range=1)
            self._container = ContainerClient(
                endpoint, container, account.credential(), retry_policy=retries, **azure.LIMITS
            )

    def _name(self, workspace: str) -> str:
        return self._key if workspace == DEFAULT_WORKSPACE else self._others + workspace

    def location(self, workspace: str) -> str:
        return f"{self._url}/{self._name(workspace)}"

    def workspaces(self) -> list[str]:
        names = self.object_names(self._key)
        others = [name.removeprefix(self._others) for name in names if name.startswith(self._others)]
        default = [DEFAULT_WORKSPACE] if self._key in names else []
        return default + [name for name in others if "/" not in name]

    def read(self, workspace: str) -> bytes:
        return self.read_object(self._name(workspace))

    def read_object(self, name: str) -> bytes:
        from azure.core.exceptions import ResourceNotFoundError

        location = f"{self._url}/{name}"
        with azure.explained(_READER, location):
            try:
                download = self._container.download_blob(name, cpk=self._encryption)
            except ResourceNotFoundError as error:
                if getattr(error, "error_code", None) == "BlobNotFound":
                    raise MissingObject(location, "key") from None
                raise
            check_size(download.size)
            return download.readall()

    def object_names(self, prefix: str) -> list[str]:
        with azure.explained(_READER, self._url):
            return list(self._container.list_blob_names(name_starts_with=prefix))


class _Account:
    """Where a storage account is, and what opens it."""

    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        self.name = lookup.required(settings, "storage_account_name")
        if not re.fullmatch(r"[a-z0-9]{3,24}", self.name):  # it becomes part of a host's name
            raise wrong_type("storage_account_name", "3 to 24 lower-case letters and digits")
        self._settings, self._folder, self._cloud = settings, folder, azure.cloud(settings)

    def endpoint(self) -> str:
        if not lookup.switch(self._settings, "lookup_blob_endpoint", "ARM_USE_DNS_ZONE_ENDPOINT"):
            return f"https://{self.name}.blob.{self._cloud.storage_suffix}"
        answer = self._ask("GET", "", "Microsoft.Storage/storageAccounts/read")
        with unexpected_answer("Azure"):
            return str(answer["properties"]["primaryEndpoints"]["blob"]).rstrip("/")

    def credential(self) -> Any:
        from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential

        settings = self._settings
        if key := lookup.text(settings, "access_key", "ARM_ACCESS_KEY"):
            return AzureNamedKeyCredential(self.name, key)
        if token := lookup.text(settings, "sas_token", "ARM_SAS_TOKEN"):
            return AzureSasCredential(token)
        direct = lookup.switch(settings, "use_azuread_auth", "ARM_USE_AZUREAD")
        if direct or not lookup.text(settings, "resource_group_name"):
            return azure.identity(settings, self._folder, self._cloud.login)
        permission = "Microsoft.Storage/storageAccounts/listKeys/action, or set 'use_azuread_auth'"
        answer = self._ask("POST", "/listKeys", permission)
        with unexpected_answer("Azure"):
            return AzureNamedKeyCredential(self.name, answer["keys"][0]["value"])

    def _ask(self, method: str, action: str, permission: str) -> Any:
        group = lookup.required(self._settings, "resource_group_name")
        path = (
            f"/subscriptions/{azure.subscription(self._settings)}/resourceGroups/{group}"
            f"/providers/Microsoft.Storage/storageAccounts/{self.name}{action}"
        )
        url = f"{self._cloud.resource_manager}{quote(path)}?api-version=2023-01-01"
        with azure.explained(permission, f"the storage account '{self.name}'"):
            identity = azure.identity(self._settings, self._folder, self._cloud.login)
            return azure.ask_resource_manager(identity, method, url)


open_backend = AzureBackend
