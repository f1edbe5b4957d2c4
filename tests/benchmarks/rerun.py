"""`site` with nothing to change, on a cluster of 3 lab nodes that then grows to 30."""

import json
import re
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from ..lab import lifecycle
from ..lab.host import LabError
from ..lab.images import IMAGES
from ..lab.network import NETWORK
from ..lab.nodes import Node
from .commands import ansible, calls
from .target import Target

FEW, MANY = 3, 30
PINGS = 20

# Each on a node of its own, since one that has work to do runs its later roles anyway.
_DAMAGE = (
    ("sed -i 1d /etc/profile.d/gpufleet-cuda.sh", "grep -q Managed /etc/profile.d/gpufleet-cuda.sh"),
    ("dpkg --purge --force-all nvidia-container-toolkit", "dpkg -s nvidia-container-toolkit"),
    ("systemctl stop slurmd", "systemctl is-active slurmd"),
)


def nothing_to_change(scratch: Path) -> Iterator[Target]:
    nodes = [Node(f"gpu-{index}", NETWORK[10 + index], "a100", IMAGES["debian12"]) for index in range(MANY)]
    pings = scratch / "pings.yml"
    play = {"hosts": "all", "gather_facts": False, "become": True, "tasks": [{"ping": None}] * PINGS}
    pings.write_text(json.dumps([play]))

    lifecycle.up(nodes)
    try:
        ping, site, mitogen = _measure(_inventory(scratch, nodes[:FEW]), pings, repeat=3)
        print(f"{FEW} nodes: {PINGS} pings {ping:.1f} s, site {site:.1f} s, with Mitogen {mitogen:.1f} s")
        yield Target(f"site on {FEW} nodes / {PINGS} pings", site / ping, 2)
        _check_repairs(_inventory(scratch, nodes[:FEW]), nodes[:FEW])

        ping, large, mitogen = _measure(_inventory(scratch, nodes), pings, repeat=1)
        print(f"{MANY} nodes: {PINGS} pings {ping:.1f} s, site {large:.1f} s, with Mitogen {mitogen:.1f} s")
        yield Target(f"site's time a node among {MANY} / among {FEW}", (large / MANY) / (site / FEW), 1)
    finally:
        lifecycle.down()


def _inventory(scratch: Path, nodes: list[Node]) -> Path:
    """Every node has every role, and the first is the controller too."""
    hosts = {node.name: {"ansible_host": str(node.address)} for node in nodes}
    groups = {"gpu": hosts, "slurm_compute": hosts, "slurm_controller": {nodes[0].name: None}}
    path = scratch / "inventory.json"
    path.write_text(json.dumps({name: {"hosts": members} for name, members in groups.items()}))
    return path


def _measure(inventory: Path, pings: Path, *, repeat: int) -> tuple[float, float, float]:
    """Converges the cluster, and returns the seconds of the pings, of `site`, and of that under Mitogen."""
    _play(inventory, "site.yml")
    usual, most = (sorted(calls(_play(inventory, "site.yml", "-vvv")).values())[each] for each in (0, -1))
    print(f"SSH calls of a rerun: {usual} to a node, {most} to the controller")
    mitogen = _mitogen()
    rounds = [
        (
            _seconds(inventory, pings),
            _seconds(inventory, "site.yml"),
            _seconds(inventory, "site.yml", **mitogen),
        )
        for _ in range(repeat)
    ]
    ping, site, with_mitogen = map(min, zip(*rounds, strict=True))
    return ping, site, with_mitogen


def _check_repairs(inventory: Path, nodes: list[Node]) -> None:
    for node, (damage, _) in zip(nodes, _DAMAGE, strict=True):
        node.ssh(f"sudo {damage}").check_returncode()
    _play(inventory, "site.yml")
    for node, (damage, is_right) in zip(nodes, _DAMAGE, strict=True):
        if node.ssh(f"sudo {is_right}").returncode:
            raise LabError(f"site did not repair `{damage}` on {node.name}.")


def _seconds(inventory: Path, playbook: str | Path, **environment: str) -> float:
    started = time.monotonic()
    output = _play(inventory, playbook, **environment)
    if re.search(r"changed=[1-9]", output):
        raise LabError(f"A rerun changed something:\n{output[-4000:]}")
    return time.monotonic() - started


def _play(inventory: Path, playbook: str | Path, *options: str, **environment: str) -> str:
    lab = "--extra-vars=@group_vars/cluster_gpufleet_lab.yml"
    return ansible("ansible-playbook", "-i", inventory, lab, *options, playbook, **environment)


def _mitogen() -> dict[str, str]:
    package = find_spec("ansible_mitogen")
    if not (package and package.origin):
        raise LabError("Mitogen is not installed. `make bench` installs it.")
    return {
        "ANSIBLE_STRATEGY": "mitogen_linear",
        "ANSIBLE_STRATEGY_PLUGINS": str(Path(package.origin).parent / "plugins/strategy"),
        "ANSIBLE_HOST_KEY_CHECKING": "false",  # It would override the lab's SSH settings.
    }
