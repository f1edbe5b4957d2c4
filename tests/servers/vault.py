"""HashiCorp Vault in development mode, with an audit log from which to count reads."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from .programs import installed
from .running import free_ports, process, scratch

_ROOT_TOKEN = "SECRET-root"


@dataclass(frozen=True)
class Vault:
    url: str
    audit_log: Path

    def post(self, path: str, **body: Any) -> requests.Response:
        headers = {"X-Vault-Token": _ROOT_TOKEN}
        answer = requests.post(f"{self.url}/v1/{path}", json=body, headers=headers, timeout=30)
        answer.raise_for_status()
        return answer

    def token(self, policy: str) -> str:
        """One that has this policy alone."""
        self.post("sys/policies/acl/given", policy=policy)
        made = self.post("auth/token/create", policies=["given"], no_default_policy=True)
        return str(made.json()["auth"]["client_token"])

    def reads(self) -> int:
        entries = map(json.loads, self.audit_log.read_text().splitlines())
        return sum(each["type"] == "request" and each["request"]["operation"] == "read" for each in entries)


@contextmanager
def vault() -> Iterator[Vault]:
    address = f"127.0.0.1:{free_ports(1)[0]}"
    options = [f"-dev-listen-address={address}", f"-dev-root-token-id={_ROOT_TOKEN}"]
    with scratch() as folder:
        server = Vault(f"http://{address}", folder / "audit.log")
        command = [str(installed("vault") / "vault"), "server", "-dev", *options]
        with process(command, folder, lambda: server.post("secret/config", max_versions=1).ok):
            server.post("sys/audit/file", type="file", options={"file_path": str(server.audit_log)})
            yield server
