"""The driver is installed, then started, and then the GPUs get their settings."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._node.facts import Query
from ..._state.node import Node
from ..._state.queries import merged
from ..._state.role import Role
from ..._state.state import State
from . import driver_packages, driver_start, gpu_settings
from .options import Options


def desired(node: Node, options: Options) -> Iterator[State]:
    if not node.gpus:
        driver_packages.compare_with_inventory(node, options.declared_gpus)
        return
    yield driver_packages.installation(node, options)
    yield from driver_start.startup(node, options)
    yield from gpu_settings.desired(node, options, awaits_driver=driver_start.is_waiting(node, options))


def _observes(options: Options) -> Query:
    has_mig = options.mig is not None
    own: Query = {"mig": has_mig, "mig_profiles": has_mig, "slurm_clients": options.serves_others}
    return merged(driver_packages.QUERY, driver_start.QUERY, gpu_settings.QUERY, own)


ROLE = Role("nvidia_driver", "driver", Options, desired, _observes)
