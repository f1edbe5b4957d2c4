"""The time that a report covers."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ....module_utils._history.store import DAY
from ....module_utils._node.text import in_utc
from ..._refusal import Refusal

_USUAL_DAYS = 30
_STEPS = (10, 60, 300, 900, 3600, 6 * 3600, DAY)  # Each divides a day.
_MOST_STEPS = 125
_MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:?\d\d)?)?)(?: (UTC|\w+/[\w/+-]+))?"
)
_FORMS = "Write 2026-11-01, 2026-11-01T08:00+01:00 or 2026-11-01T08:00 Europe/Berlin."


class Period(NamedTuple):
    start: float
    end: float

    @property
    def step(self) -> int:
        """Of the chart."""
        return next((each for each in _STEPS if self.end - self.start <= each * _MOST_STEPS), DAY)


def read(start: object, end: object, now: float) -> Period:
    last = min(_moment(end, "report_to"), now) if end else now
    first = _moment(start, "report_from") if start else last - _USUAL_DAYS * DAY
    if first >= last:
        raise Refusal(
            f"report_from is {in_utc(first)}, which is not before {'now' if last == now else 'report_to'}. "
            "The period ends where report_to begins, so one day is 2026-11-01 to 2026-11-02."
        )
    return Period(first, last)


def _moment(given: object, variable: str) -> float:
    """YAML may have made a date of it, which prints in the same form."""
    refusal = f"{variable} is {str(given)!r}, which"
    if not (parts := _MOMENT.fullmatch(str(given).strip())):
        raise Refusal(f"{refusal} is ambiguous or no date. {_FORMS}")
    try:
        moment, zone = datetime.fromisoformat(parts[1]), ZoneInfo(parts[2]) if parts[2] else UTC
    except (ValueError, ZoneInfoNotFoundError, IsADirectoryError):
        raise Refusal(f"{refusal} is no known date or zone. {_FORMS}") from None
    if moment.tzinfo and parts[2]:
        raise Refusal(f"{refusal} has two zones. {_FORMS}")
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Refusal(f"{refusal} comes twice or never, as the clocks change then. Give its offset from UTC.")
    return moment.timestamp()
