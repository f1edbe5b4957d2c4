"""What is cheap to ask of a node and changes when it breaks. While it stays the same, so does the verdict."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypedDict

from .._node.commands import run
from . import kernel_log, mounts
from .observation import FABRIC_MANAGER_UNIT

_QUERY = ("--query-gpu=pci.bus_id,ecc.errors.uncorrected.volatile.total", "--format=csv,noheader")
_SMI_TIMEOUT = 15
_TIMEOUT = 3


class Vitals(TypedDict):
    gpus: str | None  # nvidia-smi's answer. None: it gave none in time
    smi_status: int | None
    fabric_manager: str
    last_error: str  # in the kernel's log
    mounts: dict[str, str]


def take(ignore: Collection[str]) -> Vitals:
    smi = run("nvidia-smi", *_QUERY, timeout=_SMI_TIMEOUT)
    errors = list(kernel_log.from_dmesg(run("dmesg", timeout=_TIMEOUT).stdout))
    return {
        "gpus": None if smi.timed_out else smi.stdout,
        "smi_status": smi.status,
        "fabric_manager": run("systemctl", "is-active", FABRIC_MANAGER_UNIT, timeout=_TIMEOUT).stdout,
        "last_error": repr(errors[-1:]),
        "mounts": {} if "mounts" in ignore else mounts.observe(_TIMEOUT),
    }
