"""The machines' hours, summed up in each way that the report shows them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ....module_utils._node.text import in_utc
from ....module_utils._slurm import hostlist
from .document import Chart, Hours, MachineHours, Waste
from .ledger import CLASSES, Ledger, Slot
from .period import Period
from .remedies import remedy_for
from .units import NONE, Units, hours

_PLACES = {kind: place for place, kind in enumerate(CLASSES)}


@dataclass(slots=True)
class _Sum:
    seconds: list[float] = field(default_factory=lambda: [0.0] * len(CLASSES))
    costs: list[float] = field(default_factory=lambda: [0.0] * len(CLASSES))

    def as_hours(self, units: Units) -> Hours:
        def named(values: list[float]) -> Iterator[tuple[str, float]]:
            return zip(("paid", *CLASSES), (sum(values), *values), strict=True)

        cost = {kind: units.money(each) or 0 for kind, each in named(self.costs)}
        return Hours(
            gpu_hours={kind: hours(each) for kind, each in named(self.seconds)},
            cost=cost if units.has_prices else None,
        )


class Totals:
    def __init__(self, period: Period, units: Units) -> None:
        self._period, self._units, self._step = period, units, period.step
        self._first = int(period.start // self._step)
        self._steps = [_Sum() for _ in range(math.ceil(period.end / self._step) - self._first)]
        self._sums = defaultdict[tuple[str, str], _Sum](_Sum)
        self._timelines: list[list[int]] = []
        self.causes = defaultdict[tuple[str, str], list[float]](lambda: [0.0, 0.0])  # seconds, and cost
        self.machines: list[MachineHours] = []

    def add(self, ledger: Ledger) -> None:
        names = {key: slots[-1].span.machine["name"] for key, slots in ledger.slots.items()}
        places = {name: place for place, name in enumerate(hostlist.ordered(names.values()))}
        for key in sorted(names, key=lambda key: (places[names[key]], ledger.slots[key][0].start)):
            slots = ledger.slots[key]
            machine, end = slots[-1].span.machine, ledger.history.spans[key][-1].end
            self.machines.append(
                MachineHours(
                    name=names[key],
                    former_names=sorted({slot.span.machine["name"] for slot in slots} - {names[key]}),
                    id=key,
                    cluster=ledger.cluster,
                    gpu_model=machine["model"],
                    machine_type=machine["type"],
                    gpus=machine["gpus"],
                    gone_at=in_utc(end) if end < math.inf else None,
                    **self._add_machine(ledger.cluster, slots).as_hours(self._units),
                )
            )

    def _add_machine(self, cluster: str, slots: Iterable[Slot]) -> _Sum:
        own, shares = _Sum(), [0.0] * (len(self._steps) * len(CLASSES))
        for slot in slots:
            machine, step = slot.span.machine, int(slot.start // self._step) - self._first
            groups = {
                "all": "",
                "cluster": cluster,
                "model": machine["model"] or NONE,
                "partition": machine["partition"] or NONE,
                "day": in_utc(slot.start)[:10],
            }
            sums = (own, self._steps[step], *(self._sums[each] for each in groups.items()))
            for kind, cause, seconds in slot.entries():
                place, cost = _PLACES[kind], seconds * slot.price
                for each in sums:
                    each.seconds[place] += seconds
                    each.costs[place] += cost
                self.causes[kind, cause][0] += seconds
                self.causes[kind, cause][1] += cost
                shares[step * len(CLASSES) + place] += seconds / machine["gpus"] / self._length(step)
        self._timelines.append([round(100 * each) for each in shares])
        return own

    def _length(self, step: int) -> float:
        start = (self._first + step) * self._step
        return min(start + self._step, self._period.end) - max(start, self._period.start)

    def whole(self) -> Hours:
        return self._sums["all", ""].as_hours(self._units)

    def by(self, group: str) -> dict[str, Hours]:
        return {
            name: each.as_hours(self._units)
            for (own, name), each in sorted(self._sums.items())
            if own == group
        }

    def wastes(self) -> list[Waste]:
        found: Sequence[Waste] = [
            Waste(
                kind=kind,
                cause=cause,
                gpu_hours=hours(seconds),
                cost=self._units.money(cost),
                remedy=remedy_for(kind, cause),
            )
            for (kind, cause), (seconds, cost) in self.causes.items()
            if kind != "used" and hours(seconds)
        ]
        return sorted(found, key=lambda each: (-(each["cost"] or 0), -each["gpu_hours"]))

    def chart(self) -> Chart:
        gpus = [
            [round(seconds / self._length(step), 2) for seconds in each.seconds]
            for step, each in enumerate(self._steps)
        ]
        return Chart(start=self._first * self._step, step=self._step, gpus=gpus, timelines=self._timelines)
