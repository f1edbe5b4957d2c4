"""When a node may be disturbed."""

from __future__ import annotations

from ...module_utils._kubernetes.kubelet import NOT_RUNNING
from .node import Node


def why_busy(node: Node) -> str | None:
    """Why a reboot or a runtime's restart could kill work, with the remedy. Being idle is not enough."""
    workload, state = node.facts["workload"], node.facts["slurm_state"]
    if "kubernetes" in workload["schedulers"] and (hindrance := _why_kubernetes_has_it(node)):
        return hindrance
    if "slurm" in workload["schedulers"]:
        flags = set(state["flags"] if state else ())
        if "DRAIN" not in flags or not flags & {"IDLE", "DOWN"} or "COMPLETING" in flags:
            return "Slurm does not show it drained and empty. Drain it, let its jobs end and run again"
    if workload["gpu_processes"] is None:
        return "its GPU processes cannot be seen. Run as root"
    if workload["gpu_processes"]:
        return (
            f"its GPUs are used by {', '.join(workload['gpu_processes'][:3])}. Run again when they are free"
        )
    return None


def why_no_restart(node: Node) -> str | None:
    """Of a container runtime."""
    running = node.facts["workload"]["containers"]
    return why_busy(node) or ("containers are running. Stop them and run again" if running else None)


def why_others_need_it(node: Node) -> str | None:
    """A drain does not cover the jobs on other machines that this one's reboot would end."""
    clients = node.facts["slurm_clients"]
    if clients["interactive"]:
        return f"that would end the job of {', '.join(clients['interactive'][:3])}"
    if clients["need_this_controller"]:
        return (
            "a job that starts a step fails while no controller answers. "
            "Drain the compute nodes first, or add a backup controller"
        )
    return None


def _why_kubernetes_has_it(node: Node) -> str | None:
    state = node.facts.get("kubernetes_state")
    if state is None or state["error"]:
        cause = state["error"] if state else ""
        return (
            f"Kubernetes cannot vouch that it is empty. {cause} Or drain it, stop kubelet, "
            "remove the pods that are left (`crictl rmp --all --force`) and run again"
        )
    # An evicted pod ends only by its kubelet's hand.
    remedy = "Start kubelet, drain it" if state["why_not_ready"] == NOT_RUNNING else "Drain it"
    if not state["is_cordoned"]:
        return f"Kubernetes can start pods on it. {remedy} and run again"
    if state["pods"]:
        return f"Kubernetes still has {', '.join(state['pods'][:3])} on it. {remedy} and run again"
    return None
