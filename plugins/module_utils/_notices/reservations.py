"""Planned maintenance as Slurm's reservations, from which jobs keep away that would not end in time."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from .._node.commands import NodeError, run
from .._node.text import in_utc
from .notice import Maintenance

_USUAL_LENGTH = 3600  # where the cloud names no end
_EXTENSION = 600


class Window(NamedTuple):
    start: int
    end: int


def windows(events: Iterable[Maintenance], now: float) -> set[Window]:
    """Each grows while its event is listed, and so ends by itself where the node never returns."""
    soonest = (math.ceil(now / _EXTENSION) + 1) * _EXTENSION
    return {
        Window(int(each.start), int(max(each.end or each.start + _USUAL_LENGTH, soonest))) for each in events
    }


def settle(node: str, wanted: Collection[Window], now: float) -> None:
    """Slurm moves no reservation that has begun. A new one comes before the old goes, so no job slips in."""
    prefix = f"gpufleet-cloud-{node}-"
    listing = _scontrol("--oneliner", "show", "reservation")
    present = set(re.findall(rf"(?m)^ReservationName=({re.escape(prefix)}[0-9a-f]{{8}}) ", listing))
    named = {prefix + hashlib.sha256(b"%d %d" % each).hexdigest()[:8]: each for each in wanted}
    for name in sorted(named.keys() - present):
        start, end = named[name]
        times = (f"StartTime={_for_slurm(start) if start > now else 'now'}", f"EndTime={_for_slurm(end)}")
        rest = (f"Nodes={node}", "Users=root", "Flags=MAINT,IGNORE_JOBS")
        _scontrol("create", "reservation", f"ReservationName={name}", *times, *rest)
        print(f"The reservation {name} is made, with {' and '.join(times)} in UTC.")
    for name in sorted(present - named.keys()):
        _scontrol("delete", f"ReservationName={name}")
        print(f"The reservation {name} is lifted.")


def _for_slurm(moment: float) -> str:
    return in_utc(moment).removesuffix("Z")


def _scontrol(*arguments: str) -> str:
    outcome = run("scontrol", *arguments, timeout=10, environment={"TZ": "UTC"})
    if not outcome.ok:
        raise NodeError(f"`scontrol {' '.join(arguments[:3])}` failed: {outcome.complaint}")
    return outcome.stdout
