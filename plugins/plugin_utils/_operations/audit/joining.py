"""The four views of a fleet joined into one report."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ....module_utils._health.findings import Finding, Severity, rank
from ....module_utils._node.text import in_utc
from ....module_utils._slurm import hostlist
from ....module_utils._slurm.view import SlurmView
from . import comparison, slurm_view, state_view
from .member import NODE_CHECKS, SLURM_CHECKS, Member
from .remedies import remedy_for
from .report import FORMAT, Report, ReportedFinding, ReportedGpu, ReportedNode


@dataclass(frozen=True)
class SlurmCluster:
    cluster: str
    view: SlurmView
    declared: Collection[str] | None  # its members in the state, in this run or not. None: not known.


@dataclass
class Fleet:
    members: Sequence[Member]
    scope: Literal["whole", "limit", "slice"] = "whole"
    slurm: Mapping[str, SlurmCluster] = field(default_factory=dict)  # by controller, where it was reached
    agreed: Mapping[str, comparison.Agreed] = field(default_factory=dict)  # by cluster
    undeclared: Sequence[state_view.Undeclared] = ()

    def view_for(self, member: Member) -> SlurmView | None:
        cluster = self.slurm.get(member.controller or "")
        return cluster.view if cluster else None


def join(fleet: Fleet, now: datetime) -> Report:
    found: defaultdict[str, list[Finding]] = defaultdict(list)
    for member, each in comparison.findings(fleet.members, fleet.agreed):
        found[member.name].append(each)
    in_run = {member.name for member in fleet.members}
    for controller, cluster in fleet.slurm.items():
        found[controller] += slurm_view.of_the_controller(cluster.view)
        for name, each in slurm_view.lemons(cluster.view):
            if name in in_run:
                found[name].append(each)

    nodes, findings = [], list(_of_strangers(fleet))
    for member in fleet.members:
        view = fleet.view_for(member)
        stranded, why = slurm_view.stranded(member, view)
        own = [*state_view.findings(member), *_of_the_node(member, view), *found.pop(member.name, ())]
        own = [each for each in (*own, *([why] if why else ())) if each["check"] not in member.ignored]
        findings += (_reported(member.name, member.cluster, each) for each in own)
        if member.is_counted or own:
            nodes.append(_node(member, own, stranded, view))
    for controller, own in found.items():  # outside the run
        findings += (_reported(controller, fleet.slurm[controller].cluster, each) for each in own)

    places = {name: index for index, name in enumerate(hostlist.ordered(node["name"] for node in nodes))}
    nodes.sort(key=lambda node: (node["cluster"], places[node["name"]]))
    findings.sort(key=lambda each: (-rank(each["severity"]), places.get(each["node"], -1), each["check"]))
    severities = Counter(each["severity"] for each in findings)
    return {
        "format": FORMAT,
        "time": in_utc(now.timestamp()),
        "scope": fleet.scope,
        "totals": {
            "nodes": len(nodes),
            "gpus": sum(each.gpu_count for each in fleet.members if each.runs and each.is_counted),
            "stranded_gpus": sum(node["stranded_gpus"] for node in nodes),
            "critical": severities["critical"],
            "warning": severities["warning"],
            "info": severities["info"],
        },
        "nodes": nodes,
        "findings": findings,
    }


def _of_the_node(member: Member, view: SlurmView | None) -> Iterator[Finding]:
    is_retired = view is not None and member.name in view["retired"]
    for each in member.seen.findings:
        if not (is_retired and (each["check"], each["subject"]) == ("service", "slurmd")):
            yield each


def _of_strangers(fleet: Fleet) -> Iterator[ReportedFinding]:
    """Of machines that are no hosts. The inventory's own `audit_ignore` is that of all its hosts."""
    ignored = frozenset.intersection(*(each.ignored for each in fleet.members)) if fleet.members else ()
    for machine in fleet.undeclared if "undeclared" not in ignored else ():
        yield _reported(str(machine.get("name") or machine["id"]), None, state_view.undeclared(machine))
    for cluster in fleet.slurm.values() if "not_in_state" not in ignored else ():
        if cluster.declared is not None:
            for name, each in slurm_view.strangers(cluster.view, cluster.declared):
                yield _reported(name, cluster.cluster, each)


def _reported(node: str, cluster: str | None, found: Finding) -> ReportedFinding:
    identity = "\0".join(
        each or "" for each in (cluster, node, found["check"], found["gpu"], found["subject"])
    )
    key = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:32]
    return {**found, "key": key, "node": node, "cluster": cluster, "remedy": remedy_for(found)}


def _node(member: Member, own: Sequence[Finding], stranded: int, view: SlurmView | None) -> ReportedNode:
    addresses = member.seen.gpus
    gpus: list[ReportedGpu] = [
        {"address": address, "severity": _worst(each for each in own if each["gpu"] == address)}
        for address in addresses
    ]
    lost = _worst(each for each in own if each["check"] == "gpu_count")
    gpus += ({"address": None, "severity": lost} for _ in range(member.gpu_count - len(addresses)))
    in_slurm = view["nodes"].get(member.name) if view else None
    is_unknown = not member.was_examined and member.status != "gone"
    unchecked = list(NODE_CHECKS if is_unknown else member.seen.unchecked)
    if member.controller and (view is None or view["error"]):
        unchecked += SLURM_CHECKS
    return {
        "name": member.name,
        "cluster": member.cluster,
        "status": member.status,
        "severity": _worst(own),
        "machine_type": member.machine_type,
        "zone": member.zone,
        "tags": member.tags,
        "gpu_model": member.gpu_model,
        "gpus": gpus,
        "stranded_gpus": stranded,
        "slurm_state": "+".join(in_slurm["flags"]) if in_slurm else None,
        "slurm_reason": in_slurm["reason"] if in_slurm else None,
        "traits": dict(member.seen.traits),
        "unchecked": unchecked,
    }


def _worst(findings: Iterable[Finding]) -> Severity | None:
    return max((each["severity"] for each in findings), key=rank, default=None)
