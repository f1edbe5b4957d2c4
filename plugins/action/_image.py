"""Find the locked versions that an image is to have. Contacts no node."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._actions.fleet import FleetAction
from ..plugin_utils._cluster import agreement
from ..plugin_utils._operations.image import builder


class ActionModule(FleetAction):
    def lock(self) -> dict[str, Any]:
        """The variables by which the roles obey the lock file."""
        lock = self._setting("fleet_lock")
        if "fleet_lock" not in self._variables:
            sources = map(Path, self._variables["ansible_inventory_sources"])
            if path := builder.lock_file([*sources, Path.cwd()]):
                lock = (self._loader.load_from_file(str(path)) or {}).get("fleet_lock", {})
            else:
                self._display.warning(
                    "No lock file was found, so the image may not have a cluster's versions. "
                    "Give one with -e @group_vars/gpu/gpufleet_lock.yml."
                )
        name = builder.locked_cluster(lock, {key: self._setting(key) for key in agreement.NAMING_VARIABLES})
        return {"lock": lock, "cluster": name}
