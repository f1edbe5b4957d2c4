"""One archive about a machine, for its cloud's support or for an RMA."""

from __future__ import annotations

import io
import json
import math
import re
import tarfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....module_utils._history.evidence import without_processes
from ....module_utils._history.timelines import Span
from ....module_utils._node.text import in_utc
from ..._refusal import Refusal
from .document import Report, ReportedFault
from .ledger import Ledger


@dataclass(frozen=True)
class Case:
    id: str
    spans: Sequence[Span]
    is_in_period: bool

    @property
    def name(self) -> str:
        return self.spans[-1].machine["name"]


def find(wanted: str, ledgers: Iterable[Ledger]) -> Case:
    """By id, or the period's last machine of that name."""
    cases = [
        Case(key, spans, key in ledger.slots)
        for ledger in ledgers
        for key, spans in ledger.history.spans.items()
        if spans
    ]
    named = [each for each in cases if wanted in (each.id, *(span.machine["name"] for span in each.spans))]
    if not named:
        raise Refusal(
            f"report_node is {wanted!r}, which is no name or id of a machine with GPUs in this period. "
            "For one that is long gone, set report_from."
        )
    return max(
        named,
        key=lambda each: (each.id == wanted, each.is_in_period, each.spans[-1].end, each.name == wanted),
    )


def write(
    case: Case, report: Report, place: Mapping[str, str], evidence: Mapping[str, str], folder: Path
) -> str:
    """`evidence` has the node's files, of which `missing.txt` names those it lacks. Returns a name."""
    uuids = {each["uuid"] for each in case.spans[-1].machine["boards"]} - {None}
    faults: list[ReportedFault] = [
        {**each, "reason": _reason(each), "cost": None}
        for each in report["faults"]
        if each["machine_id"] == case.id or each["gpu_uuid"] in uuids
    ]
    summary = _summary(case, report, place, faults, evidence.get("missing.txt", ""))
    texts = {
        "summary.txt": "".join(f"{line}\n" for line in summary),
        "faults.json": json.dumps({"format": report["format"], "faults": faults}, indent=1) + "\n",
        **{name: text for name, text in evidence.items() if name != "missing.txt"},
    }
    stem = "support-" + re.sub(r"[^\w.-]", "_", case.name)
    with tarfile.open(folder / f"{stem}.tar.gz", "w:gz") as archive:
        for name, text in texts.items():
            member, content = tarfile.TarInfo(f"{stem}/{name}"), text.encode(errors="replace")
            member.size, member.mtime = len(content), int(time.time())
            archive.addfile(member, io.BytesIO(content))
    return f"{stem}.tar.gz"


def _reason(fault: ReportedFault) -> str:
    """One that is not the machine's may name a job or a file system."""
    return without_processes(fault["reason"]) if fault["counts_against_it"] else fault["cause"]


def _summary(
    case: Case, report: Report, place: Mapping[str, str], faults: Sequence[ReportedFault], missing: str
) -> Iterator[str]:
    machine, end = case.spans[-1].machine, case.spans[-1].end
    about = {"Node": case.name, "Machine id": case.id, "Machine type": machine["type"], **place}
    yield from (f"{title}: {text}" for title, text in about.items() if text)
    if end < math.inf:
        yield f"Gone since: {in_utc(end)}"
    yield f"GPUs: {machine['gpus']} x {machine['model']}"
    for board in machine["boards"]:
        yield f"  {board['address']}  {board['uuid']}  serial number {board['serial'] or 'not reported'}"
    yield f"Faults from {' to '.join(report['period'])}: {len(faults)}"
    for each in faults:
        elsewhere = f" (then in {each['machine_id']})" if each["machine_id"] != case.id else ""
        gpu = f" [{each['gpu_uuid']}]" if each["gpu_uuid"] else ""
        yield f"  {each['time']}  {re.sub('^gpufleet:[a-z]+: ', '', each['reason'])}{gpu}{elsewhere}"
    yield from (f"Not included: {line}" for line in missing.splitlines())
