"""The steps of one node's upgrade. Each decides from what it sees, so that a rerun continues."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils._health.findings import Finding, faults
from .._resolver.refusal import Refusal
from . import reboots, stack, upgrade
from .node import Node, Plan, observing, together
from .packages import Installation
from .services import why_busy
from .upgrade import Stack

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass(kw_only=True)
class Beginning(Plan):
    was_changed: bool  # by an earlier run, so that it may not go back to work unverified
    phase: str
    details: dict[str, Any]  # for its note
    forward: dict[str, dict[str, Any]]  # the pins
    before: Stack
    backward: dict[str, dict[str, Any]]


@dataclass(kw_only=True)
class Changing(Plan):
    is_changing: bool


@dataclass(kw_only=True)
class Patching(Installation):
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class Reboot(Plan):
    is_needed: bool


@observing(**together(stack.installed, maintenance=True))
def begin(node: Node, *, target: Stack) -> Beginning:
    """It also observes `health`. What the node had, and what ailed it, are noted before the first change."""
    note = node.facts["maintenance"]
    phase = note["phase"] if note else "waiting"
    details = dict(note["details"]) if note else {}
    if phase != "changing":
        details["before"] = upgrade.stack_of(node)
    if phase == "waiting":
        details["faults"] = sorted(_identity(each) for each in faults(node.facts["health"]))
    before = {key: details["before"].get(key, version) for key, version in target.items()}
    return Beginning(
        was_changed=phase != "waiting",
        phase=phase,
        details=details,
        forward=upgrade.pins(target),
        before=before,
        backward=upgrade.pins(before),
    )


@observing(maintenance=True)
def is_changing(node: Node) -> Changing:
    note = node.facts["maintenance"]
    return Changing(is_changing=bool(note and (note["owner"], note["phase"]) == ("upgrade", "changing")))


@observing(patches=True, texts=[_BOOT_ID])
def patch(node: Node) -> Patching:
    if not (patches := upgrade.patches_for(node)):
        return Patching()
    # As prerequisites, they are not held afterwards.
    return Patching(prerequisites=patches, details={"patched_in": node.facts["texts"][_BOOT_ID]})


@observing(maintenance=True, workload=True, texts=[_BOOT_ID], **reboots.OBSERVES)
def reboot(node: Node, *, patches: bool) -> Reboot:
    """For the patches, where a new driver has not already brought one."""
    note = node.facts["maintenance"]
    is_patched = bool(note and note["details"].get("patched_in") == node.facts["texts"][_BOOT_ID])
    if not (is_patched or (patches and reboots.for_the_system(node))):
        return Reboot(is_needed=False)
    if hindrance := reboots.danger(node) or why_busy(node):
        raise Refusal(f"It was not rebooted, because {hindrance}.")
    return Reboot(is_needed=True)


@observing(**stack.installed.observes)
def check_versions(node: Node, *, versions: Stack) -> Plan:
    present = upgrade.stack_of(node)
    for key, version in versions.items():
        if present.get(key) != version:
            raise Refusal(f"Its {key} is {present.get(key) or 'missing'}, not {version}.")
    if (loaded := node.facts["driver"]["loaded_version"]) != versions.get("driver", loaded):
        raise Refusal(f"Driver {versions['driver']} is installed, and {loaded or 'none'} is loaded.")
    return Plan()


@observing(**together(stack.installed, maintenance=True, workload=True, units={"slurmd": [], "kubelet": []}))
def verify(node: Node, *, versions: Stack) -> Plan:
    """It also observes `health`. A fault that the node had before is not the upgrade's."""
    check_versions.decide(node, versions=versions)
    note = node.facts["maintenance"]
    known = note["details"].get("faults", ()) if note else ()
    for fault in faults(node.facts["health"]):
        if _identity(fault) not in known:
            raise Refusal(fault["message"])
    state = node.facts["slurm_state"]
    if node.facts["units"]["slurmd"]["enabled"]:
        if not (state and node.facts["units"]["slurmd"]["active"]):
            raise Refusal("slurmd is not running. `journalctl -u slurmd` gives the cause.")
        if not state["flags"] or {"INVALID_REG", "NOT_RESPONDING"}.intersection(state["flags"]):
            raise Refusal(f"Slurm has not taken it back: {'+'.join(state['flags'])} {state['reason']}")
    if node.facts["units"]["kubelet"]["enabled"]:
        seen = node.facts.get("kubernetes_state")
        if trouble := (seen["error"] or seen["why_not_ready"]) if seen else "kubelet is not running":
            raise Refusal(f"Kubernetes has not taken it back: {trouble}")
    return Plan()


def _identity(fault: Finding) -> str:
    return f"{fault['check']} {fault['gpu']} {fault['subject']}"
