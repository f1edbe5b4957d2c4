"""What a node's own checks have left on it."""

from __future__ import annotations

from ....module_utils._health.findings import Finding, finding
from ....module_utils._health.watch import SETTINGS, STATUS
from ....module_utils._node import documents
from ....module_utils._node.commands import NodeError
from ..._state.node import Node


def own_findings(node: Node) -> list[Finding]:
    """What only the node's last check of itself can tell the audit."""
    try:
        status = documents.loads(node.facts["texts"][str(STATUS)], str(STATUS), "faults", "standing")
    except NodeError:
        return []
    if status is None:
        return []
    still_hangs = node.facts["health"]["checks"].get("nvidia_smi") == "unknown"
    found: list[Finding] = [
        each for each in status["faults"] if each["check"] == "nvidia_smi" and still_hangs
    ]
    if status["standing"] == "withheld":
        message = "It is unhealthy and takes jobs, since node_health_max_drained is reached."
        found.append(finding("drain_cap", "critical", message, "investigate"))
    return found


def most_gpus_seen(node: Node) -> int:
    try:
        earlier = documents.loads(node.facts["texts"][str(SETTINGS)], str(SETTINGS), "expected_gpus")
    except NodeError:
        earlier = None
    return earlier["expected_gpus"] if earlier and isinstance(earlier["expected_gpus"], int) else 0
