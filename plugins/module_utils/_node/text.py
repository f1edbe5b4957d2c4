"""Text for messages and reasons."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import datetime


def printable_line(text: str, longest: int | None = None) -> str:
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return line if longest is None or len(line) <= longest else line[: longest - 3] + "..."


def first_few(items: Sequence[str], most: int, separator: str = ", ", *, before_rest: str = " ") -> str:
    """As in `a, b and 3 more`."""
    rest = f"{before_rest}and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_utc(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def from_iso(text: str) -> float:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
