"""A small cluster in the lab, and playbooks that run on it."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..lab import lifecycle
from ..lab.host import REPOSITORY, run
from ..lab.images import IMAGES
from ..lab.network import NETWORK
from ..lab.nodes import Node

CONTROLLER = "head"


@dataclass(frozen=True)
class Cluster:
    nodes: list[Node]
    inventory: Path
    checkout: Path  # whose collection runs

    def play(self, playbook: str | Path, *options: str, **environment: str) -> str:
        settings = (f"{name}={value}" for name, value in environment.items())
        program = Path(sys.executable).with_name("ansible-playbook")
        lab = "--extra-vars=@group_vars/cluster_gpufleet_lab.yml"
        return run(
            "env", *settings, program, "-i", self.inventory, lab, *options, playbook, cwd=self.checkout
        )


@contextmanager
def booted(scratch: Path, *hardware: str, checkout: Path = REPOSITORY) -> Iterator[Cluster]:
    """A controller, and a GPU node of each kind."""
    kinds = {CONTROLLER: "cpu", **{f"gpu-{index}": kind for index, kind in enumerate(hardware)}}
    nodes = [
        Node(name, NETWORK[10 + index], kinds[name], IMAGES["debian12"]) for index, name in enumerate(kinds)
    ]
    inventory = write_inventory(scratch, {node.name: {"ansible_host": str(node.address)} for node in nodes})
    lifecycle.up(nodes)
    try:
        yield Cluster(nodes, inventory, checkout)
    finally:
        lifecycle.down()


def write_inventory(scratch: Path, hosts: Mapping[str, Mapping[str, str]]) -> Path:
    gpu = {name: variables for name, variables in hosts.items() if name != CONTROLLER}
    groups = {"gpu": gpu, "slurm_compute": gpu, "slurm_controller": {CONTROLLER: hosts[CONTROLLER]}}
    path = scratch / "inventory.json"
    path.write_text(json.dumps({name: {"hosts": members} for name, members in groups.items()}))
    return path
