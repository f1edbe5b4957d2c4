"""The options that the kernel module is loaded with."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._node.files import HEADER
from ..._resolver import fabric
from ..._resolver.versions import branch_of
from ..._state.items import File
from ..._state.node import Node

FILE = "/etc/modprobe.d/gpufleet-nvidia.conf"
# Written before the options change under a loaded module. A reboot clears it.
CHANGED_SINCE_LOAD = "/run/gpufleet-module-options-changed"

_MODULES = ("nvidia", "nvidia-current", "nvidia-current-open")  # Debian's own packages rename it.


def files(node: Node, driver_version: str, given: Mapping[str, str | None]) -> list[File]:
    options = {**_needed(node, driver_version), **given}
    line = " ".join(f"{name}={value}" for name, value in sorted(options.items()) if value is not None)
    text = f"{HEADER}\n" + "".join(f"options {module} {line}\n" for module in _MODULES if line)
    present = node.facts["texts"][FILE]
    if not (present or line):
        return []
    needs_reboot = text != present and node.facts["driver"]["loaded_version"]
    return [
        *([File(CHANGED_SINCE_LOAD, f"{HEADER}\n", is_guarded=False)] if needs_reboot else []),
        File(FILE, text),
    ]


def _needed(node: Node, driver_version: str) -> dict[str, str | None]:
    if fabric.kind_of(node.facts["pci"]) != "imex":
        return {}
    memory_mode = "driver" if branch_of(driver_version) >= 580 else None
    return {"NVreg_CreateImexChannel0": "1", "NVreg_CoherentGPUMemoryMode": memory_mode}
