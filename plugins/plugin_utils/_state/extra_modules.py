"""The packages with the kernel modules that a cloud image leaves out."""

from __future__ import annotations

import re

from .._refusal import Refusal
from .._resolver.versions import Listing
from .kernels import METAPACKAGE
from .node import Node
from .state import State


def add_modules(state: State, node: Node, missing: list[str]) -> None:
    kernel, installed = node.facts["system"]["kernel"], node.facts["packages"]
    listing = node.read_repository(None).listing
    packages = _debs(node, listing) if node.distribution.manager == "apt" else _rpms(node, listing)
    if not packages:
        raise Refusal(
            f"This board's switches are managed through {' and '.join(missing)}, which kernel {kernel} "
            "lacks. No repository has a package for it. Update the kernel and reboot, or install DOCA-OFED."
        )
    state.packages += packages

    for image, version in installed.items():
        if node.distribution.family == "ubuntu" and (match := re.fullmatch(METAPACKAGE, image)):
            # It brings the modules of each later kernel. A newer one would also bring a new kernel now.
            follower = f"linux-modules-extra-{match[1]}"
            if version in listing.get(follower, ()):
                state.packages.append(f"{follower}={version}")
            elif follower in listing and follower not in installed:
                state.notices.append(f"Install {follower} with the next kernel, or the fabric stays down.")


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
