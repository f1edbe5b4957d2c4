"""A file of scrape targets, in the format of Prometheus' file_sd."""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path
from typing import TypedDict

from . import locks
from .commands import NodeError
from .files import read, replace


class Target(TypedDict):
    targets: list[str]
    labels: dict[str, str]


def update(
    path: Path, targets: list[Target], known: Collection[str] | None, *, writes: bool
) -> tuple[str, str]:
    """The text before and after. Where `known` is given, the targets of all other hosts stay."""
    before, after = _texts(path, targets, known)
    if writes and after != before:
        with locks.held(path.with_name(f".{path.name}.lock")):
            before, after = _texts(path, targets, known)  # Another slice of the job may have written.
            replace(path, after)
    return before, after


def _texts(path: Path, targets: list[Target], known: Collection[str] | None) -> tuple[str, str]:
    before = read(path) or ""
    kept = [] if known is None else _of_others(before, path, set(known), targets)
    ordered = sorted([*targets, *kept], key=lambda each: (each["labels"]["node"], each["targets"]))
    return before, "[\n" + ",\n".join(json.dumps(each, sort_keys=True) for each in ordered) + "\n]\n"


def _of_others(text: str, path: Path, known: set[str], targets: list[Target]) -> list[Target]:
    taken = {endpoint for each in targets for endpoint in each["targets"]}
    try:
        earlier: list[Target] = json.loads(text or "[]")
        return [
            each
            for each in earlier
            if each["labels"]["node"] not in known and taken.isdisjoint(each["targets"])
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise NodeError(f"{path} is damaged. Delete it, and run again on the whole inventory.") from error
