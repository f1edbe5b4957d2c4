"""Work out, once a run, what each Prometheus is to scrape."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._cluster import agreement
from ..plugin_utils._roles.monitoring import targets
from ..plugin_utils._roles.monitoring.targets import FOLDER, HOST
from ..plugin_utils._state import variables


class ActionModule(FleetAction):
    def targets(self, *, default_folder: str) -> dict[str, Any]:
        # What the inventory sets for this host is no setting of the others.
        own = self._hosts[self._variables["inventory_hostname"]]
        common = {
            key: default if key in own else self._setting(key, default)
            for key, default in ((HOST, None), (FOLDER, default_folder))
        }
        groups = list(map(str, variables.listed(self._setting("monitoring_groups"))))
        in_run = set(self._variables["ansible_play_hosts_all"])
        scraping = targets.of(self._inventory, groups, in_run, common)
        if scraping.unlisted and self._setting(HOST):
            self._display.warning(
                f"Prometheus gets no targets for {agreement.some(scraping.unlisted)}. "
                f"Put them in one of the groups {', '.join(groups)}, or set monitoring_groups."
            )
        # Nothing gives away a slice of a static inventory, so no job of AWX is taken for the whole.
        is_awx = any(name in self._variables for name in ("awx_job_id", "tower_job_id"))
        prune = self._switch("monitoring_prune", default=not is_awx) and not scraping.is_slice
        return {
            "servers": [
                {"host": each.host, "folder": each.folder, "number": number}
                for number, each in enumerate(scraping.servers)
            ],
            # Apart, since Ansible prints a loop's item.
            "targets": [each.targets for each in scraping.servers],
            "known": [] if prune else scraping.known,
            "prune": prune,
        }
