"""The runs' hours, summed up by who had them."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass, field

from ....module_utils._history.runs import Run
from ....module_utils._node.text import in_utc
from .document import ReportedRun, Usage
from .ledger import Charge
from .units import NONE, Units, hours

_LARGEST = 100


@dataclass(slots=True)
class _Sum:
    gpu_seconds: float = 0
    lost: float = 0
    unused: float = 0
    cost: float = 0
    runs: int = 0


@dataclass
class Usages:
    units: Units
    has_utilization: bool = False
    _sums: defaultdict[tuple[str, str, str], _Sum] = field(default_factory=lambda: defaultdict(_Sum))
    _largest: list[tuple[float, int, str, Run, Charge]] = field(default_factory=list)
    _count: int = 0

    def add(self, cluster: str, run: Run, charge: Charge) -> None:
        if charge.kind == "maintenance":  # A test is charged to no user.
            return
        own = self._sums[run.user, run.account or NONE, run.partition]
        own.gpu_seconds += charge.gpu_seconds
        own.cost += charge.cost
        own.runs += 1
        if charge.kind == "lost":
            own.lost += charge.gpu_seconds
        if run.utilization is not None:
            self.has_utilization = True
            own.unused += charge.gpu_seconds * (run.utilization == 0)
        self._count += 1
        keep = heapq.heappush if self._count <= _LARGEST else heapq.heappushpop
        keep(self._largest, (charge.gpu_seconds, -self._count, cluster, run, charge))

    def by(self, place: int) -> dict[str, Usage]:
        """0 is the user, 1 the account and 2 the partition. The largest comes first."""
        groups = defaultdict[str, list[_Sum]](list)
        for key, each in self._sums.items():
            groups[key[place]].append(each)
        found = {
            name: Usage(
                gpu_hours=hours(sum(each.gpu_seconds for each in own)),
                lost_gpu_hours=hours(sum(each.lost for each in own)),
                unused_gpu_hours=hours(sum(each.unused for each in own)),
                runs=sum(each.runs for each in own),
                cost=self.units.money(sum(each.cost for each in own)),
            )
            for name, own in groups.items()
        }
        return dict(sorted(found.items(), key=lambda item: -item[1]["gpu_hours"]))

    def unused(self) -> float | None:
        return hours(sum(each.unused for each in self._sums.values())) if self.has_utilization else None

    def largest(self) -> list[ReportedRun]:
        return [
            ReportedRun(
                cluster=cluster,
                job=run.job,
                name=run.name,
                user=run.user,
                start=in_utc(run.start),
                ending=run.ending,
                cause=charge.cause,
                gpu_hours=hours(seconds),
                cost=self.units.money(charge.cost),
            )
            for seconds, _, cluster, run, charge in sorted(self._largest, reverse=True)
        ]
