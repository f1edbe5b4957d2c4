"""One cluster's GPU-seconds, each put in one class.

A machine's time is cut into slots of one state. A run takes its seconds out of those that it overlaps, and
what is left of a slot has the class of its state. So nothing is counted twice, or left out.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ....module_utils._acceptance.jobs import PREFIX
from ....module_utils._history import faults
from ....module_utils._history.runs import Run
from ....module_utils._history.timelines import History, Span
from .losses import Losses
from .period import Period
from .prices import Prices

CLASSES = ("used", "lost", "idle", "sick", "maintenance", "unready", "unknown")
TEST, WAITING, NOT_WAITING = "a test", "while jobs waited", "with no job waiting"


class Entry(NamedTuple):
    """Some of a slot."""

    kind: str
    cause: str
    gpu_seconds: float


class Charge(NamedTuple):
    """For a run, within the period."""

    kind: str  # used, lost or maintenance
    cause: str
    gpu_seconds: float
    cost: float


@dataclass(slots=True)
class Slot:
    start: float
    end: float
    span: Span
    price: float  # of a GPU-second, or 0
    waited_until: Callable[[float], float]
    left: float  # GPU-seconds
    left_while_waiting: float
    given: dict[tuple[str, str], float]

    def entries(self) -> Iterator[Entry]:
        yield from (Entry(*key, seconds) for key, seconds in self.given.items())
        kind, cause, _ = self.span.standing
        waiting = min(max(self.left_while_waiting, 0), self.left) if kind == "idle" else 0
        if waiting:
            yield Entry(kind, WAITING, waiting)
        if self.left > waiting:
            yield Entry(kind, NOT_WAITING if kind == "idle" else cause, self.left - waiting)


class Ledger:
    def __init__(self, cluster: str, history: History, period: Period, prices: Prices) -> None:
        self.cluster, self.history, self.period, self._prices = cluster, history, period, prices
        self.faults = faults.of_cluster(history.spans)
        self._losses = Losses(history.spans, self.faults)
        self.allocated = 0.0  # GPU-seconds, whether or not they were paid for
        self._waiting_in = cache(self._waiting)
        self.slots = {key: slots for key, own in history.spans.items() if (slots := [*self._cut(own)])}
        self._searchable = {
            key: (slots, [slot.start for slot in slots], [slot.end for slot in slots])
            for key, slots in self.slots.items()
        }

    def charge(self, run: Run) -> Charge:
        is_test = run.user == "root" and run.name.startswith(PREFIX)
        blow = None if is_test else self._losses.blow(run)
        key = ("maintenance", TEST) if is_test else ("lost", blow.cause) if blow else ("used", "")
        seconds = cost = 0.0
        began, ended = max(run.start, self.period.start), min(run.end, self.period.end)
        for machine, gpus in run.gpus.items() if began < ended else ():
            self.allocated += gpus * (ended - began)
            slots, starts, ends = self._searchable.get(machine, ((), (), ()))
            for slot in slots[bisect_right(ends, began) : bisect_left(starts, ended)]:
                start, end = max(slot.start, began), min(slot.end, ended)
                if (taken := min(gpus * (end - start), slot.left)) > 0:
                    slot.left -= taken
                    slot.left_while_waiting -= gpus * (slot.waited_until(end) - slot.waited_until(start))
                    slot.given[key] = slot.given.get(key, 0) + taken
                    seconds += taken
                    cost += taken * slot.price
        if blow and blow.fault:
            blow.fault.jobs_ended += 1
            blow.fault.gpu_seconds += seconds
            blow.fault.cost += cost
        return Charge(*key, seconds, cost)

    def close(self) -> list[faults.Fault]:
        """Once all runs are charged. Returns the period's faults, each with its time out of service."""
        for fault in self.faults:
            starts = {span.start for span in fault.spans}
            for slot in (each for each in self.slots.get(fault.id, ()) if each.span.start in starts):
                fault.gpu_seconds += slot.left
                fault.cost += slot.left * slot.price
        start, end = self.period
        return [each for each in self.faults if each.at < end and each.spans[-1].end > start]

    def _cut(self, spans: Iterable[Span]) -> Iterator[Slot]:
        step = self.period.step
        for span in spans:
            start, last = max(span.start, self.period.start), min(span.end, self.period.end)
            gpus, waited_until = span.machine["gpus"], self._waiting_in(frozenset(span.machine["serves"]))
            price = (self._prices.per_hour(span.machine) or 0) / gpus / 3600
            while start < last:
                end = min((start // step + 1) * step, last)
                waited = waited_until(end) - waited_until(start)
                yield Slot(start, end, span, price, waited_until, gpus * (end - start), gpus * waited, {})
                start = end

    def _waiting(self, partitions: frozenset[str]) -> Callable[[float], float]:
        return _clock([(at, not partitions.isdisjoint(waited)) for at, waited in self.history.waits])


def _clock(switches: Sequence[tuple[float, bool]]) -> Callable[[float], float]:
    """For how long it has been on, up to a time."""
    times, is_on, totals = [0.0], [False], [0.0]
    for at, on in switches:
        if on != is_on[-1]:
            totals.append(totals[-1] + is_on[-1] * (at - times[-1]))
            times.append(at)
            is_on.append(on)

    def until(moment: float) -> float:
        index = bisect_right(times, moment) - 1
        return totals[index] + is_on[index] * (moment - times[index])

    return until
