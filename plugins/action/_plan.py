"""Observe a node, then let a pure function decide what a playbook's tasks are to do. Changes nothing."""

from __future__ import annotations

from dataclasses import asdict

from ..module_utils._node.facts import Query
from ..plugin_utils._actions.node import NodeAction
from ..plugin_utils._registry import STEPS
from ..plugin_utils._state.queries import merged


class ActionModule(NodeAction):
    def _act(self, step: str, observe: Query | None = None, **arguments: object) -> None:
        """`step` names the function, as in `upgrade.begin`. `observe` adds to its query."""
        chosen = STEPS[step]
        query = merged(chosen.query, observe or {})
        if chosen.query_of:
            query, arguments["variables"] = merged(query, chosen.query_of(self._variables)), self._variables
        plan = chosen.decide(self._node(self._gather(query)), **arguments)
        self._warn(plan.notices)
        self._result |= asdict(plan)
