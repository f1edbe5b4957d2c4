"""`dcgmi diag`, as DCGM 3 and 4 report it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .._node.commands import Outcome, find
from .._node.text import counted
from . import programs
from .results import Failed, NotRun, brief, some

SECONDS = {1: 300, 2: 900, 3: 3600, 4: 10800}  # by level

_TITLES = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_TEST_FAILED, _ISOLATE = 226, 205
_NO_GPU = "4294967295"


def find_dcgmi() -> str:
    if dcgmi := find("dcgmi"):
        return dcgmi
    raise NotRun("dcgmi is not installed. Run site with monitoring_enabled=true, which brings DCGM")


def check(dcgmi: str, level: int, through: Sequence[str]) -> str:
    outcome = programs.launch([dcgmi, "diag", "--run", str(level), "--json"], SECONDS[level], through)
    return f"level {level}: {judge(outcome)}"


def judge(outcome: Outcome) -> str:
    report = _report(outcome.stdout)
    try:
        entries = list(_entries(report))
    except (AttributeError, TypeError):
        raise _broken("its report has an unknown form") from None
    if faults := _described(entries, "fail"):
        advice = ". DCGM advises to isolate the GPU" if outcome.status == _ISOLATE else ""
        raise Failed(some(faults) + advice)
    if "runtime_error" in report:
        raise _broken(brief(report["runtime_error"]))
    if report and outcome.status in (_TEST_FAILED, _ISOLATE):
        raise Failed(f"dcgmi exited with {outcome.status}, for a failed test, and named none")
    if not outcome.ok or not report:
        raise _broken(programs.complaint(outcome))
    ran = {test for test, status, _, _ in entries if status in ("pass", "warn")}
    if not ran:
        raise NotRun("DCGM skipped every test")
    skipped = sorted({test for test, *_ in entries} - ran)
    notes = [f"skipped {', '.join(skipped)}"] if skipped else []
    if warnings := _described(entries, "warn"):
        notes.append(f"warning: {some(warnings)}")
    return "; ".join([f"{counted(len(ran), 'test')} passed", *notes])


def _broken(cause: str) -> Failed:
    return Failed(f"the diagnostic itself broke, which says nothing of the GPUs: {cause}")


def _report(output: str) -> dict[str, Any]:
    """Log lines can stand before and after the document."""
    for start in (index for index, character in enumerate(output) if character == "{"):
        try:
            document, _ = json.JSONDecoder().raw_decode(output, start)
        except ValueError:
            continue
        for title in _TITLES:
            if isinstance(report := document.get(title), dict):
                return report
    return {}


def _entries(report: dict[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    """Each test's name, status, GPU and message."""
    for category in report.get("test_categories") or ():
        for test in filter(None, category.get("tests") or ()):
            # DCGM 3 leaves nulls in its lists. DCGM 4 puts what concerns no one GPU in the summary.
            for each in filter(None, [*(test.get("results") or ()), test.get("test_summary")]):
                gpu = str(each.get("entity_id", each.get("gpu_id", each.get("gpu_ids", _NO_GPU))))
                is_gpu = each.get("entity_group", "GPU") == "GPU" and gpu != _NO_GPU
                status = str(each.get("status")).lower()
                yield str(test.get("name")), status, gpu if is_gpu else "", _message(each.get("warnings"))


def _message(warnings: Any) -> str:
    if isinstance(warnings, dict):  # The software tests of DCGM 3 use the plural.
        return _message(warnings.get("warning") or warnings.get("warnings"))
    if isinstance(warnings, list):
        return " ".join(map(_message, filter(None, warnings)))
    return brief(warnings or "")


def _described(entries: Sequence[tuple[str, str, str, str]], wanted: str) -> list[str]:
    chosen = [(test, gpu, message) for test, status, gpu, message in entries if status == wanted]
    explained = {test for test, gpu, message in chosen if gpu or message}
    return [
        test + (f" on GPU {gpu}" if gpu else "") + (f": {message}" if message else "")
        for test, gpu, message in chosen
        if gpu or message or test not in explained
    ]
