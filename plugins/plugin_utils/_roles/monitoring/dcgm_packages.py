"""The packages of DCGM and its exporter that a node is to get, given those that it has."""

from __future__ import annotations

from collections.abc import Mapping

from ..._refusal import Refusal
from ..._resolver import branches, dcgm, parts
from ..._resolver.versions import branch_of, numbers, upstream
from ..._state.node import Node
from ..._state.packages import read_index, take
from ..._state.state import State
from ..._state.workload import why_busy
from .options import Options

_REPLACE = "Drain the node and run with monitoring_replace=true."


def add_to(state: State, node: Node, options: Options) -> None:
    majors, may_replace = dcgm.cuda_majors(_branch(node), node.gpus), options.may_replace or node.upgrading
    whole = parts.of(parts.DCGM, node.facts["packages"])
    present = whole | parts.of(parts.DCGM, node.facts["unfinished_packages"])
    family = parts.of(dcgm.FAMILY, present)
    version = family.get(dcgm.CORE) or max(family.values(), key=numbers, default=None)
    exporter = dcgm.exporter_release(present[dcgm.EXPORTER]) if dcgm.EXPORTER in present else None

    broken = _why_broken(present, version, exporter)
    dated = _why_dated(version, exporter, options)
    if broken and not may_replace:
        raise Refusal(f"{broken}. {_REPLACE}")
    replaces = bool(broken or dated) and may_replace
    if replaces and (hindrance := why_busy(node)):
        raise Refusal(f"{broken or dated}. It stays because {hindrance}.")
    if dated and not replaces:
        state.held_back.append(f"{dated}. {_REPLACE}")
    if not replaces and present == whole and {*dcgm.essentials(majors), dcgm.EXPORTER} <= set(whole):
        return

    index = read_index(node, options.mirror)
    release = upstream(version) if version else None
    if not version or (
        replaces and (options.release not in (None, release) or not dcgm.is_safe(str(release)))
    ):
        version = dcgm.full_version(index.listing, options.release or dcgm.DEFAULT)
    wanted = dcgm.packages(index.listing, version, majors)
    # Such as the multinode package, which the user has added.
    wanted |= {name: version for name in family if version in index.listing.get(name, ())}
    if exporter and not replaces:
        wanted[dcgm.EXPORTER] = present[dcgm.EXPORTER]
    else:
        wanted[dcgm.EXPORTER] = dcgm.exporter(index.listing, upstream(version), options.exporter)
    state.replaced = sorted(present) if replaces else []
    take(state, node, index, {name: each for name, each in wanted.items() if replaces or name not in whole})


def _branch(node: Node) -> int:
    if node.driver_version:
        return branch_of(node.driver_version)
    if not node.check_mode:
        raise Refusal("No driver is installed, and DCGM has to match it. Run nvidia_driver first.")
    return branches.LONG_TERM[0]


def _why_broken(present: Mapping[str, str], version: str | None, exporter: str | None) -> str | None:
    if dcgm.VERSION_3 in present:
        return (
            f"DCGM {upstream(present[dcgm.VERSION_3])} is installed. The exporter needs DCGM 4, "
            "and so do drivers from 580 on"
        )
    if others := sorted(set(parts.of(dcgm.FAMILY, present).values()) - {version}):
        return f"DCGM's packages are a mix of {others[0]} and {version}"
    if version and exporter and not dcgm.exporter_runs_on(exporter, upstream(version)):
        return f"Exporter {exporter} needs a newer library than that of DCGM {upstream(version)}"
    if version and not exporter and not dcgm.is_safe(upstream(version)):
        return f"DCGM {upstream(version)} is too old for an exporter with the fix for {dcgm.FLAW}"
    return None


def _why_dated(version: str | None, exporter: str | None, options: Options) -> str | None:
    for title, variable, release, request, first in (
        ("DCGM", "dcgm", version and upstream(version), options.release, dcgm.FIRST_SAFE),
        ("Exporter", "exporter", exporter, options.exporter, dcgm.FIRST_SAFE_EXPORTER),
    ):
        if release and request not in (None, release):
            return f"{title} {release} is installed, and monitoring_{variable}_version is {request}"
        if release and numbers(release) < numbers(first):
            return f"{title} {release} lacks the fix for {dcgm.FLAW}"
    return None
