"""The steps of the playbook reconcile that need no controller."""

from __future__ import annotations

import time
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._node import documents
from ..module_utils._node.text import in_utc
from ..plugin_utils._actions import alerting
from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._operations.audit.publishing import THRESHOLDS
from ..plugin_utils._operations.reconcile import agenda, declared, outcomes, settings
from ..plugin_utils._refusal import Refusal
from ..plugin_utils._state.variables import one_of

_PROBE = """
[ -e /run/cloud-init/status.json ] && [ ! -e /run/cloud-init/result.json ] || echo gpufleet booted
systemctl is-active --quiet slurmd && echo gpufleet slurmd
"""


class ActionModule(FleetAction):
    """`step` is `begin` or `report` for the run, and `probe` or `tell` for a member."""

    _requires_connection = True

    def begin(self) -> dict[str, Any]:
        settings.read(self._setting)
        alerting.destinations(self._setting, "reconcile")
        one_of(self._setting("audit_alert_on", "critical"), THRESHOLDS, "audit_alert_on")
        in_run = set(self._variables["ansible_play_hosts_all"])
        if not (clusters := declared.clusters(self._inventory, in_run, self._display.warning)):
            raise Refusal("No host of this run is in a Slurm cluster that the collection manages.")
        agenda.write(agenda.Agenda(clusters, lead=self._variables["inventory_hostname"]))
        return {"controllers": list(clusters)}

    def report(self) -> dict[str, Any]:
        known, path = agenda.read(), alerting.folder(self._setting) / "reconcile.json"
        result = {"alerts": known.alerts, "replace": known.replace}
        try:
            if not self._task.check_mode:
                documents.save(path, {"time": in_utc(time.time()), **result})
        except OSError as error:  # Machines still join.
            self._display.warning(f"{path} cannot be written: {error.strerror}. Set audit_dir.")
        return {"statistics": {f"reconcile_{name}": each for name, each in result.items()}}

    def probe(self) -> dict[str, Any]:
        try:
            said = self._shell(_PROBE)["stdout"]
        except AnsibleError as error:
            return {"msg": str(error)}
        if "gpufleet booted" not in said:
            return {"msg": "cloud-init has not ended."}
        return {"has_booted": True, "runs_slurmd": "gpufleet slurmd" in said}

    def tell(self) -> dict[str, Any]:
        """Its failure is for the controller to keep, and fails no run."""
        name, known = self._variables["inventory_hostname"], agenda.read()
        told = next(each for own, each in known.announcements.items() if name in known.clusters[own])
        try:
            self._check_identity()
            result = self._module("_reconcile_peer", roster=told["roster"])
            if name in told["keepers"] and not result.get("failed"):
                keeper = self._module("_slurm_keeper", public_key=told["backup_key"])
                result = {**keeper, "changed": result["changed"] or keeper.get("changed", False)}
        except (AnsibleError, Refusal) as error:
            result = {"failed": True, "msg": str(error)}
        return {
            "changed": result.get("changed", False),
            "error": outcomes.error_of(result),
            "host_key": result.get("host_key"),
        }
