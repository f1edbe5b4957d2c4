"""Stand-ins for what a distribution itself ships: kernels, their headers, and Ubuntu's own driver."""

import platform
from collections.abc import Iterator
from dataclasses import replace

from ..guest.dkms import INCOMPATIBLE
from ..images import Image
from . import driver, fabric
from .debs import Package
from .releases import Release

# They are only ever installed: a node runs the host's kernel.
NEXT_KERNEL, INCOMPATIBLE_KERNEL = "99.0.0-1-lab", "99.1.0-1-lab"
UBUNTUS_DRIVER = "580.126.20"


def packages(image: Image) -> Iterator[Package]:
    yield _headers(platform.release())
    yield from (_kernel(NEXT_KERNEL), _headers(NEXT_KERNEL))
    yield from (_kernel(INCOMPATIBLE_KERNEL), _headers(INCOMPATIBLE_KERNEL, INCOMPATIBLE))
    yield Package("linux-image-lab", "1")
    yield Package("linux-image-lab", "2", (f"linux-image-{NEXT_KERNEL}",))
    yield Package("linux-headers-lab", "2", (f"linux-headers-{NEXT_KERNEL}",))
    yield from fabric.distribution_packages(image)
    if image.family == "ubuntu":
        yield from _ubuntus_driver()


def _kernel(release: str) -> Package:
    files = {f"boot/vmlinuz-{release}": "", "DEBIAN/postinst": _dkms_hook(release)}
    return Package(f"linux-image-{release}", "1", files=files)


def _headers(release: str, *marks: str) -> Package:
    files = {f"usr/lib/modules/{release}/{name}": "" for name in ("build/Makefile", *marks)}
    return Package(f"linux-headers-{release}", "1", files=files | {"DEBIAN/postinst": _dkms_hook(release)})


def _dkms_hook(release: str) -> str:
    return f"#!/bin/sh\nif command -v dkms >/dev/null; then dkms autoinstall -k {release}; fi\n"


def _ubuntus_driver() -> Iterator[Package]:
    release, version = Release(UBUNTUS_DRIVER, on_ubuntu=True), f"{UBUNTUS_DRIVER}-0ubuntu0.24.04.1"
    suffix = f"-{release.branch}-server"
    helpers = {path: text for package in driver.helpers(release) for path, text in package.files.items()}
    compute = f"libnvidia-compute{suffix}"
    yield replace(driver.DKMS, version="3.1.8-1ubuntu1")
    yield from (
        replace(each, version=version) for each in driver.modules(release, f"nvidia-dkms{suffix}{{open}}")
    )
    yield Package(compute, version, files=driver.nvml(release), replaces="libcuda")
    yield Package(f"nvidia-utils{suffix}", version, (compute,), driver.SMI, "nvidia-smi")
    yield Package(f"nvidia-compute-utils{suffix}", version, (compute,), helpers, "nvidia-persistenced")
    interface = fabric.fabric_manager_interface(UBUNTUS_DRIVER)
    yield Package(
        f"nvidia-fabricmanager-{release.branch}", version, files=fabric.FABRIC_MANAGER_FILES | interface
    )
