"""lab-fault, with which a test breaks a node from outside."""

import argparse
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from . import faults, kernel
from .hardware import this_machine

_OF_LINKS = ("nvlink-down", "nvlink-slow")
_OF_A_GPU = (
    "xid",
    "lost",
    *_OF_LINKS,
    "pcie-narrow",
    "ecc",
    "remap-pending",
    "remap-failure",
    "thermal",
    "vbios",
)
_OF_THE_NODE = ("sxid", "hang", "slow", "topology", "rdma-down", "clear")

_XID_TEXTS = {
    79: "GPU has fallen off the bus.",
    149: "NETIR_LINK_EVT Fatal XC0 i0 Link 00",
    154: "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)",
}
_NON_FATAL_SXIDS = (12028, 22013)


def main() -> None:
    options, machine = _options(), this_machine()
    if os.geteuid():
        sys.exit("lab-fault: only root can break a node")
    if lack := _lack(options.kind):
        sys.exit(f"lab-fault: this machine has no {lack}")
    match options.kind:
        case "clear":
            faults.clear()
        case "xid":
            _xid(options.gpu, options.code, options.text)
        case "sxid":
            word = "Non-fatal" if options.code in _NON_FATAL_SXIDS else "Fatal"
            start = f"nvidia-nvswitch0: SXid (PCI:{machine.switch_addresses[0]}): {options.code}"
            faults.log(f"{start}, {word}, {options.text or 'Link 30 error'}")
            faults.log(f"{start}, Data {{0x00000000, 0x00000000}}")
        case "lost":
            faults.add("lost", options.gpu)
            if not options.silently:
                _xid(options.gpu, 79, None)
            _abort_tasks_on(options.gpu)
        case "slow":
            faults.add("slow", value=str(options.seconds))
        case kind:
            faults.add(kind, getattr(options, "gpu", None), getattr(options, "version", ""))
    kernel.show_faults()


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="lab-fault")
    kinds = parser.add_subparsers(dest="kind", required=True)
    for kind in (*_OF_A_GPU, *_OF_THE_NODE):
        own = kinds.add_parser(kind)
        if kind in _OF_A_GPU:
            own.add_argument("gpu", type=int, choices=range(this_machine().gpus))
        if kind in ("xid", "sxid"):
            own.add_argument("code", type=int)
            own.add_argument("text", nargs="?")
        if kind == "lost":
            own.add_argument("--silently", action="store_true")
        if kind == "slow":
            own.add_argument("seconds", type=int)
        if kind == "vbios":
            own.add_argument("version")
    return parser.parse_args()


def _lack(kind: str) -> str | None:
    """A fault that could not show would let a test pass for nothing."""
    machine = this_machine()
    if kind in (*_OF_LINKS, "topology") and not machine.nvlinks:
        return "NVLink"
    if kind == "sxid" and not machine.nvswitches:
        return "NVSwitch on its bus"
    if kind.startswith("remap") and not machine.has_gsp:
        return "row remapping"
    return "PCIe link to narrow" if kind == "pcie-narrow" and machine.pcie_lanes == 1 else None


def _abort_tasks_on(gpu: int) -> None:
    """What their next CUDA call would do to the job steps that have the GPU."""
    has_it = re.compile(rf"(^|\0)SLURM_STEP_GPUS=(\d+,)*{gpu}[,\0]".encode())
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if has_it.search(environment.read_bytes()):
                os.kill(int(environment.parent.name), signal.SIGABRT)


def _xid(gpu: int, code: int, text: str | None) -> None:
    address = this_machine().gpu_addresses[gpu].removesuffix(".0")
    text = text or _XID_TEXTS.get(code, "pid=4242, name=python3, Ch 00000008")
    faults.log(f"NVRM: Xid (PCI:{address}): {code}, {text}")
