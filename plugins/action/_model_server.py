"""Let the model servers of a run restart one at a time, and none after one has failed."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils import _run_folder
from ..plugin_utils._actions.templating import variables_of
from ..plugin_utils._roles.model_server.options import environment_text


class ActionModule(ActionBase):
    """It reads the key, the token and the environment itself, since no task's result may hold them."""

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        host, arguments = self._variables["inventory_hostname"], dict(self._task.args)
        if "unit" in arguments:
            arguments["environment"] = environment_text(variables_of(self._templar, self._variables))
        ledger = _run_folder.path_of("the model server that failed")
        if arguments["state"] == "restarted":
            return self._restart(host, arguments, ledger)
        result = self._apply(arguments)
        if result.get("is_outage"):
            ledger.write_text(host)
        if notice := result.pop("notice", None):
            self._display.warning(f"{host}: {notice}")
        return result

    def _restart(self, host: str, arguments: dict[str, Any], ledger: Path) -> dict[str, Any]:
        with _run_folder.in_turn("model server"):
            if ledger.exists():
                return {
                    "failed": True,
                    "msg": f"The model server is left as it was, since that of {ledger.read_text()} failed "
                    "to start. Put that right and run again, or leave that node out with --limit.",
                }
            # Written first: a lost connection never comes back here.
            ledger.write_text(host)
            result = self._apply(arguments)
            if not (result.get("failed") or result.get("unreachable")) and ledger.read_text() == host:
                ledger.unlink()
            return result

    def _apply(self, arguments: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(
            module_name="gpufleet.cluster._model_server", module_args=arguments, task_vars=self._variables
        )
        return result
