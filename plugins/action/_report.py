"""The steps of the playbook report."""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._node.text import counted, printable_line
from ..module_utils._slurm import hostlist
from ..plugin_utils import _run_folder
from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._cluster import identity
from ..plugin_utils._cluster.agreement import name_of
from ..plugin_utils._operations.reconcile import declared, outcomes
from ..plugin_utils._operations.report import period, prices, publishing, summary, support
from ..plugin_utils._operations.report.account import Account
from ..plugin_utils._operations.report.document import Report
from ..plugin_utils._refusal import Refusal

_PLACE = {
    "Provider": "fleet_provider",
    "Account": "fleet_account",
    "Region": "fleet_region",
    "Zone": "fleet_zone",
}


class ActionModule(FleetAction):
    """`step` is `begin`, `fetch` on each controller, `examine` on the node for support, and `write`."""

    _requires_connection = True

    def begin(self) -> dict[str, Any]:
        asked = period.read(self._setting("report_from"), self._setting("report_to"), int(time.time()))
        self._prices()
        in_run = set(self._variables["ansible_play_hosts_all"])
        if not (clusters := declared.clusters(self._inventory, in_run, self._display.warning)):
            raise Refusal("No host of this run is in a Slurm cluster that the collection manages.")
        for controller, members in clusters.items():
            if controller not in members or not members[controller]["is_served"]:
                raise Refusal(
                    f"{controller} has its cluster's history, and is stopped, gone or without an address. "
                    "Start it, or leave its cluster out with --limit."
                )
            _run_folder.keep(_run_folder.path_of("members", controller), json.dumps(members).encode())
        wanted = str(self._setting("report_node", ""))
        online = (
            name
            for members in clusters.values()
            for name, each in members.items()
            if wanted and wanted in (name, each["machine"]) and each["is_served"]
        )
        return {"period": list(asked), "controllers": list(clusters), "to_examine": list(online)[:1]}

    def fetch(self, controller: str) -> dict[str, Any]:
        """The files go to the run's folder, since a task's result is too slow for them."""
        folder = _run_folder.path_of("history", controller)
        folder.mkdir(exist_ok=True)
        arguments = {"members": _run_folder.path_of("members", controller).read_text()}
        machine, problems = self._examined.get("fleet_id") or "", []
        while arguments:
            answer = self._module("_history", period=self._begun["period"], machine=machine, **arguments)
            if answer.get("failed"):
                raise Refusal(f"{controller}: {outcomes.error_of(answer)}")
            for name, content in answer["files"].items():
                (folder / Path(name).name).write_bytes(base64.b64decode(content))
            problems += [f"{controller}: {each}" for each in answer["problems"]]
            arguments = {"after": answer["last"]} if answer["last"] else {}
        return {"problems": problems, "identity": answer["identity"]}

    def examine(self) -> dict[str, Any]:
        """A node that is dead, or whose address another machine has, still gets its archive."""
        remembered = next((each["identity"] for each in self._fetched if each["identity"]), None)
        try:
            shown = identity.Answer.of(self._output_of(identity.PROBE))
            identity.check(self._begun["to_examine"][0], self._examined, shown, remembered)
            answer = self._module("_evidence")
        except AnsibleError as error:
            answer = {"failed": True, "msg": str(error)}
        except Refusal as refusal:
            self._display.warning(str(refusal))
            answer = {"files": _without_logs("another machine answers at its address.")}
        files = answer.get("files") or _without_logs(
            f"it gave no answer: {printable_line(outcomes.error_of(answer), 200)}"
        )
        _run_folder.keep(_run_folder.path_of("evidence"), json.dumps(files).encode())
        return {}

    def write(self) -> dict[str, Any]:
        controllers = self._begun["controllers"]
        histories = {name_of(self._hosts[each]): _run_folder.path_of("history", each) for each in controllers}
        if len(histories) < len(controllers):
            histories = {each: _run_folder.path_of("history", each) for each in controllers}
        account = Account(histories, period.Period(*self._begun["period"]), self._prices())
        case = (
            support.find(str(wanted), account.ledgers) if (wanted := self._setting("report_node")) else None
        )
        folder = Path(str(self._setting("report_dir", "gpufleet-report"))).expanduser().absolute()
        with publishing.drafts(folder) as drafts:
            report = publishing.write(account, drafts, self._notices())
            lines = summary.lines(report, folder)
            if case:
                lines.append(f"The archive for support is {folder / self._archive(case, report, drafts)}.")
        for notice in report["notices"]:
            self._display.warning(notice)
        return {
            "lines": lines,
            "statistics": {"report_gpu_hours": report["gpu_hours"], "report_cost": report["cost"]},
        }

    def _archive(self, case: support.Case, report: Report, folder: Path) -> str:
        own = self._examined
        if own and own.get("fleet_id") in (case.id, None, ""):
            evidence = json.loads(_run_folder.path_of("evidence").read_bytes())
        else:
            own, evidence = {}, _without_logs("it is stopped or gone.")
        place = {title: str(own.get(name) or "") for title, name in _PLACE.items()}
        return support.write(case, report, place, evidence, folder)

    def _notices(self) -> list[str]:
        found = [line for each in self._fetched for line in each["problems"]]
        in_slurm = self._inventory.members(
            "slurm_controller", "slurm_compute", "slurm_login", "fleet_offline"
        )
        if others := self._inventory.members("gpu") - in_slurm:
            names = printable_line(hostlist.fold(others), 200)
            found.append(
                f"Not in Slurm, and so left out: {counted(len(others), 'machine')} with GPUs, {names}."
            )
        return found

    def _prices(self) -> prices.Prices:
        return prices.read(*(self._setting(f"report_{name}") for name in ("prices", "infracost", "currency")))

    @property
    def _begun(self) -> dict[str, Any]:
        begun: dict[str, Any] = self._variables["_report_begin"]
        return begun

    @property
    def _fetched(self) -> list[dict[str, Any]]:
        return list(self._variables["_report_fetched"]["results"])

    @property
    def _examined(self) -> Mapping[str, Any]:
        """The variables of the node for support, if one is running."""
        return next((self._hosts[name] for name in self._begun["to_examine"]), {})


def _without_logs(reason: str) -> dict[str, str]:
    return {"missing.txt": f"the node's own logs, since {reason}"}
