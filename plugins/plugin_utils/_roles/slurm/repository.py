"""slurm_repository, and its entry in apt or dnf."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

from ....module_utils._node.files import HEADER
from ..._refusal import Refusal
from ..._resolver.distributions import plain_url
from . import checks

_APT_SOURCE, _APT_KEY = (
    "/etc/apt/sources.list.d/gpufleet-slurm.sources",
    "/etc/apt/keyrings/gpufleet-slurm.asc",
)
_DNF_SOURCE, _DNF_KEY = "/etc/yum.repos.d/gpufleet-slurm.repo", "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpufleet-slurm"
FILES = [_APT_SOURCE, _APT_KEY, _DNF_SOURCE, _DNF_KEY]


@dataclass(frozen=True)
class Repository:
    url: str
    key: str
    suite: str | None
    components: list[str]
    names: str  # of its packages for apt

    @classmethod
    def read(cls, given: object, variable: str) -> Repository | None:
        keys = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping) or not set(given) <= set(keys):
            raise Refusal(f"{variable} is a mapping with no other keys than {', '.join(keys)}.")
        if not given:
            return None
        if (names := str(given.get("names", "schedmd"))) not in ("debian", "schedmd"):
            raise Refusal(f"{variable}.names is schedmd, for slurm-smd-slurmd, or debian, for slurmd.")
        url = plain_url(f"{variable}.url", str(given.get("url") or "").strip())
        key = str(given.get("key") or "").strip()
        if not key.startswith("-----BEGIN PGP PUBLIC KEY BLOCK-----"):
            raise Refusal(f"{variable}.key must be the text of its public key, as `gpg --export -a` gives.")
        return cls(
            url,
            "\n".join(key.splitlines()) + "\n",
            checks.name("suite", given["suite"], f"{variable}.suite") if given.get("suite") else None,
            checks.names("component", given.get("components"), f"{variable}.components") or ["main"],
            names,
        )

    def files(self, manager: str) -> dict[str, str]:
        if manager == "dnf":
            # Above EPEL, which has another Slurm under the same names.
            entry = f"name=Slurm\nbaseurl={self.url}\ngpgcheck=1\ngpgkey=file://{_DNF_KEY}\npriority=1\n"
            return {_DNF_KEY: self.key, _DNF_SOURCE: f"{HEADER}\n[gpufleet-slurm]\n{entry}"}
        place = f"{self.suite}\nComponents: {' '.join(self.components)}" if self.suite else "./"
        entry = f"Types: deb\nURIs: {self.url}\nSuites: {place}\nSigned-By: {_APT_KEY}\n"
        return {_APT_KEY: self.key, _APT_SOURCE: f"{HEADER}\n{entry}"}
