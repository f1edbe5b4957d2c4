"""What `heal` does about a report's findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils._node import treatments
from ...module_utils._node.commands import NodeError
from ...module_utils._slurm import drains
from .._plans.cluster import some
from .member import Member
from .report import Report, ReportedFinding

_NONE, _START_FABRIC, _RESET, _REBOOT = "", "start fabric manager", "reset", "reboot"
_OURS = "gpufleet:heal:"
_BY_STRENGTH = (_NONE, _START_FABRIC, _RESET, _REBOOT)  # each does what the ones before it would


@dataclass
class Order:
    controller: str
    # These harm no job.
    files: list[str] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    # This needs the node drained and empty.
    treatment: str = _NONE
    gpus: list[str] = field(default_factory=list)  # to reset. None of them means all.
    findings: list[str] = field(default_factory=list)  # the keys of those that it is for
    reason: str = ""
    is_held: bool = False  # by an earlier run
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [
            *(f"restore {path}" for path in self.files),
            *([f"hold {' '.join(self.holds)}"] if self.holds else []),
            *(f"start {unit}" for unit in self.units),
            *([f"drain, and {self.treatment}: {self.reason}"] if self.treatment else []),
            *(["give it back, if it is well"] if self.is_held and not self.treatment else []),
            *self.notes,
        ]


def orders(report: Report, members: Sequence[Member], budget: int, now: float) -> dict[str, Order]:
    """For each node about which there is something to do or say. The worst are treated first."""
    by_node = defaultdict(list)
    for each in report["findings"]:
        by_node[each["node"]].append(each)
    known = {member.name: member for member in members if member.seen}
    held = {
        node["name"]
        for node in report["nodes"]
        if node["name"] in known
        and (
            known[node["name"]].seen["maintained_by"] == "heal"
            or (node["slurm_reason"] or "").startswith(_OURS)
        )
    }
    # Those that earlier runs hold count, or a fault that nothing cures would drain node after node.
    budget -= len(held)
    given = {}
    for name in filter(known.__contains__, dict.fromkeys([*by_node, *sorted(held)])):
        order = _order(known[name], by_node[name], name in held, now)
        if order.treatment and name not in held and (budget := budget - 1) < 0:
            _withhold(order, "heal_budget is spent" + (f", also on {some(held)}" if held else ""))
        if order.lines():
            given[name] = order
    return given


def _order(member: Member, findings: Sequence[ReportedFinding], is_held: bool, now: float) -> Order:
    order = Order(member.controller or "")
    if member.seen["maintained_by"] == "upgrade":
        order.notes.append("left alone: the playbook upgrade has not finished with it")
        return order
    order.is_held = is_held
    order.files = [str(each["subject"]) for each in findings if each["check"] == "file"]
    order.units = [str(each["subject"]) for each in findings if each["check"] == "service"]
    order.holds = list(member.seen["loose"]) if any(each["check"] == "pin" for each in findings) else []

    treatable = [each for each in findings if _treatment_for(each)]
    if not treatable:
        return order
    worst = max(treatable, key=lambda each: _BY_STRENGTH.index(_treatment_for(each)))
    order.treatment, order.reason = _treatment_for(worst), drains.one_line(worst["message"])
    order.findings = [each["key"] for each in treatable]
    gpus = [each["gpu"] for each in treatable if each["action"] == "reset_gpu"]
    order.gpus = sorted(set(map(str, gpus))) if all(gpus) else []

    if obstacle := _why_not_again(member, order.findings, now) or _obstacle(member, order.treatment):
        _withhold(order, obstacle)
    return order


def _why_not_again(member: Member, keys: Sequence[str], now: float) -> str | None:
    try:
        treated = treatments.recent(member.seen["treatments"], now)
    except NodeError as error:
        return f"its earlier treatments are not known ({error})"
    return "it was treated for this within a day, and needs a person" if set(keys) <= set(treated) else None


def _obstacle(member: Member, treatment: str) -> str | None:
    """From all that the node has said: a finding that the user ignores is a danger all the same."""
    said = member.seen["findings"]
    drainable = {"slurm": member.controller, "kubernetes": member.is_kubernetes_node}
    if not all(map(drainable.get, member.seen["schedulers"])):
        return "its scheduler is not one that this inventory can drain"
    if any((each["action"], each["severity"]) == ("replace", "critical") for each in said):
        return "it has to be replaced anyway"
    if any((each["check"], each["subject"]) == ("fabric_manager", "version") for each in said):
        return "its fabric manager is for another driver, which upgrade mends"
    if treatment == _REBOOT and member.serves_others:
        return "it is a controller or a login node"
    if treatment == _REBOOT and any(
        (each["check"], each["action"]) == ("reboot", "converge") for each in said
    ):
        return "it would come back without its driver"
    return None


def _treatment_for(found: ReportedFinding) -> str:
    if (found["check"], found["subject"]) == ("fabric_manager", "stopped"):
        return _START_FABRIC
    return {"reset_gpu": _RESET, "reboot": _REBOOT}.get(found["action"], _NONE)


def _withhold(order: Order, why: str) -> None:
    order.notes.append(f"no {order.treatment}, since {why}: {order.reason}")
    order.treatment, order.gpus, order.findings = _NONE, [], []
