"""The run that a node broke under, in its job's AdminComment. Slurm forgets it, maybe before any look."""

from __future__ import annotations

import re
from collections import defaultdict

from .._node.commands import NodeError
from .._node.text import from_iso, in_utc
from .._slurm import hostlist
from . import queue
from .accounting import Entry

_BROKE = re.compile(r"gpufleet: requeued \d+ of .*? times\. (\S+) broke under it")
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
_RUN = re.compile(rf"\(job (\d+) had (\S+) on (\S+) in (\S+) from ({_TIME}) to ({_TIME})\)$")


def describe(number: int) -> str:
    """The comment's end, to be asked for before the requeue. That goes ahead without it, too."""
    try:
        shown = queue.details(str(number)).get(number, "")
    except NodeError:
        return ""
    given = {node: each.counts for node, each in queue.by_node(shown).items() if each.counts}
    times = re.search(r"(?m)^ +StartTime=(\d+) EndTime=(\d+) ", shown)
    partition = re.search(r"(?m)^ +Partition=(\S+)", shown)  # Once it waits, it lists all that it asked for.
    if not (given and times and partition):
        return ""
    total = defaultdict[str, float](float)
    for counts in given.values():
        for kind, count in counts.items():
            total[f"gpu:{kind}" if kind else "gpu"] += count
    gres = ",".join(f"{name}:{round(count)}" for name, count in total.items())
    start, end = (in_utc(int(each)) for each in times.groups())
    return f" (job {number} had {gres} on {hostlist.fold(given)} in {partition[1]} from {start} to {end})"


def broken_node(job: queue.Job) -> str:
    found = _BROKE.search(job.comment)
    return found[1] if found else ""


def last_run(job: queue.Job) -> Entry | None:
    """All parts of a heterogeneous job have the comment, which tells of one."""
    found = _RUN.search(job.comment)
    if not (found and int(found[1]) == job.id):
        return None
    start, end = (int(from_iso(each)) for each in found.group(5, 6))
    counts = {kind: int(count) for kind, count in queue.allocation(found[2]).counts.items()}
    texts = (job.user, job.account, found[4], found[3], job.name)
    return Entry(job.id, start, end, "REQUEUED", *texts, counts, None)
