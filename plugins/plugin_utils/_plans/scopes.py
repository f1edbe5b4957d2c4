"""What each role is in charge of on a node. A file stands here only if every run of the role enforces it."""

from __future__ import annotations

from ...module_utils._gpu import settings as gpu_settings
from ...module_utils._node import apt
from ...module_utils._node.baseline import Scope
from ...module_utils._slurm.node import OPTIONS_FILE
from .._resolver import parts
from . import (
    container_toolkit,
    cuda,
    driver_start,
    fabric_infiniband,
    fabric_units,
    gpu_settings_unit,
    module_options,
    node_health,
    slurm,
    slurm_host,
)

SCOPES: dict[str, Scope] = {
    "nvidia_driver": {
        "files": [
            driver_start.BLACKLIST,
            driver_start.PERSISTENCED_DROP_IN,
            module_options.FILE,
            apt.PIN_FILE,
        ],
        "watched": {},
        "units": [driver_start.PERSISTENCED],
        "held": parts.DRIVER,
    },
    # Apart, since an upgrade runs the role without them.
    "nvidia_driver (settings)": {
        "files": [gpu_settings_unit.UNIT_FILE, str(gpu_settings.PATH)],
        "watched": {},
        "units": [],
        "held": None,
    },
    "cuda": {"files": [cuda.PROFILE], "watched": {}, "units": [], "held": parts.CUDA},
    "container_toolkit": {
        "files": [container_toolkit.DROP_IN],
        "watched": {},
        "units": [container_toolkit.REFRESH_TRIGGER],
        "held": parts.CONTAINER_TOOLKIT,
    },
    # Whether fabric manager runs is a matter of the node's health, and starting it is not always safe.
    "fabric_manager": {
        "files": [*fabric_units.FILES[fabric_units.FABRIC_MANAGER], fabric_infiniband.MODULES_FILE],
        "watched": {"/usr/share/nvidia/nvswitch/fabricmanager.cfg": "nvidia-fabric*manager*"},
        "units": [],
        "held": parts.FABRIC,
    },
    "slurm": {
        "files": [OPTIONS_FILE, slurm.DROP_IN, *slurm_host.RUNNERS, slurm_host.LIMITS],
        "watched": {},
        "units": list(slurm.UNITS),
        "held": None,
    },
    "node_health": {
        "files": node_health.FILES,
        "watched": {},
        "units": [node_health.TIMER, node_health.XID_WATCH],
        "held": None,
    },
}
