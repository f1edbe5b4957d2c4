"""What the checks around a job cost, and how soon a fatal Xid drains its node."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from ..lab import lifecycle
from ..lab.images import IMAGES
from ..lab.network import NETWORK
from ..lab.nodes import Node
from .commands import ansible
from .target import Target

JOBS = 20
XIDS = 5

_HOOKS = "/etc/slurm/{prolog,epilog}.d/00-gpufleet-health"
# Each needs the whole node, so it waits for the last one's epilog.
_JOBS = f"for _ in $(seq {JOBS}); do srun --quiet --exclusive --gres=gpu:8 true; done"
_XID = "sudo lab-fault xid 0 79; until sinfo -h -o %T | grep -q drain; do sleep 0.05; done"


def checks_around_jobs(scratch: Path) -> Iterator[Target]:
    node = Node("gpu-0", NETWORK[10], "a100", IMAGES["debian12"])
    hosts = {"hosts": {node.name: {"ansible_host": str(node.address)}}}
    inventory = scratch / "jobs.json"
    inventory.write_text(json.dumps(dict.fromkeys(("gpu", "slurm_compute", "slurm_controller"), hosts)))
    lifecycle.up([node])
    try:
        ansible("ansible-playbook", "-i", inventory, "-e@group_vars/cluster_gpufleet_lab.yml", "site.yml")
        node.ssh("sudo gpufleet-health").check_returncode()

        checked = _seconds(node, _JOBS) / JOBS
        node.ssh(f"sudo chmod -x {_HOOKS}").check_returncode()
        bare = _seconds(node, _JOBS) / JOBS
        print(f"A job: {bare:.2f} s without the checks, {checked:.2f} s with them")
        yield Target("A job with the checks / one without, plus a second", checked / (bare + 1), 1)

        delays = [_until_drained(node) for _ in range(XIDS)]
        print(f"From a fatal Xid to the drain: median {median(delays):.2f} s, at most {max(delays):.2f} s")
        yield Target("From a fatal Xid to the drain / 5 seconds", max(delays) / 5, 1)
    finally:
        lifecycle.down()


def _until_drained(node: Node) -> float:
    seconds = _seconds(node, _XID)
    node.ssh("sudo lab-fault clear && sudo gpufleet-health").check_returncode()
    time.sleep(2)  # for dmesg to find the new log
    return seconds


def _seconds(node: Node, script: str) -> float:
    """On the node, so that SSH does not count."""
    result = node.ssh(f"TIMEFORMAT=%R; time {{ {script}; }}")
    result.check_returncode()
    return float(result.stderr.split()[-1])
