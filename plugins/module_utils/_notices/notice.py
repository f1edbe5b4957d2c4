"""What a cloud can announce about a machine. Times are seconds since the epoch."""

from __future__ import annotations

from typing import NamedTuple


class Interruption(NamedTuple):
    what: str
    at: float | None = None  # None: only the shutdown will tell


class Maintenance(NamedTuple):
    what: str
    start: float = 0  # 0: at any moment
    end: float | None = None
