"""Which packages the role installs, adopts or replaces."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from ....module_utils._gpu.catalog import is_newer_than_catalog
from ....module_utils._node.facts import Query
from ..._refusal import Refusal
from ..._resolver import branches, parts
from ..._resolver.distributions import Mirror
from ..._resolver.driver import PROGRAMS, Candidates, Driver, Request
from ..._resolver.installed import LIBRARY_PACKAGE, Installed, driver_in
from ..._resolver.versions import branch_of
from ..._state import cluster_versions, kernels
from ..._state.cluster_versions import LOCK_FILE, Choice
from ..._state.items import Command, File
from ..._state.node import Node, PackageIndex
from ..._state.packages import PATTERNS, follow_mirror, pin, read_index, take
from ..._state.state import State
from ..._state.templates import render
from ..._state.workload import why_busy
from . import module_options
from .options import Options

BLACKLIST = "/etc/modprobe.d/gpufleet-nouveau.conf"

_UNINSTALLER = "nvidia-uninstall"  # only a runfile leaves it
_HOW_TO_REPLACE = "Drain the node and run with nvidia_driver_replace=true"
# They bring a module of one flavour, or hold its source.
_OF_ONE_FLAVOR = r".*-(dkms|open|headless|kernel-source)\b.*|cuda-drivers.*|nvidia-driver-\d.*"

_HELD = parts.either(parts.DRIVER, parts.FABRIC, parts.DCGM)
QUERY: Query = {
    "packages": PATTERNS + kernels.PATTERNS,
    "programs": [*PROGRAMS, _UNINSTALLER],
    "texts": [module_options.FILE],
    "boot": True,
    "workload": True,
    "exposed_containers": True,
}


def installation(node: Node, options: Options) -> State:
    request, mirror, may_replace = options.request, options.mirror, options.may_replace or node.upgrading
    state = State(keeps_container_gpus=True, notices=compare_with_inventory(node, options.declared_gpus))
    # Before the packages, whose scripts may rebuild the initramfs anyway.
    state.files.append(File(BLACKLIST, render("nvidia_driver/nouveau.conf")))

    # DKMS may have built the module of a package that was interrupted, or that failed for another kernel.
    installed = driver_in(node.facts["packages"] | node.facts["unfinished_packages"])
    if (clash := _clash(node, installed)) and not may_replace:
        raise Refusal(f"{clash}. {_HOW_TO_REPLACE}, or keep it with nvidia_driver_enabled=false.")
    present = None if clash else installed.driver
    unmet = _unmet_request(node, present, request) if present else None

    if present and not (unmet and may_replace):
        driver, by_dkms = present, installed.by_dkms
        _adopt(node, state, driver, mirror)
        if unmet:
            state.held_back.append(
                f"It needs an upgrade: driver {driver} stays in spite of {unmet}. Run the playbook upgrade."
            )
    else:
        driver, by_dkms = _install_anew(node, state, request, present, mirror, may_replace), True
        if may_replace:
            state.uninstalls_runfile = _UNINSTALLER in node.facts["programs"]
        elif state.replaced:
            raise Refusal(
                f"This node has parts of another driver: {', '.join(state.replaced)}. {_HOW_TO_REPLACE}."
            )
        if state.replaced or state.uninstalls_runfile or node.facts["driver"]["loaded_version"]:
            _check_that_it_may_be_replaced(node)

    if by_dkms:
        wanting = kernels.needing_module(node)
        unbuilt = [
            each for each in wanting if state.replaced or clash or each["module_version"] != driver.version
        ]
        state.prerequisites += kernels.build_prerequisites(node, unbuilt)
        # The packages build for some kernels only. The next state explains a build that fails.
        state.commands = [
            Command(f"dkms autoinstall -k {shlex.quote(each['release'])}", may_fail=True) for each in unbuilt
        ]
    elif node.distribution.manager == "apt":
        state.notices.append(
            "Its kernel is held with its driver, whose modules are prebuilt. Upgrade the two together."
        )
    else:
        state.notices.append(
            "Its driver's modules are prebuilt, so a new kernel would have none. Upgrade the two together."
        )
    state.files += module_options.files(node, driver.version, options.module_options)
    state.held = _HELD if by_dkms else parts.either(_HELD, kernels.METAPACKAGE)
    state.notices += _cautions(node, driver)
    state.driver = driver
    return state


def compare_with_inventory(node: Node, declared: int | None) -> list[str]:
    if node.baking or (declared or 0) in (0, len(node.gpus)):
        return []
    difference = f"The inventory gives this node {declared} GPU(s), and its PCI bus shows {len(node.gpus)}."
    if not node.gpus:
        raise Refusal(f"{difference} Check its machine type, its tags and its address.")
    return [difference]


def _clash(node: Node, installed: Installed) -> str | None:
    """What is on the node that packages cannot simply be added to."""
    on_disk = node.facts["driver"]["installed_version"]
    if _UNINSTALLER in node.facts["programs"]:
        return (
            f"Driver {on_disk or 'of an unknown version'} was installed from a runfile, "
            "which cannot be pinned"
        )
    if installed.mix:
        return f"This node mixes two drivers or package sources: {installed.mix}"
    if on_disk and not installed.driver:
        raise Refusal(
            f"Driver {on_disk} came from no known package, and has no {_UNINSTALLER}. Remove it the way it "
            "was installed (`modinfo -n nvidia` shows where), or keep it with nvidia_driver_enabled=false."
        )
    return None


def _unmet_request(node: Node, present: Driver, request: Request) -> str | None:
    if not request.is_met_by(present):
        return str(request)
    locked = (
        each.versions[0] for each in node.cluster_versions.get("driver", ()) if each.origin == LOCK_FILE
    )
    return next(
        (f"{each} in {LOCK_FILE}" for each in locked if request.allows(each) and each != present.version),
        None,
    )


def _adopt(node: Node, state: State, driver: Driver, mirror: Mirror) -> None:
    """Keep the driver, whoever installed it, and add the parts that it lacks in its own release."""
    packages, programs = node.facts["packages"], node.facts["programs"]
    missing = list(parts.of(parts.DRIVER, node.facts["unfinished_packages"]))
    if not parts.of(LIBRARY_PACKAGE, packages):
        missing.append(driver.packages(node.distribution)[1])
    index = None
    if missing or any(program not in programs for program in ("nvidia-smi", "nvidia-persistenced")):
        index = read_index(node, mirror, driver.source)
        missing += [
            name for name in _program_packages(node, driver, index, but=programs) if name not in packages
        ]
        take(state, node, index, _versions(node, driver, index, missing))
    follow_mirror(state, node, mirror)
    pin(state, node, driver, index)
    state.choices["driver"] = Choice(driver.version)


def _install_anew(
    node: Node,
    state: State,
    request: Request,
    present: Driver | None,
    mirror: Mirror,
    may_replace: bool,
) -> Driver:
    request = replace(request, source=request.source or (present.source if present else None))
    index = read_index(node, mirror, request.source)
    candidates = Candidates(node.distribution, node.facts["pci"], index.listing, request)
    known = list(node.cluster_versions.get("driver", ()))
    if present and request.source == present.source:
        # A change of flavour alone keeps the release.
        is_locked = bool(known) and known[0].origin == LOCK_FILE
        known.insert(int(is_locked), cluster_versions.ClusterVersion("what it has now", [present.version]))
    followed = (
        None
        if request.version
        else cluster_versions.follow("driver", known, candidates.obstacle, request.allows)
    )
    version, origin = followed or (candidates.choose(), None)
    driver = candidates.driver(version)
    is_open = not request.version and origin != LOCK_FILE
    possible = [each for each in candidates.possible if request.allows(each)] if is_open else None
    state.choices["driver"] = Choice(
        version, is_installed=False, possible=possible, is_narrowed=bool(request.branch)
    )

    old = parts.of(parts.DRIVER, node.facts["packages"] | node.facts["unfinished_packages"])
    wanted = [*driver.packages(node.distribution), *_program_packages(node, driver, index)]
    if may_replace or _is_of_another_release(old, driver):
        # Extras such as the desktop's libraries come along, as far as the new release has them.
        wanted += [
            name
            for name in old
            if driver.version_of(name, index.listing) and not re.fullmatch(_OF_ONE_FLAVOR, name)
        ]
        # The role fabric_manager installs the matching one.
        keeps_fabric = present and (present.version, present.source) == (driver.version, driver.source)
        state.replaced = sorted(
            {*old, *(() if keeps_fabric else parts.of(parts.FABRIC, node.facts["packages"]))} - {"nvlsm"}
        )
    take(state, node, index, _versions(node, driver, index, wanted))
    pin(state, node, driver, index)
    return driver


def _is_of_another_release(packages: Mapping[str, str], driver: Driver) -> bool:
    installed = driver_in(packages)
    return bool(installed.mix) or installed.libraries not in (None, driver.version)


def _program_packages(
    node: Node, driver: Driver, index: PackageIndex, but: list[str] | None = None
) -> list[str]:
    programs = (program for program in PROGRAMS if program not in (but or ()))
    return list(
        filter(None, (driver.program_package(each, node.distribution, index.listing) for each in programs))
    )


def _versions(node: Node, driver: Driver, index: PackageIndex, names: list[str]) -> dict[str, str]:
    versions = {}
    for name in names:
        if not (
            version := driver.version_of(name, index.listing) or node.facts["unfinished_packages"].get(name)
        ):
            raise Refusal(
                f"Driver {driver.version} lacks its package {name}, and the repository no longer has that "
                f"version. Use a mirror that does, or name another nvidia_driver_version. {_HOW_TO_REPLACE}."
            )
        versions[name] = version
    return versions


def _check_that_it_may_be_replaced(node: Node) -> None:
    if hindrance := why_busy(node):
        raise Refusal(f"The driver was not replaced, because {hindrance}.")
    secure_boot = node.facts["boot"]["secure_boot"]
    if secure_boot and secure_boot["enrolled"] is False and node.facts["driver"]["loaded_version"]:
        raise Refusal(
            "The driver was not replaced: Secure Boot is on, and would reject a module that DKMS builds. "
            "Enrol DKMS's key with mokutil, or turn Secure Boot off."
        )


def _cautions(node: Node, driver: Driver) -> list[str]:
    unknown = sorted({gpu["device_id"] for gpu in node.gpus if is_newer_than_catalog(gpu["device_id"])})
    return branches.cautions(branch_of(driver.version), node.today) + [
        f"GPU 10de:{device} is newer than this collection, and is treated like the newest that it knows."
        for device in unknown
    ]
