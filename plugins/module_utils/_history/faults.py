"""Each time that a machine went out of service for a fault, and the hardware that keeps doing so."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from .._slurm.record import Board
from .states import NOT_RESPONDING
from .timelines import Span

LEMON_FAULTS, LEMON_DAYS = 3, 30

_AT_ONCE_SECONDS = 120
_MOST_MACHINES = 2  # that share a fault by chance


@dataclass(eq=False)
class Fault:
    id: str  # the machine's
    spans: Sequence[Span]  # in which it was sick
    is_the_machines: bool
    jobs_ended: int = 0
    gpu_seconds: float = 0  # out of service, and of the runs that it ended
    cost: float = 0
    board: Board | None = field(init=False)

    def __post_init__(self) -> None:
        named = (each for span in self.spans for each in re.findall(r"\w{4,8}:\w\w:\w\w\.\d", span.reason))
        boards = {board["address"]: board for board in self.first.machine["boards"]}
        self.board = next(filter(None, map(boards.get, named)), None)

    @property
    def at(self) -> float:
        return self.spans[0].start

    @property
    def first(self) -> Span:
        """The first with a reason."""
        return next((span for span in self.spans if span.reason), self.spans[0])

    @property
    def gpu(self) -> str | None:
        return self.board and (self.board["uuid"] or self.board["serial"])


def of_cluster(timelines: Mapping[str, Sequence[Span]]) -> list[Fault]:
    """In order. What strikes many machines at once is the network's or the software's."""
    found = sorted(
        (each for own in timelines.items() for each in _of_machine(*own)), key=lambda each: each.at
    )
    struck = defaultdict[tuple[str, float], set[str]](set)
    for each in found:
        struck[_occasion(each)].add(each.id)
    for each in found:
        cause, moment = _occasion(each)
        alike = len({key for step in (-1, 0, 1) for key in struck[cause, moment + step]})
        if alike > _MOST_MACHINES:
            present = sum(
                bool(spans) and spans[0].start <= each.at < spans[-1].end for spans in timelines.values()
            )
            each.is_the_machines &= alike < present // 10  # where the cap on drains stops a false alarm
    return found


def _occasion(fault: Fault) -> tuple[str, float]:
    return fault.first.standing.cause, fault.at // _AT_ONCE_SECONDS


def _of_machine(key: str, spans: Sequence[Span]) -> Iterator[Fault]:
    """One lasts until the machine is back in service, whatever its reason becomes meanwhile."""
    for _, group in groupby(spans, lambda span: span.standing.kind == "idle"):
        outage = list(group)
        sick = [span for span in outage if span.standing.kind == "sick"]
        causes = {span.standing.cause for span in sick if span.standing.is_the_machines}
        if outage[0].standing.kind == "unknown":  # It may have been switched off with its controller.
            causes.discard(NOT_RESPONDING)
        if any(span.reason for span in sick):
            yield Fault(key, sick, bool(causes))


def repeats(faults: Iterable[Fault]) -> list[list[Fault]]:
    """Those of each GPU that had several, in whichever machines, and of each machine that had others too."""
    by_gpu, by_machine = defaultdict[str, list[Fault]](list), defaultdict[str, list[Fault]](list)
    for fault in (each for each in faults if each.is_the_machines):
        by_machine[fault.id].append(fault)
        if fault.gpu:
            by_gpu[fault.gpu].append(fault)
    groups = [*by_gpu.values(), *(own for own in by_machine.values() if not is_of_one_gpu(own))]
    return sorted(
        (own for own in groups if len(own) > 1),
        key=lambda own: (-len(own), -sum(each.jobs_ended for each in own), own[0].at),
    )


def is_of_one_gpu(faults: Sequence[Fault]) -> bool:
    return faults[0].gpu is not None and all(each.gpu == faults[0].gpu for each in faults)
