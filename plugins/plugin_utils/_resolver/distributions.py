"""The distributions that the roles support, and NVIDIA's repository for each."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields

from ...module_utils._node.listing import Repository
from ...module_utils._node.system import System
from .._refusal import Refusal

NVIDIA_REPOSITORIES = "https://developer.download.nvidia.com/compute/cuda/repos"

_DEB_KEY = ("3bf863cc.pub", "EB693B3035CD5710E231E123A4B469963BF863CC")
_DEBIAN_13_KEY = ("8793F200.pub", "02182E60104FCDC26EAE1B8597A5D4CB8793F200")
_RPM_KEY = ("D42D0685.pub", "610C7B14E068A878070DA4E99CD0A493D42D0685")
_EL_10_KEY = ("CDF6BA43.pub", "327FC5D76A76DC2099AEF71F7ABC4241CDF6BA43")

_REBUILDS = {"almalinux": "rhel", "rocky": "rhel"}
_TITLES = {"amzn": "Amazon Linux", "debian": "Debian", "rhel": "EL", "ubuntu": "Ubuntu"}


@dataclass(frozen=True)
class Distribution:
    family: str
    release: str
    signing_key: tuple[str, str]  # its file in the repository, and its fingerprint
    slurm: str | None = None  # the version that the distribution ships
    arm_folder: str = "sbsa"

    def __str__(self) -> str:
        return f"{_TITLES[self.family]} {self.release}"

    @property
    def manager(self) -> str:
        return "apt" if self.family in ("debian", "ubuntu") else "dnf"


DISTRIBUTIONS = (
    Distribution("debian", "12", _DEB_KEY, slurm="22.05"),
    Distribution("debian", "13", _DEBIAN_13_KEY, slurm="24.11"),
    Distribution("ubuntu", "22.04", _DEB_KEY, slurm="21.08"),
    Distribution("ubuntu", "24.04", _DEB_KEY, slurm="23.11"),
    Distribution("rhel", "8", _RPM_KEY),
    Distribution("rhel", "9", _RPM_KEY),
    Distribution("rhel", "10", _EL_10_KEY),
    Distribution("amzn", "2023", _RPM_KEY, arm_folder="aarch64"),
)


def distribution_of(system: System) -> Distribution:
    family = _REBUILDS.get(system["distribution"], system["distribution"])
    release = system["release"].partition(".")[0] if family == "rhel" else system["release"]
    for distribution in DISTRIBUTIONS:
        if (distribution.family, distribution.release) == (family, release):
            return distribution
    raise Refusal(
        f"This node runs {system['distribution']} {system['release']}. "
        f"Use one of {', '.join(map(str, DISTRIBUTIONS))}. EL is RHEL, Rocky or Alma."
    )


@dataclass(frozen=True)
class Mirror:
    """What nvidia_driver_repository has in place of NVIDIA's own."""

    url: str | None = None
    key_url: str | None = None
    key_fingerprint: str | None = None
    proxy: str | None = None

    @classmethod
    def read(cls, given: object, variable: str) -> Mirror:
        keys = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping) or not set(given) <= set(keys):
            raise Refusal(f"{variable} is a mapping with no other keys than {', '.join(keys)}.")
        texts = {key: str(value).strip() for key, value in given.items() if value}
        return cls(
            **{
                key: (key_fingerprint if key == "key_fingerprint" else plain_url)(f"{variable}.{key}", text)
                for key, text in texts.items()
                if text
            }
        )


def repository_for(system: System, mirror: Mirror) -> Repository:
    """NVIDIA's repository for the node, or the same folder in the user's mirror."""
    distribution = distribution_of(system)
    folder = {"x86_64": "x86_64", "aarch64": distribution.arm_folder}.get(system["architecture"])
    if folder is None:
        raise Refusal(f"NVIDIA has no packages for {system['architecture']}. Use x86_64 or aarch64.")
    base = mirror.url or NVIDIA_REPOSITORIES
    url = f"{base.rstrip('/')}/{distribution.family}{distribution.release.replace('.', '')}/{folder}/"
    key_file, fingerprint = distribution.signing_key
    return Repository(
        url, mirror.key_url or url + key_file, mirror.key_fingerprint or fingerprint, mirror.proxy
    )


def key_fingerprint(variable: str, given: object) -> str:
    fingerprint = "".join(str(given).split()).upper()
    if not re.fullmatch("[0-9A-F]{40}", fingerprint):
        raise Refusal(f"{variable} must be the key's 40 hexadecimal digits.")
    return fingerprint


def plain_url(variable: str, url: str) -> str:
    if not re.fullmatch(r"(https?://[\w.:\[\]-]+|file:)(/[\w.:/~%+=,-]*)?", url, re.ASCII):
        # The URL is not repeated: a password may be what is wrong with it.
        raise Refusal(
            f"{variable} must be a plain http, https or file URL. "
            "A login belongs in /etc/apt/auth.conf.d or /etc/dnf/dnf.conf on the nodes."
        )
    return url
