"""States in Amazon S3 or a store that speaks its API."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..credentials import aws, lookup
from ..errors import FleetError
from ..limits import check_size
from ..settings import flag
from .base import DEFAULT_WORKSPACE
from .objects import MissingObject, joined

SCHEMES = ("s3",)
FOR_WRITERS = (
    "acl",
    "allowed_account_ids",
    "dynamodb_endpoint",
    "dynamodb_table",
    "encrypt",
    "endpoints.dynamodb",
    "endpoints.iam",
    "forbidden_account_ids",
    "iam_endpoint",
    "kms_key_id",
    "lock_tags",
    "max_retries",
    "retry_mode",
    "skip_credentials_validation",
    "skip_region_validation",
    "skip_requesting_account_id",
    "skip_s3_checksum",
    "state_tags",
    "use_lockfile",
)
SETTINGS = (
    *aws.SETTINGS,
    *(name for name in FOR_WRITERS if "." not in name),
    "bucket",
    "endpoint",
    "force_path_style",
    "key",
    "sse_customer_key",
    "use_path_style",
    "workspace_key_prefix",
)


def settings_from_url(url: str) -> dict[str, Any]:
    bucket, _, key = url.partition("://")[2].partition("/")
    if "@" in bucket or ":" in bucket or "?" in key:
        raise FleetError(
            "an s3 URL takes no credentials, port or query",
            "Use the usual AWS environment variables, or 'backend_config'.",
        )
    if not bucket or not key or key.endswith("/"):
        raise FleetError("the URL does not name an object", "Write it as s3://bucket/key.")
    return {"bucket": bucket, "key": key}


class S3Backend:
    def __init__(self, settings: Mapping[str, Any], folder: Path) -> None:
        self._bucket, self._key = lookup.required(settings, "bucket"), lookup.required(settings, "key")
        # The one setting that means something when it is empty: workspaces at the top of the bucket.
        prefix = lookup.text(settings, "workspace_key_prefix") or "env:"
        self._prefix = "" if settings.get("workspace_key_prefix") == "" else prefix
        self._encryption: dict[str, Any] = {}
        if encoded := lookup.text(settings, "sse_customer_key", "AWS_SSE_CUSTOMER_KEY"):
            key = lookup.customer_key(encoded, "sse_customer_key")
            self._encryption = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": key}
        by_path = flag(settings, "use_path_style") or flag(settings, "force_path_style")
        self._client = aws.client(
            "s3", settings, folder, s3={"addressing_style": "path"} if by_path else None
        )

    def _name(self, workspace: str) -> str:
        return self._key if workspace == DEFAULT_WORKSPACE else joined(self._prefix, workspace, self._key)

    def location(self, workspace: str) -> str:
        return f"s3://{self._bucket}/{self._name(workspace)}"

    def workspaces(self) -> list[str]:
        found = [DEFAULT_WORKSPACE] if self._key in self.object_names(self._key) else []
        folder = joined(self._prefix, "*").removesuffix("*")
        for name in self.object_names(folder):
            workspace, _, rest = name.removeprefix(folder).partition("/")
            if rest and name == joined(folder, workspace, self._key):
                found.append(workspace)
        return found

    def read(self, workspace: str) -> bytes:
        return self.read_object(self._name(workspace))

    def read_object(self, name: str) -> bytes:
        with self._explained("s3:GetObject", f"s3://{self._bucket}/{name}"):
            answer = self._client.get_object(Bucket=self._bucket, Key=name, **self._encryption)
            with closing(answer["Body"]) as body:
                check_size(answer.get("ContentLength", 0))
                return bytes(body.read())

    def object_names(self, prefix: str) -> list[str]:
        with self._explained("s3:ListBucket", f"s3://{self._bucket}"):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
            return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    @contextmanager
    def _explained(self, permission: str, location: str) -> Iterator[None]:
        with aws.explained(permission, location):
            try:
                yield
            except self._client.exceptions.ClientError as error:
                code = error.response.get("Error", {}).get("Code")
                if code == "NoSuchKey":
                    raise MissingObject(location, "key") from None
                if code == "NoSuchBucket":
                    raise FleetError(
                        f"the bucket '{self._bucket}' does not exist", "Check its name and the endpoint."
                    ) from None
                if code == "InvalidRequest" and error.operation_name == "GetObject":
                    raise FleetError(
                        f"AWS answered {code} for {location}",
                        "Set 'sse_customer_key' if, and only if, Terraform writes with one.",
                    ) from None
                raise


open_backend = S3Backend
