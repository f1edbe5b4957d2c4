"""Wait until a node can run modules, and check that it is the declared machine."""

from __future__ import annotations

from ..plugin_utils._actions.node import NodeAction


class ActionModule(NodeAction):
    def _act(self, may_install: bool = False) -> None:
        self._prepare(may_install=may_install, again=True)
