"""The fabric's systemd units, and what the role adds to them."""

from __future__ import annotations

from ....module_utils._gpu.catalog import MODELS, MULTI_NODE_MODELS
from ..._resolver.imex import PEERS_FILE
from ..._state.items import File
from ..._state.templates import render

FABRIC_MANAGER, IMEX = "nvidia-fabricmanager", "nvidia-imex"
LOGS = {FABRIC_MANAGER: "/var/log/fabricmanager.log", IMEX: "/var/log/nvidia-imex.log"}

_HAS_SWITCHES = "/usr/local/lib/gpufleet/has-nvswitches.sh"  # the same test as that of `pci.scan`


def of_fabric_manager() -> list[File]:
    return [
        File(_HAS_SWITCHES, render("fabric_manager/has-nvswitches.sh")),
        _drop_in(FABRIC_MANAGER, render("fabric_manager/fabric-manager.conf", has_switches=_HAS_SWITCHES)),
    ]


def of_imex() -> list[File]:
    pci_ids = [each for name in MULTI_NODE_MODELS for each in MODELS[name].pci_ids]
    return [_drop_in(IMEX, render("fabric_manager/imex.conf", peers_file=PEERS_FILE, pci_ids=pci_ids))]


def _drop_in(unit: str, text: str) -> File:
    return File(f"/etc/systemd/system/{unit}.service.d/gpufleet.conf", text)
