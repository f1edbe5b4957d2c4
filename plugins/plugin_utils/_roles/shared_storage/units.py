"""The systemd units of the role shared_storage."""

from __future__ import annotations

import shlex

from ....module_utils._storage.mounts import SECONDS, UNIT_FOLDER, Mount
from ....module_utils._storage.names import unit_name
from ....module_utils._storage.scratch import NOISE_IS_BLANK
from ..._state.items import Program
from ..._state.templates import render
from .options import SCRATCH

PROGRAM = Program("/usr/local/lib/gpufleet/scratch.pyz", "_storage.scratch")
SERVICE = "gpufleet-scratch.service"
SERVICE_FILE = f"{UNIT_FOLDER}/{SERVICE}"

# An order and no requirement, so that a mount that fails or stops takes no job with it.
_BEFORE = "Before=slurmd.service slurmctld.service kubelet.service docker.service"


def is_scratch(mount: Mount) -> bool:
    return mount["source"] == SCRATCH["source"]


def of(path: str, mount: Mount) -> dict[str, str]:
    """Text by name, in the order of starting: systemd sets no automount on what is mounted."""
    values = {"before": _BEFORE, "path": path, "seconds": SECONDS, **mount}
    if is_scratch(mount):
        return {unit_name(path): render("shared_storage/scratch.mount", service=SERVICE, **values)}
    return {
        unit_name(path, "automount"): render("shared_storage/remote.automount", **values),
        unit_name(path): render("shared_storage/remote.mount", **values),
    }


def service(python: str, *, noise_is_blank: bool) -> str:
    command = shlex.join([python, "-I", PROGRAM.path, *([NOISE_IS_BLANK] if noise_is_blank else [])])
    return render("shared_storage/scratch.service", command=command)
