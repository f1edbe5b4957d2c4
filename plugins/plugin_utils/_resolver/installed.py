"""The driver that a node already has, whoever installed it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from . import parts
from .driver import DKMS_PACKAGE, Driver
from .versions import upstream

LIBRARY_PACKAGE = parts.either(
    r"libnvidia-compute(-\d+)?(-server)?|libcuda1|libnvidia-tesla.*-cuda1|nvidia-driver-cuda(-libs)?"
)

_PREBUILT_PACKAGE = parts.either(r"linux-modules-nvidia-\d{3}\b.*|kmod-nvidia-(open-)?\d.*")
# A prebuilt module's package has its kernel's version. These have the driver's.
_COMMON_PACKAGE = r"nvidia-kernel-common-\d+(-server)?|nvidia-kmod-common"
_CORE_PACKAGE = parts.either(LIBRARY_PACKAGE, _COMMON_PACKAGE)
_BUILT_BY_UBUNTU = re.compile(f"-server|{parts.UBUNTUS_REVISION.pattern}")
_BUILT_BY_DEBIAN = re.compile(r"nvidia-open-kernel-dkms|nvidia-tesla|[~+](deb|bpo)")


@dataclass(frozen=True)
class Installed:
    driver: Driver | None = None  # from packages that go together
    by_dkms: bool = True
    libraries: str | None = None  # their version, where no package brings a kernel module
    mix: str | None = None  # packages that do not go together


def driver_in(packages: Mapping[str, str]) -> Installed:
    packages = parts.without_transitional(packages)
    modules = parts.of(DKMS_PACKAGE, packages)
    prebuilt = parts.of(_PREBUILT_PACKAGE, packages)
    core = modules | parts.of(_CORE_PACKAGE, packages)
    kinds = {
        (upstream(version), bool(_BUILT_BY_UBUNTU.search(name + version))): f"{name} {version}"
        for name, version in sorted(core.items())
    }
    if len(kinds) > 1:
        return Installed(mix=" beside ".join(kinds.values()))
    if not kinds:
        return Installed()

    [(version, by_ubuntu)] = kinds
    if not (modules or prebuilt):
        return Installed(libraries=version)
    flavor = "open" if any("-open" in name for name in modules or prebuilt) else "proprietary"
    source = "distribution" if by_ubuntu or _is_debians(core, packages) else "nvidia"
    is_for_desktops = by_ubuntu and not any("-server" in name for name in core)
    return Installed(Driver(version, flavor, source, is_for_desktops), by_dkms=bool(modules))


def _is_debians(core: Mapping[str, str], packages: Mapping[str, str]) -> bool:
    # Not every version of Debian's is marked. Its layout is, which NVIDIA shared only in old branches.
    has_its_layout = "nvidia-alternative" in packages and "nvidia-kernel-open-dkms" not in core
    return has_its_layout or any(_BUILT_BY_DEBIAN.search(name + version) for name, version in core.items())
