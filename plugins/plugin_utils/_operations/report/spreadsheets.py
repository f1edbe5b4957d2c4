"""The report as CSV files."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from ....module_utils._history.runs import Run
from ....module_utils._node.text import in_utc
from .account import OnRun
from .document import Hours, Report, ReportedFault, Usage
from .ledger import CLASSES, Charge
from .units import Units, hours

# Before a formula, also where another separator starts a cell, and before digits, which would be rounded.
_NOT_TEXT = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+@-])|^(?=[\d.]+(?:[eE][+-]?\d+)?$)""")
_HOURS = (*(f"{kind}_gpu_hours" for kind in ("paid", *CLASSES)), "cost")
_RUN = ("cluster", "job", "name", "user", "account", "partition", "start", "end", "ending", "gpus")


def write(report: Report, folder: Path) -> None:
    groups = {
        "cluster": report["clusters"],
        "gpu_model": report["gpu_models"],
        "partition": report["partitions"],
    }
    rows = ([by, name, *_hours(each)] for by, own in groups.items() for name, each in own.items())
    _write(folder / "groups.csv", ("by", "name", *_HOURS), rows)
    _write(
        folder / "days.csv", ("day", *_HOURS), ([day, *_hours(each)] for day, each in report["days"].items())
    )
    about = ("cluster", "name", "id", "gpu_model", "machine_type", "gpus", "gone_at")
    machines = ([*_cells(each, about), *_hours(each)] for each in report["machines"])
    _write(folder / "machines.csv", (*about, *_HOURS), machines)
    usages = {"user": report["users"], "account": report["accounts"], "partition": report["job_partitions"]}
    columns = list(Usage.__annotations__)
    used = ([by, name, *_cells(each, columns)] for by, own in usages.items() for name, each in own.items())
    _write(folder / "usage.csv", ("by", "name", *columns), used)
    columns = list(ReportedFault.__annotations__)
    _write(folder / "faults.csv", columns, (_cells(each, columns) for each in report["faults"]))


@contextmanager
def of_runs(folder: Path, units: Units) -> Iterator[OnRun]:
    """They are written as they come, since there may be millions."""
    with _opened(folder / "runs.csv") as stream:
        writer = csv.writer(stream)
        writer.writerow((*_RUN, "class", "cause", "gpu_hours", "cost", "peak_utilization"))

        def add(cluster: str, run: Run, charge: Charge) -> None:
            texts = map(_as_text, (run.name, run.user, run.account, run.partition))
            times = (in_utc(run.start), in_utc(run.end), run.ending, sum(run.gpus.values()))
            amounts = (hours(charge.gpu_seconds), units.money(charge.cost), run.utilization)
            writer.writerow((_as_text(cluster), run.job, *texts, *times, *charge[:2], *amounts))

        yield add


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with _opened(path) as stream:
        cells = ([_as_text(each) if isinstance(each, str) else each for each in row] for row in rows)
        csv.writer(stream).writerows((header, *cells))


def _opened(path: Path) -> TextIO:
    stream = path.open("w", encoding="utf-8", errors="replace", newline="")
    stream.write("\N{BYTE ORDER MARK}")  # for Excel. The codec utf-8-sig runs Python code for each row.
    return stream


@lru_cache(4096)
def _as_text(text: str) -> str:
    return _NOT_TEXT.sub("'", text)


def _cells(row: Mapping[str, object], columns: Sequence[str]) -> list[object]:
    return [row[each] for each in columns]


def _hours(own: Hours) -> list[float | None]:
    return [*own["gpu_hours"].values(), own["cost"]["paid"] if own["cost"] else None]
