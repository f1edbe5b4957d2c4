"""The state of systemd units, and whether they run what is now on disk."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from .commands import run
from .files import changed_at

_PROPERTIES = (
    "LoadState,ActiveState,UnitFileState,NeedDaemonReload,"
    "InactiveExitTimestampMonotonic,ActiveEnterTimestampMonotonic"
)


class Unit(TypedDict):
    exists: bool
    active: bool
    starting: bool
    has_run: bool  # since the node booted
    enabled: bool
    needs_reload: bool
    stale: bool  # started before one of its files last changed


def unit(name: str, files: Iterable[str] = ()) -> Unit:
    return observe({name: files})[name]


def observe(files_by_unit: Mapping[str, Iterable[str]]) -> dict[str, Unit]:
    if not files_by_unit:
        return {}
    shown = run("systemctl", "show", f"--property={_PROPERTIES}", "--", *files_by_unit).stdout.split("\n\n")
    shown += [""] * len(files_by_unit)  # Where systemd does not run, there is no answer.
    return {name: _parse(text, files) for (name, files), text in zip(files_by_unit.items(), shown)}


def _parse(text: str, files: Iterable[str]) -> Unit:
    shown = dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
    active = shown.get("ActiveState") in ("active", "reloading")
    # slurmd stays in this state for as long as it finds no controller.
    starting = shown.get("ActiveState") == "activating"
    running_for = time.monotonic() - int(shown.get("InactiveExitTimestampMonotonic", 0)) / 1e6
    started = time.time() - running_for
    return {
        "exists": shown.get("LoadState", "not-found") != "not-found",
        "active": active,
        "starting": starting,
        "has_run": shown.get("ActiveEnterTimestampMonotonic", "0") != "0",
        "enabled": shown.get("UnitFileState") == "enabled",
        "needs_reload": shown.get("NeedDaemonReload") == "yes",
        "stale": (active or starting) and any((changed_at(Path(file)) or 0) > started for file in files),
    }
