"""The audit: joining and rendering a large fleet, and its calls to real nodes in the lab."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import Any

from ansible_collections.gpufleet.cluster.plugins.module_utils._health.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.inventory import Inventory
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.audit import (
    joining,
    publishing,
    summary,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.audit.collecting import Collection

from ..lab import lifecycle
from ..lab.nodes import node_for, read_inventory
from .commands import ansible, calls
from .target import Target

NODES = 10_000
SECONDS = 10
CALLS = 3


def joining_and_rendering(scratch: Path) -> Iterator[Target]:
    small, large = (
        min(repeat(partial(_audit, _inventory(count), scratch), number=1, repeat=3))
        for count in (NODES // 10, NODES)
    )
    findings = len(json.loads((scratch / "audit.json").read_text())["findings"])
    print(f"Joining and rendering: {NODES // 10:,} nodes in {small:.2f} s, {NODES:,} in {large:.2f} s")
    print(f"with {findings:,} findings")
    yield Target(f"audit of {NODES:,} nodes / {SECONDS} s", large / SECONDS, 1)
    yield Target(f"audit of {NODES:,} nodes / of {NODES // 10:,}", large / small, 15)


def remote_calls(scratch: Path) -> Iterator[Target]:
    """Counted against `ping`, which is one call once it knows the node's Python."""
    inventory = "terraform_state.yml"
    lifecycle.up([node_for(*host) for host in read_inventory([inventory]).items()])
    try:
        ansible("ansible-playbook", "-i", inventory, "site.yml")
        python = "--extra-vars=ansible_python_interpreter=/usr/bin/python3"
        ping = _most_calls(
            ansible("ansible", "-i", inventory, "all", "-vvv", "--become", "-m", "ping", python)
        )
        folder = f"--extra-vars=audit_dir={scratch}"
        audit = _most_calls(
            ansible("ansible-playbook", "-i", inventory, "-vvv", folder, "playbooks/audit.yml")
        )
    finally:
        lifecycle.down()
    print(f"Most SSH calls to a node: audit {audit}, ping {ping}")
    yield Target("audit's calls a node / those of ping", audit / ping, CALLS)


def _most_calls(output: str) -> int:
    return max(calls(output).values())


def _audit(inventory: Inventory, folder: Path) -> None:
    report = joining.join(
        Collection(inventory, inventory.groups["all"], {}, print).fleet(), datetime.now(UTC)
    )
    publishing.write(report, folder)
    summary.lines(report)


def _inventory(count: int) -> Inventory:
    """One cluster, in which every tenth node is sick and drained, and every 25th has another kernel."""
    names = [f"gpu-{index}" for index in range(count)]
    hosts = {name: _host(index, ["gpu", "slurm_compute"]) for index, name in enumerate(names)}
    in_slurm = {
        name: {"flags": ["IDLE"] if index % 10 else ["IDLE", "DRAIN"], "reason": None, "gpus": 8}
        for index, name in enumerate(names)
    }
    hosts["head"] = _host(1, ["slurm_controller"])
    hosts["head"]["_audit_visit"]["slurm"] = {
        "error": None,
        "nodes": in_slurm,
        "retired": [],
        "edited": [],
        "stale_copies": {},
    }
    hosts["head"]["fleet_roster"] = [{"name": name} for name in hosts]
    return Inventory(hosts, {"all": list(hosts), "slurm_controller": ["head"], "slurm_compute": names})


def _host(index: int, groups: list[str]) -> dict[str, Any]:
    gpus = [f"0000:{bus}0:00.0" for bus in range(8)]
    xid = finding("xid", "critical", f"Xid 79 on GPU {gpus[3]}, pid {index}.", "reboot", gpu=gpus[3])
    traits = {"driver": "580.196.07", "cuda": "13.0", "vbios": "96.00", "mig": "off", "topology": "NV18"}
    return {
        "group_names": groups,
        "fleet_cluster": "atlas",
        "fleet_controllers": [{"name": "head", "ansible_host": "192.0.2.10"}],
        "fleet_gpu_count": 8,
        "fleet_tags": {"Name": f"gpu-{index}", "role": "worker"},
        "_audit_reach": {},
        "_audit_variables": {},
        "_audit_visit": {
            "findings": [] if index % 10 else [xid],
            "unchecked": [],
            "gpu_model": "h100",
            "gpus": gpus,
            "has_mig": False,
            "system": "debian 12",
            "traits": {**traits, "kernel": "6.1" if index % 25 else "6.2"},
        },
    }
