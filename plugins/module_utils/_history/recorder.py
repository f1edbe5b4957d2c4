"""gpufleet-history: look at Slurm, and log what has changed since the last look."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Optional, TypedDict, cast

from .._node import documents
from .._node.commands import NodeError
from .._slurm import drains, record
from . import accounting, inventory, machines, queue, runs, store

LONGEST_PAUSE = 120  # between two looks, for the time between them to count as seen

_ACCOUNTING_LAG = 300
_ACCOUNTED_AT_ONCE = 3600  # After a long gap, one question about all of it would never be answered in time.


class Latest(TypedDict):
    at: float
    accounted_at: float
    machines: dict[str, machines.Known]
    running: dict[str, runs.Followed]
    ended: dict[str, float]
    waited_for: list[str]


def main() -> None:
    try:
        if complaint := look(store.FOLDER):
            sys.exit(complaint)
    except (NodeError, OSError) as error:
        sys.exit(str(error))


def latest(folder: Path) -> Latest | None:
    found = cast(Optional[Latest], documents.load(folder / store.LATEST, *Latest.__annotations__))
    for followed in found["running"].values() if found else ():
        followed["run"] = runs.Run(*followed["run"])
    return found


def look(folder: Path) -> str | None:
    """Returns why slurmdbd could not be asked. No answer is awaited under the lock, which backups need."""
    cluster, last, now = record.load(), latest(folder), int(time.time())
    if cluster is None:
        raise NodeError(f"{record.PATH} is missing. Run site.")
    os.environ.update(queue.EPOCH)
    shown, jobs, declared = drains.shown(), queue.jobs(), inventory.load(folder)
    state = last or Latest(at=now, accounted_at=now, machines={}, running={}, ended={}, waited_for=[])
    before, since = state["at"], state["accounted_at"] - _ACCOUNTING_LAG
    earliest = min([since, *(each["run"].start for each in state["running"].values())])

    accounted, complaint, until = [], None, float(now)
    try:
        if cluster["settings"]["database"]:
            until = state["accounted_at"] + _ACCOUNTED_AT_ONCE
            accounted = accounting.ended_between(since, until)
        state["accounted_at"] = min(until, now)
    except NodeError as error:
        complaint = str(error)
    step = runs.Step(state["running"], state["ended"], cluster["nodes"], machines.ids(cluster, declared), now)
    finished = step.finished(jobs, queue.allocations, accounted, is_behind=state["accounted_at"] < now)
    listed = {str(job.id) for job in jobs}
    state["ended"] = {job: end for job, end in state["ended"].items() if job in listed or end >= since}

    with store.locked(folder):
        if (other := latest(folder)) and other["at"] != before:  # A report has looked meanwhile.
            return complaint
        log = folder / store.machines_log(now)
        events: list[Mapping[str, object]] = [] if last else [{"at": now, "begins": True}]
        changes = machines.Step(state["machines"], before, now, declared["at"])
        events += changes.forget() if now - before > LONGEST_PAUSE else ()
        events += changes.events(machines.sightings(cluster, declared, shown), restates=not log.exists())
        if (waited_for := queue.waited_for(jobs)) != state["waited_for"] or not log.exists():
            events.append({"at": now, "waited_for": waited_for})
        # The logs come first. What a crash makes them say twice is read once.
        if events:
            store.append(log, events)
        if finished:
            earliest = min(earliest, *(run.start for run in finished))
            store.append(
                folder / store.runs_log(now), finished, earliest_start=earliest, fields=runs.Run._fields
            )
        documents.save(folder / store.LATEST, {**state, "at": now, "waited_for": waited_for})
        if now // store.DAY != before // store.DAY:
            store.tidy(folder, now)
    return complaint
