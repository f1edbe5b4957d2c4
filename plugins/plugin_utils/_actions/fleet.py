"""The base of the actions that reason about many hosts."""

from __future__ import annotations

import shlex
from typing import Any

from ansible.plugins.action import ActionBase

from ...module_utils._node.commands import NodeError
from .._cluster import identity
from .._cluster.inventory import Inventory
from .._refusal import Refusal
from .._state import variables
from .templating import render


class FleetAction(ActionBase):
    """The task's `step` names a method, which gets the other arguments."""

    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        self._hosts, self._groups = self._variables["hostvars"], self._variables["groups"]
        self._inventory = Inventory(self._hosts, self._groups)
        arguments = dict(self._task.args)
        try:
            return {"changed": False, **getattr(self, arguments.pop("step"))(**arguments)}
        except (Refusal, NodeError) as refusal:
            return {"failed": True, "msg": str(refusal)}

    def _setting(self, name: str, default: object = None) -> Any:
        """A playbook's variable. Read here, it is no argument of the task, and so reaches no log."""
        value = render(self._templar, self._variables.get(name), name)
        return default if value in (None, "") else value

    def _switch(self, name: str, *, default: bool = False) -> bool:
        return variables.switch(self._setting(name, default), name)

    def _shell(self, script: str) -> str:
        """What it prints on the task's host, which needs no Python for this."""
        execute: Any = self._low_level_execute_command
        outcome = execute(f"/bin/sh -c {shlex.quote(script)}")
        return "\n".join((outcome["stdout"] or outcome["stderr"]).splitlines())

    def _check_identity(self) -> None:
        answer = identity.Answer.of(self._shell(identity.PROBE))
        identity.check_own(self._variables, self._templar.template, answer)
