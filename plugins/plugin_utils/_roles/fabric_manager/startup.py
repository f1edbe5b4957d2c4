"""What it takes for the fabric's daemon to run without harm to a job, and whether the fabric is up."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Literal

from ....module_utils._gpu.smi import Gpu
from ....module_utils._node.facts import Query
from ..._refusal import Refusal
from ..._resolver import fabric, imex
from ..._state.items import Event, KernelModule, Service, Wait
from ..._state.node import Node
from ..._state.state import State
from ..._state.workload import why_busy
from . import infiniband
from .units import FABRIC_MANAGER, IMEX, LOGS

_DaemonState = Literal["started", "restarted"] | None

_IMEX_CHANNEL = "/dev/nvidia-caps-imex-channels/channel0"
QUERY: Query = {
    # Fabric manager is given no files to be stale against: its restart would kill the jobs on the node.
    "units": {FABRIC_MANAGER: [], IMEX: [imex.PEERS_FILE]},
    "kernel_modules": infiniband.MODULES,
    "texts": [imex.PEERS_FILE],
    "changed_at": [_IMEX_CHANNEL],
    "workload": True,
    "smi": True,
}
_WHERE_TO_LOOK = {
    "nvswitch": f"{LOGS[FABRIC_MANAGER]} gives the cause.",
    "nvlsm": f"{LOGS[FABRIC_MANAGER]} and /var/log/nvlsm.log give the cause.",
    "imex": "The rack's switches run its fabric, so nothing on this node can mend that. Tell its operator.",
    None: "This node sees no NVSwitch, so its host has to run fabric manager. Tell the host's operator.",
}


def desired(node: Node, kind: str, peers: list[str] | None, seconds: int) -> Iterator[State]:
    daemon = FABRIC_MANAGER if kind != "imex" else IMEX if peers or node.baking else None
    state = State()
    wanted: _DaemonState = "started"
    if daemon == FABRIC_MANAGER and not (node.baking or node.facts["units"][daemon]["active"]):
        yield _before_fabric_manager(node, kind)
    elif peers:
        wanted = _list_peers(state, node, peers)
    elif not daemon and peers is None and not node.facts["units"][IMEX]["active"]:
        state.notices.append(
            "IMEX does not run, so no job can use NVLink between nodes. Set fabric_manager_imex_peers to "
            "the addresses of all nodes in its NVLink domain, or to [] if something else starts IMEX."
        )
    if daemon:
        awaits_driver = not (node.driver_works or node.baking or node.check_mode)
        if awaits_driver:
            state.notices.append(f"{daemon} starts with the next boot, since the driver waits for one.")
        # Whether it runs is a matter of the node's health, and `heal` may not simply start it.
        state.services = [Service(daemon, None if awaits_driver else wanted, is_guarded=False)]
    state.wait = until_joined(node, daemon, seconds)
    yield state


def until_joined(node: Node, daemon: str | None, seconds: int) -> Wait | None:
    can_tell = node.driver_works and not (node.baking or node.check_mode)
    return Wait(partial(_fault, daemon=daemon), seconds) if can_tell else None


def _before_fabric_manager(node: Node, kind: str) -> State:
    # Jobs can outlive the daemon, and starting it again sets the switches up anew under them.
    # Before the fabric has been up no CUDA program runs, so whatever has the GPUs open only watches them.
    has_run = node.facts["units"][FABRIC_MANAGER]["has_run"] or any(
        map(_has_joined, node.facts["smi"]["gpus"])
    )
    was_up = has_run and node.driver_works
    if was_up and (hindrance := why_busy(node)):
        raise Refusal(f"{FABRIC_MANAGER} has stopped. Starting it could kill jobs, because {hindrance}.")
    return State(
        kernel_modules=list(map(KernelModule, infiniband.MODULES)) if kind == "nvlsm" else [],
        # NVIDIA asks for that between two runs of fabric manager.
        event=Event("reset", "reset the GPUs") if was_up else None,
    )


def _list_peers(state: State, node: Node, peers: list[str]) -> _DaemonState:
    """Returns what is to become of IMEX."""
    if node.driver_works and node.facts["changed_at"][_IMEX_CHANNEL] is None:
        state.notices.append(
            f"{_IMEX_CHANNEL} is missing, and jobs need an IMEX channel. "
            "Reboot with the module option NVreg_CreateImexChannel0=1, which nvidia_driver sets."
        )
    unit, differs = (
        node.facts["units"][IMEX],
        imex.listed_peers(node.facts["texts"][imex.PEERS_FILE]) != peers,
    )
    # It reads the list only at its start, and its end takes this node's memory from jobs on the others.
    if unit["active"] and (differs or unit["stale"]) and (hindrance := why_busy(node)):
        state.held_back.append(
            "IMEX keeps its old peers, and cannot work with nodes that have the new ones. "
            f"It was not restarted because {hindrance}."
        )
        return None
    if differs:
        state.write({imex.PEERS_FILE: "".join(f"{peer}\n" for peer in peers)}, is_guarded=False)
    return "restarted" if differs and unit["active"] else "started"


def _has_joined(gpu: Gpu) -> bool:
    return (gpu["fabric_state"], gpu["fabric_status"]) == ("Completed", "Success")


def _fault(node: Node, daemon: str | None) -> str | None:
    # The unit counts too: an A100 reports no fabric state, and an H100's outlives the daemon.
    if daemon and not node.facts["units"][daemon]["active"]:
        return f"{daemon} is not running. `journalctl -u {daemon}` and {LOGS[daemon]} give the cause."
    report = node.facts["smi"]
    if report["status"] != "ok":
        return f"The fabric cannot be checked: {report['error']}. `dmesg | grep NVRM` gives the cause."
    for gpu in report["gpus"]:
        if gpu["fabric_state"] and not _has_joined(gpu):
            harm = "it has no NVLink" if gpu["fabric_state"] == "Completed" else "CUDA fails with error 802"
            return (
                f"GPU {gpu['address']} has not joined the NVLink fabric (state {gpu['fabric_state']}, "
                f"status {gpu['fabric_status'] or 'unknown'}), so {harm}. "
                + _WHERE_TO_LOOK[fabric.kind_of(node.facts["pci"])]
            )
    return None
