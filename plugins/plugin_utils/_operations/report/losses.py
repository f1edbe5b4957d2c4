"""Whether a run was ended by its machines, and by which one fault."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from ....module_utils._history.faults import Fault
from ....module_utils._history.runs import MAY_BE_LOST, Run
from ....module_utils._history.states import INTERRUPTION, NOT_RESPONDING
from ....module_utils._history.timelines import Span

ENDED = "the machine's end"

_LINGERING = 900  # A job's other ranks wait ten minutes for one that has gone.
_FINDING = 60  # The check after a job may be the first to see its cause.


class Blow(NamedTuple):
    at: float
    cause: str
    fault: Fault | None = None
    is_to_all_gpus: bool = False


class Losses:
    def __init__(self, timelines: Mapping[str, Sequence[Span]], faults: Sequence[Fault]) -> None:
        self._blows = defaultdict[str, list[Blow]](list)
        for each in faults:
            self._blows[each.id].append(Blow(each.at, each.first.standing.cause, each))
        fault_of = {(each.id, span.start): each for each in faults for span in each.spans}
        for key, spans in timelines.items():
            for before, span in pairwise(spans):
                if span.standing.cause == INTERRUPTION != before.standing.cause:
                    self._blows[key].append(Blow(span.start, INTERRUPTION))
                if span.is_down and not before.is_down:  # It may have been drained long before.
                    fault = fault_of.get((key, span.start))
                    cause = fault.first.standing.cause if fault else NOT_RESPONDING
                    self._blows[key].append(Blow(span.start, cause, fault, is_to_all_gpus=True))
            for span, following in zip_longest(spans, spans[1:]):
                if span.end < (following.start if following else math.inf):
                    last_sign = span.start if span.standing.kind == "unknown" else span.end
                    self._blows[key].append(Blow(last_sign, ENDED))

    def blow(self, run: Run) -> Blow | None:
        if run.ending not in MAY_BE_LOST:
            return None
        if run.broken:
            own = self._blows.get(run.broken, ())
            during = (each for each in own if run.start <= each.at <= run.end + _FINDING)
            return min(during, key=lambda each: _remoteness(each, run), default=Blow(run.end, "repair"))
        struck = (each for key in run.gpus for each in self._blows.get(key, ()) if _reaches(each, run))
        # A machine ends after what went wrong with it.
        first = min(struck, key=lambda each: (each.cause == ENDED, each.at), default=None)
        return first or (Blow(run.end, NOT_RESPONDING) if run.ending in ("NODE_FAIL", "BOOT_FAIL") else None)


def _remoteness(blow: Blow, run: Run) -> tuple[bool, bool, float]:
    """The likeliest cause is the first fault that was not repaired before the run's end."""
    return blow.fault is None, bool(blow.fault and blow.fault.spans[-1].end < run.end), blow.at


def _reaches(blow: Blow, run: Run) -> bool:
    since = run.start if blow.cause == ENDED else max(run.start, run.end - _LINGERING)
    if not since <= blow.at <= run.end + _FINDING:
        return False
    fault = blow.fault
    if not (fault and fault.board and fault.id in run.indices) or blow.is_to_all_gpus:
        return True
    # Slurm counts device files by their minor number, and what it finds through NVML by address.
    places = {fault.board["minor"], fault.first.machine["boards"].index(fault.board)}
    return not places.isdisjoint(run.indices[fault.id])
