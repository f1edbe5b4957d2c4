"""`dcgmi diag`, as DCGM 3 and 4 report it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .._node import files
from .._node.commands import Outcome, find
from .._node.text import counted, in_utc
from . import programs
from .results import Failed, NotRun, brief, some

LAST = Path("/var/lib/gpufleet/dcgm-diagnostic.txt")  # for a provider's support
SECONDS = {1: 300, 2: 900, 3: 3600, 4: 10800}  # by level
NOT_INSTALLED = "dcgmi is not installed. Run site with monitoring_enabled=true, which brings DCGM"
BROKE = "the diagnostic itself broke, which says nothing of the GPUs"

_TITLES = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_TEST_FAILED, _ISOLATE = 226, 205
_NO_GPU = "4294967295"
_SOFTWARE = "Deployment"  # the category of level 1, which puts no load on a GPU
# DCGM has these for every data center GPU that it knows. It switches others off for some models.
_ESSENTIAL = ("memory", "pcie", "diagnostic", "targeted_stress", "memtest")
_CAPPED = "Enforced power limit"  # DCGM's error where it skips targeted_power on a GPU that was capped
_SKIPPED = ("skip", "not run")


class _Entry(NamedTuple):
    category: str
    test: str
    status: str
    gpu: str
    error: str
    info: str


def find_dcgmi() -> str:
    if dcgmi := find("dcgmi"):
        return dcgmi
    raise NotRun(NOT_INSTALLED)


def check(dcgmi: str, level: int, through: Sequence[str]) -> str:
    outcome = programs.launch([dcgmi, "diag", "--run", str(level), "--json"], SECONDS[level], through)
    with suppress(OSError):
        ended = in_utc(time.time())
        files.replace(LAST, f"# dcgmi diag --run {level}, until {ended}\n{outcome.stdout}{outcome.stderr}")
    return f"level {level}: {judge(outcome, level)}"


def judge(outcome: Outcome, level: int) -> str:
    report = _report(outcome.stdout)
    try:
        entries = list(_entries(report))
    except (AttributeError, TypeError):
        raise _broken("its report has an unknown form") from None
    # A test can pass and carry an error, such as one that could not get its memory.
    failed = [
        each for each in entries if each.status in ("fail", "warn") or (each.status == "pass" and each.error)
    ]
    if faults := _described(failed):
        advice = ". DCGM advises to isolate the GPU" if outcome.status == _ISOLATE else ""
        raise Failed(some(faults) + advice)
    if "runtime_error" in report:
        raise _broken(brief(report["runtime_error"]))
    if report and outcome.status in (_TEST_FAILED, _ISOLATE):
        raise Failed(f"dcgmi exited with {outcome.status}, for a failed test, and named none")
    if not outcome.ok or not report:
        raise _broken(programs.complaint(outcome))
    if strange := [each for each in entries if each.status not in ("pass", *_SKIPPED)]:
        raise _broken(f"{strange[0].test} has the unknown status {brief(strange[0].status)!r}")
    _check_coverage(entries, level)
    passed = counted(len({each.test for each in entries if each.status == "pass"}), "test")
    skipped = sorted({each.test for each in entries if each.status in _SKIPPED})
    return f"{passed} passed" + (f"; skipped {', '.join(skipped)}" if skipped else "")


def blames_the_node(failure: str) -> bool:
    """A diagnostic that hangs has met a GPU that does."""
    return BROKE not in failure or programs.OVERRAN in failure


def _check_coverage(entries: Sequence[_Entry], level: int) -> None:
    missed = [
        each._replace(error=each.error or each.info)
        for each in entries
        if each.status in _SKIPPED
        and (_is_essential(each.test) or (each.error and _CAPPED not in each.error))
    ]
    if missed:
        raise NotRun(f"DCGM skipped {some(_described(missed))}")
    passed = [
        each for each in entries if each.status == "pass" and (level == 1 or each.category != _SOFTWARE)
    ]
    if not passed:
        raise NotRun("DCGM skipped every test" + ("" if level == 1 else " of the hardware"))
    if level > 1 and (untested := _gpus(entries) - _gpus(passed)):
        raise NotRun(f"DCGM tested no hardware of GPU {', '.join(sorted(untested))}")


def _is_essential(test: str) -> bool:
    """DCGM 3 writes `GPU Memory` and `Targeted Stress`."""
    return test.lower().removeprefix("gpu ").replace(" ", "_") in _ESSENTIAL


def _gpus(entries: Sequence[_Entry]) -> set[str]:
    return {gpu for each in entries for gpu in each.gpu.split(",") if gpu}


def _broken(cause: str) -> Failed:
    return Failed(f"{BROKE}: {cause}")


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


def _entries(report: dict[str, Any]) -> Iterator[_Entry]:
    for category in report.get("test_categories") or ():
        for test in filter(None, category.get("tests") or ()):
            # DCGM 3 leaves nulls in its lists. DCGM 4 puts what concerns no one GPU in the summary.
            for each in filter(None, [*(test.get("results") or ()), test.get("test_summary")]):
                gpu = str(each.get("entity_id", each.get("gpu_id", each.get("gpu_ids", _NO_GPU))))
                is_gpu = each.get("entity_group", "GPU") == "GPU" and gpu != _NO_GPU
                yield _Entry(
                    str(category.get("category")),
                    str(test.get("name")),
                    str(each.get("status")).lower(),
                    gpu if is_gpu else "",
                    _message(each.get("warnings")),
                    _message(each.get("info")),
                )


def _message(warnings: Any) -> str:
    if isinstance(warnings, dict):  # The software tests of DCGM 3 use the plural.
        return _message(warnings.get("warning") or warnings.get("warnings"))
    if isinstance(warnings, list):
        return " ".join(map(_message, filter(None, warnings)))
    return brief(warnings or "")


def _described(entries: Sequence[_Entry]) -> list[str]:
    """A test's summary repeats the errors of its GPUs."""
    described = []
    for entry in entries:
        others = [each for each in entries if each.test == entry.test and each is not entry]
        error = entry.error
        for each in others:
            if each.gpu and not entry.gpu:
                error = error.replace(each.error, "").strip()
        if entry.gpu or error or not any(each.gpu or each.error for each in others):
            described.append(
                entry.test + (f" on GPU {entry.gpu}" if entry.gpu else "") + (f": {error}" if error else "")
            )
    return described
