"""Who is in the cluster: the record after members have applied, left or been retired."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TypedDict

from .._node.commands import NodeError
from . import hostlist, releases
from .names import controller_name
from .record import FORMAT, Application, Node, Record, hosts, primary

_KEEPERS = 2


class Roll(TypedDict):
    """What the inventory declares. It is known only in a run that has the primary controller."""

    members: dict[str, str | None]  # each one's private address
    controllers: list[str]
    left_out: list[str]  # online, and not among the hosts of this run
    failed: list[str]  # in this run, before they could apply
    offline: list[str]


@dataclass
class Merger:
    record: Record
    notices: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why, by member
    retired: list[str] = field(default_factory=list)  # those that applied


def merge(before: Record | None, applications: list[Application], roll: Roll | None) -> Merger:
    merger = Merger(_with_primary(before, applications, roll))
    for member in applications:
        if reason := _why_refused(merger.record, member):
            merger.refused[member["name"]] = reason
            continue
        if member["controller"]:
            merger.record["controllers"][member["name"]] = member["controller"]
        if member["node"]:
            _admit(merger, member["name"], member["node"], has_jobs=member["has_jobs"])
    earlier = before.get("controller_name") if before else None
    merger.record["controller_name"] = controller_name(merger.record, earlier)
    applied = {each["name"] for each in applications} - set(merger.refused)
    merger.record["keepers"] = keepers(
        merger.record,
        before.get("keepers", []) if before else [],
        applied,
        roll["left_out"] if roll else None,
    )
    return merger


def undeclared(record: Record, roll: Roll | None) -> list[str]:
    return [name for name in record["nodes"] if name not in roll["members"]] if roll else []


def without(record: Record, names: Collection[str]) -> Record:
    leaving = set(names)
    return {
        **record,
        "nodes": {name: node for name, node in record["nodes"].items() if name not in leaving},
        "keepers": [name for name in record.get("keepers", ()) if name not in leaving],
    }


def retire(record: Record, names: Collection[str]) -> Record:
    nodes, retired = record["nodes"], record["retired"]
    machines = {name: nodes[name]["machine"] if name in nodes else retired.get(name) for name in names}
    return {**without(record, names), "retired": {**retired, **machines}}


def reinstate(record: Record, names: Collection[str]) -> Record:
    return {
        **record,
        "retired": {name: each for name, each in record["retired"].items() if name not in names},
    }


def _with_primary(before: Record | None, applications: list[Application], roll: Roll | None) -> Record:
    """A copy, with what the primary controller has to say."""
    own = next((member for member in applications if member["settings"]), None)
    if not (own and own["settings"] and own["controller"] and roll):
        if before is None:
            raise NodeError("it has not been set up yet. Include the controller in the first run.")
        return {
            **before,
            "controllers": dict(before["controllers"]),
            "nodes": dict(before["nodes"]),
            "retired": dict(before["retired"]),
        }
    if before and own["cluster"] != before["cluster"]:
        raise NodeError(
            f"it runs the cluster {before['cluster']}, and Slurm cannot rename that to {own['cluster']}. "
            f"Set slurm_cluster_name to {before['cluster']}."
        )
    if before and before["primary"] != own["name"] and before["primary"] in roll["controllers"]:
        raise NodeError(
            f"{before['primary']} is the primary controller, and two would write one state. Put "
            "slurm_primary_controller back, or stop its slurmctld and take it out of the inventory for a run."
        )
    known = before["controllers"] if before else {}
    record: Record = {
        "format": FORMAT,
        "written_at": before["written_at"] if before else 0,
        "cluster": own["cluster"],
        "primary": own["name"],
        "controllers": {name: known[name] for name in roll["controllers"] if name in known},
        "settings": own["settings"],
        "declared": {name: address for name, address in roll["members"].items() if address},
        "nodes": dict(before["nodes"]) if before else {},
        "retired": dict(before["retired"]) if before else {},
        "emptied": before["emptied"] if before else [],
    }
    record["controllers"][own["name"]] = own["controller"]
    if before and "ran_until" in before:
        record["ran_until"] = before["ran_until"]
    return record


def keepers(
    record: Record,
    earlier: Collection[str],
    reached: Collection[str],
    left_out: Collection[str] | None = None,
) -> list[str]:
    """A keeper stays one while it can, and a new one must be in this run. Those without jobs come first.

    `left_out` is known only in a run that has the primary controller.
    """
    able = {*reached, *earlier} & set(hosts(record)) - {record["primary"]}

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        node = record["nodes"].get(name)
        computes, gpus = (node["computes"], len(node["gpus"])) if node else (False, 0)
        is_lost = left_out is not None and name not in reached and name not in left_out
        return is_lost, name not in earlier, computes, gpus, name

    return sorted(sorted(able, key=rank)[:_KEEPERS])


def _why_refused(record: Record, member: Application) -> str | None:
    if member["cluster"] != record["cluster"]:
        return (
            f"It asks for the cluster {member['cluster']}, and its controller runs {record['cluster']}. "
            f"Set slurm_cluster_name to {record['cluster']}."
        )
    version = primary(record)["version"]
    if (own := member["controller"]) and releases.parse(own["version"]) != releases.parse(version):
        return f"A backup controller needs the primary's Slurm {version}, and it has {own['version']}."
    if member["node"] and (reason := releases.why_apart(version, member["node"]["version"])):
        return (
            f"It cannot join, since {reason}. Give both one distribution or one slurm_version, "
            "and upgrade the controller first."
        )
    return None


def _admit(merger: Merger, name: str, node: Node, *, has_jobs: bool) -> None:
    nodes, retired = merger.record["nodes"], merger.record["retired"]
    if name in retired and retired[name] in (None, node["machine"]):
        merger.retired.append(name)
        merger.notices.append(
            f"{name} is retired, and stays out of Slurm. The playbook resume lets it back in."
        )
    elif has_jobs and redefines(merger.record, name, node):
        merger.notices.append(
            f"{name} keeps its old definition in Slurm, since a change of its resources could kill the "
            "jobs on it. Drain it and run again."
        )
    else:
        retired.pop(name, None)
        node = _with_boards_of(nodes[name], node) if name in nodes else node
        nodes[name] = _with_scratch_of(nodes[name], node) if has_jobs and name in nodes else node


def _with_boards_of(known: Node, node: Node) -> Node:
    """A sick GPU tells no UUID, just when that is wanted."""
    if known["machine"] != node["machine"] or "boards" not in node:
        return node
    shown = {each["uuid"] for each in node["boards"]} - {None}
    if shown and shown.isdisjoint(each["uuid"] for each in known.get("boards", ())):
        return node  # Its cloud has started it on another host.
    boards = {each["address"]: each for each in (*known.get("boards", ()), *node["boards"]) if each["uuid"]}
    # One that has moved to another slot is there only once.
    places = {each["uuid"]: each["address"] for each in node["boards"]}
    kept = (each for address, each in sorted(boards.items()) if places.get(each["uuid"], address) == address)
    return {**node, "boards": list(kept)}


def _with_scratch_of(known: Node, node: Node) -> Node:
    """Its jobs have their /tmp there."""
    node = node.copy()
    node.pop("scratch", None)
    return {**node, "scratch": known["scratch"]} if "scratch" in known else node


def redefines(record: Record, name: str, node: Node | None) -> bool:
    known = record["nodes"].get(name)
    return known is not None and node is not None and _resources(known) != _resources(node)


def _resources(node: Node) -> tuple[object, ...]:
    return node["computes"], node["partition"], node["hardware"], node["gpus"], node["uses_nvml"]


def out_of_reach(record: Record) -> list[str]:
    """Notices about nodes that an upgrade of the controller has left behind."""
    version = primary(record)["version"]
    reasons = {
        each: releases.why_apart(version, each) for each in {n["version"] for n in record["nodes"].values()}
    }
    return [
        f"{hostlist.fold(name for name, node in record['nodes'].items() if node['version'] == each)} cannot "
        f"take jobs, since {reason}. Upgrade Slurm there."
        for each, reason in sorted(reasons.items())
        if reason
    ]
