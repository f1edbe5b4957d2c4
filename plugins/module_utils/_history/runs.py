"""Following each job from look to look, until a run of it has ended. A requeued job has several."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypedDict

from .._slurm import hostlist
from .._slurm.record import Node
from . import requeued
from .accounting import Entry
from .queue import Allocation, Job

RUNNING, REQUEUED = "RUNNING", "REQUEUED"
MAY_BE_LOST = ("FAILED", "NODE_FAIL", "BOOT_FAIL", REQUEUED)

_BOOTING = "CONFIGURING"
_HOLDING = (RUNNING, _BOOTING, "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", "STAGE_OUT")
_COMPLETING = "COMPLETING"  # Its epilog may yet requeue it.
_WAITING = re.compile(r"PENDING|REQUEUE.*|SPECIAL_EXIT|RESV_DEL_HOLD")
_LONGEST_TEXT = 200
_TWO_SAMPLES = 60  # seconds, at the default JobAcctGatherFrequency


class Run(NamedTuple):
    """A line of the log."""

    job: int
    start: float
    end: float
    ending: str  # Slurm's word, or UNKNOWN
    user: str
    account: str
    partition: str
    name: str
    gpus: dict[str, float]  # by machine's id. A MIG device is its share of a GPU.
    indices: dict[str, list[int]]  # of those GPUs, where the run may be lost
    broken: str | None  # the machine whose own check found that it broke under the run
    utilization: int | None


class Followed(TypedDict):
    """A run, and what Slurm said of its job when it was first seen."""

    run: Run
    start: int
    restarts: int
    nodes: str
    comment: str


@dataclass(frozen=True)
class Step:
    """From one look at the queue to the next. `running` and `ended` are brought up to date, by job."""

    running: dict[str, Followed]
    ended: dict[str, float]  # when its last logged run did
    nodes: Mapping[str, Node]
    ids: Mapping[str, str]
    now: float

    def finished(
        self,
        queue: Sequence[Job],
        allocations: Callable[[], Mapping[int, Mapping[str, Allocation]]],
        accounted: Sequence[Entry],
        *,
        is_behind: bool,
    ) -> list[Run]:
        """The runs with GPUs that have ended since. An accounting that is behind may yet tell of some."""
        entries: dict[tuple[int, float], Entry] = {
            (each.job, each.start): self._measured(each) for each in accounted
        }
        forgotten = self.running.keys() - {str(job.id) for job in queue}
        if is_behind:
            forgotten &= {str(each.job) for each in accounted if self._is_followed(each)}
        ended = [*map(self._lost_sight_of, forgotten), *self._seen(queue, allocations)]
        seen = [_amended(run, entries.get((run.job, run.start))) for run in ended]
        told = list(self._told_of(queue))
        broken = {(run.job, run.start): run.broken for run in told}
        # A comment has only its job's last run, which would shut out earlier ones that are yet to come.
        records = (*seen, *map(self._unseen, entries.values()), *([] if is_behind else told))
        new = []
        # Of a run's records, the first that has its GPUs counts.
        for record in sorted(records, key=lambda run: (run.start, not run.gpus)):
            run = record._replace(broken=record.broken or broken.get((record.job, record.start)))
            last = self.ended.get(str(run.job), 0)
            if run.start >= last and run.end > last and not self._is_followed(run):
                self.ended[str(run.job)] = run.end
                new.append(run if run.ending in MAY_BE_LOST else run._replace(indices={}))
        return [run for run in new if run.gpus and run.end > run.start]

    def _lost_sight_of(self, key: str) -> Run:
        return self.running.pop(key)["run"]._replace(ending="UNKNOWN")

    def _is_followed(self, run: Run | Entry) -> bool:
        followed = self.running.get(str(run.job))
        return followed is not None and followed["run"].start <= run.start

    def _seen(
        self, queue: Sequence[Job], allocations: Callable[[], Mapping[int, Mapping[str, Allocation]]]
    ) -> Iterator[Run]:
        given = cache(allocations)
        for job in queue:
            key, since = str(job.id), job.start
            if (followed := self.running.get(key)) and _was_requeued(followed, job):
                yield self._requeued(self.running.pop(key), job)
            elif followed and job.start > followed["run"].end and followed["run"].ending != _BOOTING:
                yield self._lost_sight_of(key)  # A controller without its state has given out the id again.
            elif followed and job.state == RUNNING and job.nodes != followed["nodes"]:
                yield self.running.pop(key)["run"]._replace(end=(since := int(self.now)), ending="RESIZING")
            if key not in self.running and self._has_a_new_run(job):
                run = self._started(job, since, given().get(job.id, {}))
                self.running[key] = Followed(
                    run=run, start=job.start, restarts=job.restarts, nodes=job.nodes, comment=job.comment
                )
            if followed := self.running.get(key):
                end = self.now if job.state in _HOLDING else min(job.end or self.now, self.now)
                # Slurm moves the start of a job whose nodes had to boot.
                start = max(followed["run"].start, job.start)
                followed["run"] = followed["run"]._replace(start=start, end=end, ending=job.state)
                if job.state not in (*_HOLDING, _COMPLETING):
                    yield self.running.pop(key)["run"]

    def _has_a_new_run(self, job: Job) -> bool:
        is_logged = job.state not in _HOLDING and job.end <= self.ended.get(str(job.id), 0)
        return bool(job.nodes and job.start) and not (is_logged or _WAITING.fullmatch(job.state))

    def _requeued(self, followed: Followed, job: Job) -> Run:
        """Slurm has forgotten its times, and gives the job a new time of submission."""
        run = followed["run"]
        end = min(max(run.end, job.submitted), self.now) if run.ending in _HOLDING else run.end
        broken = self.ids.get(requeued.broken_node(job)) if job.comment != followed["comment"] else None
        return run._replace(end=end, ending=REQUEUED, broken=broken)

    def _told_of(self, queue: Sequence[Job]) -> Iterator[Run]:
        for job in queue:
            if entry := requeued.last_run(job):
                yield self._unseen(entry)._replace(broken=self.ids.get(requeued.broken_node(job)))

    def _started(self, job: Job, start: int, given: Mapping[str, Allocation]) -> Run:
        """Of a job that is completing, the queue lists only the nodes that have not finished."""
        own = {name: each for name, each in given.items() if name in self.nodes and each.counts}
        gpus = {self.ids[name]: share(self.nodes[name], each.counts) for name, each in own.items()}
        indices = {
            self.ids[name]: each.indices
            for name, each in own.items()
            if each.indices and not _has_mig(self.nodes[name])
        }
        texts = _short(job.user, job.account, job.partition, job.name)
        return Run(job.id, start, self.now, RUNNING, *texts, gpus, indices, None, None)

    def _unseen(self, entry: Entry) -> Run:
        """An entry has no count for each node."""
        listed = hostlist.expand(entry.nodes)
        names = [name for name in listed if name in self.nodes and entry.counts]
        each = {kind: count / len(listed) for kind, count in entry.counts.items() if names}
        gpus = {self.ids[name]: share(self.nodes[name], each) for name in names}
        texts = _short(entry.user, entry.account, entry.partition, entry.name)
        return Run(entry.job, entry.start, entry.end, entry.ending, *texts, gpus, {}, None, entry.utilization)

    def _measured(self, entry: Entry) -> Entry:
        """Slurm records 0 for MIG devices, which tell no utilisation, and for a run between its samples."""
        nodes = filter(None, map(self.nodes.get, hostlist.expand(entry.nodes)))
        is_brief = entry.end - entry.start < _TWO_SAMPLES and not entry.utilization
        return entry._replace(utilization=None) if is_brief or any(map(_has_mig, nodes)) else entry


def _was_requeued(followed: Followed, job: Job) -> bool:
    """Slurm counts the restart at once, while the run is still completing."""
    has_ended = job.restarts != followed["restarts"] or followed["run"].ending == _COMPLETING
    return bool(_WAITING.fullmatch(job.state)) or (has_ended and job.start != followed["start"])


def _amended(run: Run, entry: Entry | None) -> Run:
    if entry is None:
        return run
    ending = REQUEUED if run.ending == REQUEUED and entry.ending != "NODE_FAIL" else entry.ending
    return run._replace(end=entry.end, ending=ending, utilization=entry.utilization)


def _short(user: str, account: str, partition: str, name: str) -> tuple[str, str, str, str]:
    return user, account[:_LONGEST_TEXT], partition, name[:_LONGEST_TEXT]


def share(node: Node, counts: Mapping[str, float]) -> float:
    """In whole GPUs. The MIG devices of one divide all of it among them, by their compute slices."""
    slices = Counter[int]()
    for gpu in node["gpus"]:
        slices[gpu["minor"]] += _slices(gpu["type"])
    total = 0.0
    for kind, count in counts.items():
        alike = [gpu for gpu in node["gpus"] if gpu["type"] == kind] or node["gpus"]
        total += count * _mean(_slices(gpu["type"]) / slices[gpu["minor"]] for gpu in alike)
    return round(total, 6)


def _slices(kind: str) -> int:
    """As in 3g.40gb, or 1c.3g.40gb for a part of that."""
    found = re.search(r"(\d)[cg]\.\d", kind)
    return int(found[1]) if found else 1


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed) if listed else 0


def _has_mig(node: Node) -> bool:
    return any("capabilities" in gpu for gpu in node["gpus"])
