"""What nvlsm needs of the distribution: it manages a board's switches as an InfiniBand subnet."""

from __future__ import annotations

import re

from ...module_utils._node.files import HEADER
from .._resolver.refusal import Refusal
from .._resolver.versions import Listing, numbers
from .kernels import METAPACKAGE
from .node import Node
from .packages import Installation

MODULES = ["mlx5_ib", "ib_umad"]
MODULES_FILE = "/etc/modules-load.d/gpufleet-nvlsm.conf"
PROGRAM = "ibstat"  # Fabric manager's unit runs it.

_TOOLS = {"apt": ["infiniband-diags", "libibumad3"], "dnf": ["infiniband-diags", "libibumad"]}
_FIRST_KERNEL = (5, 17)


def add_to(plan: Installation, node: Node) -> None:
    # OFED has its own tools and modules, which stay.
    if PROGRAM not in node.facts["programs"]:
        plan.packages += _TOOLS[node.distribution.manager]
    if missing := [name for name in MODULES if node.facts["kernel_modules"][name] == "missing"]:
        add_modules(plan, node, missing)
    plan.write(node, {MODULES_FILE: "\n".join([HEADER, *MODULES, ""])})

    kernel = node.facts["system"]["kernel"]
    # Enterprise Linux 9 has the changes in its 5.14.
    has_backports = node.distribution.family == "rhel" and node.distribution.release != "8"
    if plan.packages and numbers(kernel) < _FIRST_KERNEL and not has_backports:
        plan.notices.append(f"NVIDIA asks for kernel 5.17 or later on this board, and it runs {kernel}.")


def add_modules(plan: Installation, node: Node, missing: list[str]) -> None:
    """Cloud images come with only a part of their kernel's modules."""
    kernel, installed = node.facts["system"]["kernel"], node.facts["packages"]
    listing = node.read_repository(None).listing
    packages = _debs(node, listing) if node.distribution.manager == "apt" else _rpms(node, listing)
    if not packages:
        raise Refusal(
            f"This board's switches are managed through {' and '.join(missing)}, which kernel {kernel} "
            "lacks. No package for it is on offer. Update the kernel and reboot, or install DOCA-OFED."
        )
    plan.packages += packages

    for image, version in installed.items():
        if node.distribution.family == "ubuntu" and (match := re.fullmatch(METAPACKAGE, image)):
            # It brings the modules of each later kernel. A newer one would also bring a new kernel now.
            follower = f"linux-modules-extra-{match[1]}"
            if version in listing.get(follower, ()):
                plan.packages.append(f"{follower}={version}")
            elif follower in listing and follower not in installed:
                plan.notices.append(f"Install {follower} with the next kernel, or the fabric stays down.")


def _debs(node: Node, listing: Listing) -> list[str]:
    name = f"linux-modules-extra-{node.facts['system']['kernel']}"
    return [name] if name in listing and name not in node.facts["packages"] else []


def _rpms(node: Node, listing: Listing) -> list[str]:
    plain, _, variant = node.facts["system"]["kernel"].partition("+")
    pattern = r"kernel[\d.]*-modules-extra" if node.distribution.family == "amzn" else "kernel-modules"
    return [
        f"{name}={version}"
        for name, versions in listing.items()
        if re.fullmatch(f"kernel-{re.escape(variant)}-modules" if variant else pattern, name)
        for version in versions
        if version.rpartition(":")[2] == plain.rpartition(".")[0]
    ]
