"""From each node's results to the groups that NCCL compares, and to the run's report."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._acceptance.results import CHECKS, Result, Status
from ...module_utils._node.text import counted
from ...module_utils._slurm import hostlist

CONNECTION = "connection"  # stands for all checks of a node that gave no answer

_ORDER = (CONNECTION, *CHECKS)
_LABELS: dict[Status, str] = {"failed": "FAILED", "not_run": "NOT RUN", "passed": "passed"}


def like_nodes(partners: Mapping[str, Mapping[str, Any] | None]) -> dict[str, list[str]]:
    """Each group, by the member that starts its jobs. So no host outside the run is needed."""
    groups: dict[str, list[str]] = {}
    for host in hostlist.ordered(host for host, partner in partners.items() if partner):
        groups.setdefault(json.dumps(partners[host], sort_keys=True), []).append(host)
    return {members[0]: members for members in groups.values()}


def report(results: Mapping[str, Sequence[Result]]) -> dict[str, Any]:
    alike: dict[tuple[Status, str, str], list[str]] = {}
    for host in hostlist.ordered(results):
        for each in results[host]:
            alike.setdefault((each["status"], each["check"], each["detail"]), []).append(host)
    rows = sorted(alike.items(), key=lambda row: (list(_LABELS).index(row[0][0]), _ORDER.index(row[0][1])))
    counts = Counter(each["status"] for own in results.values() for each in own)
    failed = {host for (status, _, _), hosts in rows if status == "failed" for host in hosts}

    merged: dict[tuple[Status, str, str], list[str]] = {}
    for (status, check, detail), hosts in rows:
        merged.setdefault((status, hostlist.fold(hosts), detail), []).append(check)
    totals = f"{counts['failed']} failed, {counts['not_run']} not run, {counts['passed']} passed"
    return {
        "summary": [
            f"Checks of {counted(len(results), 'node')}: {totals}",
            *(
                f"{_LABELS[status]} {', '.join(checks)} on {nodes} - {detail}"
                for (status, nodes, detail), checks in merged.items()
            ),
        ],
        "failures": {
            host: [each["check"] for each in results[host] if each["status"] == "failed"] for host in failed
        },
        "stats": {
            "verify_passed": counts["passed"] > 0 and not failed,
            "verify_counts": {status: counts[status] for status in _LABELS},
            "verify_failed_nodes": hostlist.ordered(failed),
            "verify_results": [
                {"check": check, "status": status, "detail": detail, "nodes": hosts}
                for (status, check, detail), hosts in rows
            ],
        },
    }
