"""Whether a node that `heal` has drained may go back to work."""

from __future__ import annotations

from ....module_utils._health.findings import faults
from ..._refusal import Refusal
from ..._state.node import Node
from ..step import Plan, observing


@observing()
def check_well(node: Node) -> Plan:
    """It also observes `health`."""
    if found := faults(node.facts["health"]):
        raise Refusal(f"It stays drained: {found[0]['message']}")
    return Plan()
