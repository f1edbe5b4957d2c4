"""The clusters' ledgers, summed up into the report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from ....module_utils._history import faults, recorder, store, timelines
from ....module_utils._history.runs import RUNNING, Run
from ....module_utils._node.text import first_few, in_utc
from . import lemons
from .document import FORMAT, Chart, Report
from .ledger import WAITING, Charge, Ledger
from .period import Period
from .prices import Prices
from .totals import Totals
from .units import NONE, Units, hours
from .usage import Usages

OnRun = Callable[[str, Run, Charge], None]


class Account:
    def __init__(self, folders: Mapping[str, Path], asked: Period, prices: Prices) -> None:
        """`folders` has each cluster's history."""
        self._folders, self._asked, self._prices = folders, asked, prices
        self._latest = {name: recorder.latest(folder) for name, folder in folders.items()}
        histories = {
            name: timelines.read(folders[name], asked.start, last["at"])
            for name, last in self._latest.items()
            if last
        }
        spans = [span for each in histories.values() for own in each.spans.values() for span in own]
        prices.learn_from(span.machine for span in sorted(spans, key=lambda span: span.start))
        spans = [span for span in spans if span.start < asked.end and span.end > asked.start]
        self._unpriced = {
            span.machine["type"] or NONE for span in spans if prices.per_hour(span.machine) is None
        }
        self.units = Units(any(prices.per_hour(span.machine) is not None for span in spans))
        self._period = Period(max(asked.start, min((span.start for span in spans), default=0)), asked.end)
        self.ledgers = [Ledger(name, each, self._period, prices) for name, each in histories.items()]

    def draw_up(self, on_run: OnRun) -> tuple[Report, Chart]:
        usages = Usages(self.units)
        for ledger in self.ledgers:
            for run in self._runs(ledger.cluster):
                if (charge := ledger.charge(run)).gpu_seconds:
                    usages.add(ledger.cluster, run, charge)
                    on_run(ledger.cluster, run, charge)
        found = [(ledger.cluster, each) for ledger in self.ledgers for each in ledger.close()]
        found.sort(key=lambda each: each[1].at)
        totals = Totals(self._period, self.units)
        for ledger in self.ledgers:
            totals.add(ledger)
        report = Report(
            format=FORMAT,
            period=[in_utc(each) for each in self._asked],
            currency=self._prices.currency if self.units.has_prices else None,
            notices=list(self._notices()),
            **totals.whole(),
            allocated_gpu_hours=hours(sum(ledger.allocated for ledger in self.ledgers)),
            idle_gpu_hours_while_jobs_waited=hours(totals.causes["idle", WAITING][0]),
            unused_gpu_hours=usages.unused(),
            wastes=totals.wastes(),
            clusters=totals.by("cluster"),
            gpu_models=totals.by("model"),
            partitions=totals.by("partition"),
            days=totals.by("day"),
            machines=totals.machines,
            users=usages.by(0),
            accounts=usages.by(1),
            job_partitions=usages.by(2),
            largest_runs=usages.largest(),
            faults=[lemons.reported(*each, self.units) for each in found],
            lemons=[lemons.offender(own, self.units) for own in faults.repeats(each for _, each in found)],
        )
        return report, totals.chart()

    def _runs(self, cluster: str) -> Iterator[Run]:
        """A day's log at a time. After a crash one may be logged twice."""
        met = set[int]()
        logs, last = store.runs_logs(self._folders[cluster], *self._period), self._latest[cluster]
        running = [each["run"]._replace(ending=RUNNING) for each in last["running"].values()] if last else []
        for run in chain((Run(*row) for log in logs for row in store.entries(log)), running):
            if (key := int(run.start) << 32 | run.job) not in met:
                met.add(key)
                yield run

    def _notices(self) -> Iterator[str]:
        if not any(ledger.slots for ledger in self.ledgers):
            yield "The history has no machine with GPUs in this period."
        elif self._period.start > self._asked.start:
            yield f"The history has no machine before {in_utc(self._period.start)}."
        if self._unpriced and (self._prices.by_type or self._prices.by_resource):
            kinds = first_few(sorted(self._unpriced), 5)
            yield f"No cost includes the machines of type {kinds}. Add them to report_prices."
