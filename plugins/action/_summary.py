"""What a run of `site` has changed and held back, and what is left to do. Contacts no node."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions import journal
from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._operations.site import report
from ..plugin_utils._registry import ROLES


class ActionModule(FleetAction):
    def note(self, role: str) -> dict[str, Any]:
        with journal.of(self._variables["inventory_hostname"]) as known:
            known.note_a_change(ROLES[role].title)
        return {}

    def site(self) -> dict[str, Any]:
        hosts, remaining = (
            self._variables["ansible_play_hosts_all"],
            set(self._variables["ansible_play_hosts"]),
        )
        journals = {host: journal.read(host) for host in hosts}
        for controller in self._variables["_site_conclusion"]["records"]:
            journals.setdefault(controller, journal.Journal()).note_a_change("the record of versions")
        lines = report.summary(
            changed={host: each.changed for host, each in journals.items()},
            held_back={host: each.held_back for host, each in journals.items()},
            failed=[host for host in hosts if host not in remaining],
            check_mode=self._task.check_mode,
        )
        return {"lines": lines}
