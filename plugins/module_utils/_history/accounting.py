"""What slurmdbd adds: the runs that no look at the queue has met, and how much a run used its GPUs."""

from __future__ import annotations

import re
import uuid
from typing import NamedTuple

from .._node.commands import NodeError, run
from .._node.text import in_utc
from .queue import EPOCH

_FIELDS = "JobIDRaw,Start,End,State,User,Account,Partition,NodeList,AllocTRES,TRESUsageInTot,JobName"
_ENDINGS = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,TO"


class Entry(NamedTuple):
    job: int
    start: int
    end: int
    ending: str
    user: str
    account: str
    partition: str
    nodes: str
    name: str
    counts: dict[str, int]  # of all its nodes, by type of GPU
    utilization: int | None  # the highest of any step, in percent of one GPU


def ended_between(since: float, until: float) -> list[Entry]:
    separator = f"|{uuid.uuid4().hex}|"
    span = (f"--starttime={in_utc(since)[:-1]}", f"--endtime={in_utc(until)[:-1]}")  # sacct takes no Z.
    form = ("--noheader", "--parsable", f"--delimiter={separator}", f"--format={_FIELDS}")
    # Without --duplicates, the earlier runs of a requeued job are hidden.
    chosen = ("--allusers", "--duplicates", f"--state={_ENDINGS}", *span)
    outcome = run("sacct", *chosen, *form, environment=EPOCH, timeout=15)
    if not outcome.ok:
        raise NodeError(f"slurmdbd gave no answer: {outcome.complaint}")
    return parse(outcome.stdout, separator)


def parse(listing: str, separator: str) -> list[Entry]:
    """A run's steps follow it."""
    cells, width = listing.split(separator), _FIELDS.count(",") + 1
    found: list[Entry] = []
    is_kept = False
    for row in (cells[index : index + width] for index in range(0, len(cells) - 1, width)):
        job, start, end, state, user, account, partition, nodes, given, used, name = row
        if job.strip().isdecimal():
            if is_kept := start.isdecimal() and end.isdecimal():
                texts = (state.split()[0], user, account, partition, nodes, name)
                found.append(Entry(int(job), int(start), int(end), *texts, _counts(given), None))
        elif is_kept and (peak := re.search(r"gres/gpuutil=(\d+)", used)):
            found[-1] = found[-1]._replace(utilization=max(int(peak[1]), found[-1].utilization or 0))
    return found


def _counts(tres: str) -> dict[str, int]:
    counts = {kind: int(count) for kind, count in re.findall(r"gres/gpu(?::([^=]+))?=(\d+)", tres)}
    return {kind: count for kind, count in counts.items() if kind} or counts
