"""Which machines are paid for, and the state of each, as events for the log.

An event holds from its time on, and replaces whatever was said of later times. So hindsight corrects the log.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypedDict

from .._slurm import drains
from .._slurm.node import parse_state
from .._slurm.record import Board, Node, Record
from . import inventory
from .inventory import Declared, Inventory

SILENT = {"NOT_RESPONDING", "UNKNOWN"}

_OF_JOBS = {"IDLE", "ALLOCATED", "MIXED", "COMPLETING", "PLANNED", "RESERVED"}


class Machine(TypedDict):
    name: str
    gpus: int  # whole ones
    model: str | None
    type: str | None
    resource: str | None
    partition: str | None  # its own
    serves: list[str]  # every partition that has it
    boards: list[Board]


class _InSlurm(TypedDict, total=False):
    flags: list[str]
    owner: str | None  # of its drain. `slurm` is Slurm itself, and `other` a person.
    reason: str | None


class State(_InSlurm):
    seen: Literal["in Slurm", "not joined", "takes no jobs", "retired", "unknown", "gone"]


class _Described(TypedDict, total=False):
    machine: Machine  # where that is new or has changed


class Event(_Described):
    at: float
    id: str
    state: State


class _Declared(TypedDict, total=False):
    was_declared: bool  # so an inventory that lacks it has dropped it, and is not merely older


class Known(_Declared):
    state: State
    digest: str  # of its description
    alive_at: float
    has_joined: bool


@dataclass(frozen=True)
class Sighting:
    machine: Machine
    declared: Declared | None
    shown: str | None  # by scontrol
    outside: State  # its state until it is in Slurm


def ids(cluster: Record, declared: Inventory) -> dict[str, str]:
    """Of Slurm's nodes, by name."""
    by_name = {name for name, key in inventory.keys(declared["machines"]).items() if key == name}
    return {name: name if name in by_name else node["machine"] for name, node in cluster["nodes"].items()}


def sightings(cluster: Record, declared: Inventory, shown: Mapping[str, str]) -> dict[str, Sighting]:
    """Of the machines with GPUs, by id."""
    given = {key: name for name, key in inventory.keys(declared["machines"]).items()}
    joined = {key: name for name, key in ids(cluster, declared).items() if cluster["nodes"][name]["gpus"]}
    found = {}
    for key in {**given, **joined}:
        name, own = joined.get(key) or given[key], declared["machines"].get(given.get(key, ""))
        node, text = (cluster["nodes"][name], shown.get(name)) if key in joined else (None, None)
        if (machine := _described(name, own, node, text or ""))["gpus"]:
            found[key] = Sighting(machine, own, text, _outside(cluster, name, key))
    return found


def _outside(cluster: Record, name: str, key: str) -> State:
    if name in cluster["retired"] and cluster["retired"][name] in (None, key):
        return {"seen": "retired"}
    node = cluster["nodes"].get(name)
    only_serves = not node["computes"] if node else name in cluster["controllers"]
    return {"seen": "takes no jobs" if only_serves else "not joined"}


def _described(name: str, declared: Declared | None, node: Node | None, shown: str) -> Machine:
    own = declared or Declared(id="", gpus=0, model=None, type=None, resource=None, partition=None)
    gpus, boards = (node["gpus"], node.get("boards", [])) if node else ([], [])
    serves = re.search(r"(?m)^\s*Partitions=(\S+)", shown)
    return {
        "name": name,
        # One that has left the bus is still paid for.
        "gpus": max(own["gpus"] or len(boards), len({gpu["minor"] for gpu in gpus})),
        "model": own["model"] or (node["features"][0] if node and node["features"] else None),
        "type": own["type"],
        "resource": own["resource"],
        "partition": node["partition"] if node else own["partition"],
        "serves": serves[1].split(",") if serves else [],
        "boards": boards,
    }


@dataclass(frozen=True)
class Step:
    """From one look at the cluster to the next."""

    known: dict[str, Known]  # It is brought up to date.
    before: float
    now: float
    declared_at: float

    def forget(self) -> Iterator[Event]:
        """Nothing was seen in between."""
        for key, known in self.known.items():
            known["state"] = {"seen": "unknown"}
            yield {"at": self.before, "id": key, "state": known["state"]}

    def events(self, seen: Mapping[str, Sighting], *, restates: bool) -> Iterator[Event]:
        present = {key: each for key, each in seen.items() if self._is_present(key, each)}
        for key in self.known.keys() - present.keys():
            alive_at = self.known.pop(key)["alive_at"]
            yield {"at": alive_at, "id": key, "state": {"seen": "unknown"}}
            yield {"at": max(alive_at, self.declared_at), "id": key, "state": {"seen": "gone"}}
        for key, each in present.items():
            if key not in self.known:
                yield self._arrival(key, each)
            yield from self._change(key, each, restates=restates)

    def _is_present(self, key: str, each: Sighting) -> bool:
        """A silent one counts until an inventory lacks it."""
        known = self.known.get(key)
        is_newer = known and not known.get("was_declared") and known["alive_at"] >= self.declared_at
        return bool(each.declared or _answers(each) or is_newer)

    def _arrival(self, key: str, each: Sighting) -> Event:
        was_in_slurm = bool(each.declared and each.declared.get("was_in_slurm"))
        state: State = {"seen": "unknown" if was_in_slurm else "not joined"}
        since = each.declared.get("since", self.now) if each.declared else self.now
        self.known[key] = Known(state=state, digest=_digest(each), alive_at=since, has_joined=was_in_slurm)
        return {"at": since, "id": key, "state": state, "machine": each.machine}

    def _change(self, key: str, each: Sighting, *, restates: bool) -> Iterator[Event]:
        known = self.known[key]
        if each.declared:
            known["alive_at"], known["was_declared"] = max(known["alive_at"], self.declared_at), True
        if _answers(each):
            known["alive_at"], known["has_joined"] = self.now, True
        state = _in_slurm(each.shown) if each.shown and known["has_joined"] else each.outside
        event: Event = {"at": self._changed_at(each, known["state"]), "id": key, "state": state}
        if restates or _digest(each) != known["digest"]:
            event["machine"] = each.machine
        if "machine" in event or state != known["state"]:
            known["state"], known["digest"] = state, _digest(each)
            yield event

    def _changed_at(self, each: Sighting, last: State) -> float:
        """Slurm tells when a reason was given. The second of the last look keeps what that saw."""
        given = re.search(r"(?m)^\s*Reason=.*@(\d+)\]\s*$", each.shown or "")
        is_recent = given and last["seen"] == "in Slurm" and self.before <= int(given[1]) < self.now
        return max(int(given[1]), self.before + 1) if given and is_recent else self.now


def _answers(each: Sighting) -> bool:
    state = parse_state(each.shown or "")
    return state["registered"] and bool(state["flags"]) and SILENT.isdisjoint(state["flags"])


def _in_slurm(shown: str) -> State:
    state = parse_state(shown)
    flags, owner = sorted(set(state["flags"]) - _OF_JOBS), drains.owner_of(state)
    if owner == "other" and drains.is_by_slurm(shown):
        owner = "slurm"
    reason = state["reason"] if owner or "DOWN" in flags else None
    return {"seen": "in Slurm", "flags": flags, "owner": owner, "reason": reason}


def _digest(each: Sighting) -> str:
    return hashlib.sha256(repr(each.machine).encode()).hexdigest()[:12]
