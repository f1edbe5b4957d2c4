"""A node's way into a cluster. The steps that need the token are tasks of the role."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from ....module_utils._containers import containerd
from ....module_utils._kubernetes.joining import BOOTSTRAP_FILE, Seen
from ....module_utils._kubernetes.kubelet import KUBECONFIG
from ..._refusal import Refusal
from ..._state.difference import difference
from ..._state.items import Event, Folder, Guard, Service
from ..._state.node import Node
from ..._state.queries import merged
from ..._state.role import Role
from ..._state.state import State
from ..._state.workload import why_busy, why_no_restart
from . import kubelet, packages
from .kubelet import CONFIG, DROP_IN, LABELS
from .options import Options

_UNITS = {
    "containerd": [str(containerd.CONFIG)],
    "kubelet": [DROP_IN, CONFIG, kubelet.PROGRAM, str(BOOTSTRAP_FILE)],
}


def desired(node: Node, options: Options) -> Iterator[State]:
    # Asked only at first: where the node's policy lets packages start services, this run may start one.
    if not node.done and not _is_ours(node, options):
        foreign = "Its kubelet was set up by other means, and is left alone."
        yield State(notices=[f"{foreign} Set kubernetes_agent_enabled=false."])
        return
    cluster = {"server": options.server, "certificate": options.certificate, "hashes": options.hashes}
    yield State(event=Event("probe"), details={"cluster": cluster})
    if not (seen := _seen(node)):
        return
    if "admit" not in node.done:
        yield packages.installation(node, options, seen)
        yield State(event=Event("admit"))
    wanted = kubelet.texts(node, options, seen["containerd"])
    if "await" not in node.done:
        yield _settings(node, wanted, seen)
        yield _startup(node, options, seen)
    yield State(
        guards=[Guard(path, is_kept=node.facts["texts"][path] != text) for path, text in wanted.items()],
        services=[Service(name, state=None) for name in _UNITS],
        held=packages.HELD,
    )


ROLE = Role(
    "kubernetes_agent",
    "kubelet",
    Options,
    desired,
    observes=merged(
        packages.QUERY,
        {
            "texts": [DROP_IN, CONFIG, LABELS],
            "changed_at": [str(KUBECONFIG), kubelet.STATIC_PODS, kubelet.UPSTREAM_DNS],
            "units": _UNITS,
        },
    ),
    is_in_site=lambda variables: variables.is_in("kubernetes_node"),
)


def _seen(node: Node) -> Seen | None:
    result = node.done.get("admit") or node.done.get("probe")
    return cast(dict[str, Seen], result)["seen"] if result else None


def _is_ours(node: Node, options: Options) -> bool:
    schedulers = node.facts["workload"]["schedulers"]
    unit, has_kubeconfig = node.facts["texts"][DROP_IN], node.facts["changed_at"][str(KUBECONFIG)]
    if "slurm" in schedulers:
        raise Refusal(
            "Slurm runs on this node, and Kubernetes would give out the same GPUs. Retire it first."
        )
    if not unit and (has_kubeconfig or "kubernetes" in schedulers):
        return False
    names = re.findall(r"--hostname-override=(\S+)", unit or "")
    if has_kubeconfig and names and names != [options.name]:
        raise Refusal(
            f"It has joined as {names[0]}, and its certificate is not good for {options.name}. "
            f"Set kubernetes_agent_node_name to {names[0]}."
        )
    return True


def _settings(node: Node, wanted: dict[str, str], seen: Seen) -> State:
    state = State(files=[Folder(kubelet.STATIC_PODS)])
    state.notices = [] if seen["has_joined"] else _cautions(seen["containerd"])
    previous = {
        path: text
        for path in (CONFIG, DROP_IN)
        if seen["has_joined"] and (text := node.facts["texts"][path]) and text != wanted[path]
    }
    # A kubelet that starts with other settings may turn pods out, and it restarts by itself too.
    if previous and (hindrance := _why_not_mend(node) if seen["keeps_exiting"] else why_busy(node)):
        state.held_back.append(
            f"New settings for the kubelet are pending. They were not written because {hindrance}."
        )
        wanted, previous = {path: text for path, text in wanted.items() if path not in previous}, {}
    state.write(wanted)
    state.details["previous"] = {} if seen["keeps_exiting"] else previous  # to go back to
    return state


def _startup(node: Node, options: Options, seen: Seen) -> State:
    state, has_joined = State(event=Event("await")), seen["has_joined"]
    # A kubelet that has yet to join has no pods to lose, and cannot vouch for anything.
    workload = node.facts["workload"].copy()
    workload["schedulers"] = workload["schedulers"] if has_joined else []
    runs = has_joined and node.facts["units"]["kubelet"]["active"]
    hindrances = {
        "containerd": why_no_restart(replace(node, facts={**node.facts, "workload": workload})),
        "kubelet": why_busy(node) if runs else None,
    }
    for name, hindrance in hindrances.items():
        if not (node.facts["units"][name]["stale"] and hindrance):
            state.services.append(Service(name))
        elif has_joined:
            state.services.append(Service(name, state=None))
            state.held_back.append(f"A restart of {name} is pending. It was not done because {hindrance}.")
        else:
            raise Refusal(f"containerd needs a restart before the node joins, but {hindrance}.")
    is_started = any(
        each.state == "restarted" or (each.state and not node.facts["units"][each.name]["active"])
        for each in difference(node, state).units
    )
    if not node.check_mode or (has_joined and not is_started):
        state.details["awaited"] = {
            "name": options.name,
            "seconds": options.seconds,
            "was_started": is_started,
            "labels": kubelet.labels(node, options),
            "taints": kubelet.taints(node, options),
            "dns": kubelet.config(node, options, seen["containerd"])["clusterDNS"],
        }
    return state


def _why_not_mend(node: Node) -> str | None:
    """A kubelet that cannot run ends no pod, so no drain would finish. A cordon has to do."""
    state = node.facts.get("kubernetes_state")
    if state is None or state["is_cordoned"]:
        return None
    if state["error"]:
        return why_busy(node)
    return "it has pods and no cordon. Run drain with drain_wait=false, and run again"


def _cautions(cri: containerd.Cri) -> list[str]:
    """About a config.toml of the user's own. Said once, while the node has no pods."""
    found = []
    if not cri["uses_systemd"]:
        found.append(
            f"{containerd.CONFIG} lacks SystemdCgroup = true, so the kubelet uses cgroupfs too. "
            "Kubernetes advises systemd."
        )
    if cri["cni_folder"] != containerd.CNI_FOLDER:
        found.append(
            f"containerd looks for CNI plugins in {cri['cni_folder']}, and most networks put theirs in "
            f"{containerd.CNI_FOLDER}. Check bin_dir in {containerd.CONFIG}."
        )
    return found
