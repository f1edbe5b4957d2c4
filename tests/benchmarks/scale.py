"""What `site` and `audit` cost the Ansible controller for each host of a large, converged cluster.

Two lab nodes are converged and their answers recorded. The connection plugin in `replay` then gives those
answers for every host, so the time is Ansible's and this collection's, with none of SSH or the nodes.
"""

import ast
import json
import re
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..lab import release
from ..lab.host import REPOSITORY, LabError
from .cluster import CONTROLLER, Cluster, booted, write_inventory
from .target import Target

FEW, MANY = 100, 1000

Answers = dict[str, Any]  # one node's


def cost_for_each_host(scratch: Path) -> Iterator[Target]:
    released = release.unpack(scratch / "released-for-scale")
    before = seconds_a_host(scratch, released, record(scratch, released), FEW, "site.yml", "--tags=plan")
    recording = record(scratch, REPOSITORY)
    now = seconds_a_host(scratch, REPOSITORY, recording, FEW, "site.yml", "--tags=plan")
    yield Target(f"planning a host / the same in {release.COMMIT}", now / before, 0.41)
    for command in (("site.yml", "--check"), ("playbooks/audit.yml", f"--extra-vars=audit_dir={scratch}")):
        few, many = (seconds_a_host(scratch, REPOSITORY, recording, count, *command) for count in (FEW, MANY))
        yield Target(f"{command[0]} for a host among {MANY} / among {FEW}", many / few, 1.25)


def record(scratch: Path, checkout: Path) -> dict[str, Answers]:
    with booted(scratch, "a100", checkout=checkout) as cluster:
        cluster.play("site.yml")
        log = cluster.play("site.yml", "-vvv")
        log += cluster.play("playbooks/audit.yml", "-vvv", f"--extra-vars=audit_dir={scratch}")
        return {
            node.name: _answers(log, str(node.address))
            | {"baseline": json.loads(node.ssh("sudo cat /var/lib/gpufleet/baseline.json").stdout)["roles"]}
            for node in cluster.nodes
        }


def seconds_a_host(
    scratch: Path, checkout: Path, recording: dict[str, Answers], count: int, playbook: str, option: str
) -> float:
    """Processor time, with that of Ansible's workers."""
    names = [CONTROLLER, *(f"gpu-{index}" for index in range(count - 1))]
    inventory = write_inventory(scratch, {name: {"ansible_connection": "replay"} for name in names})
    for name, answers in recording.items():
        (scratch / f"{name}.json").write_text(json.dumps(answers | {"count": count - 1}))
    plugins = str(Path(__file__).with_name("replay"))
    started = _processor_seconds()
    output = Cluster([], inventory, checkout).play(
        playbook, option, ANSIBLE_CONNECTION_PLUGINS=plugins, REPLAY_FOLDER=str(scratch)
    )
    seconds = (_processor_seconds() - started) / count
    if "site" in playbook and re.search(r"changed=[1-9]", output):
        raise LabError(f"The replayed cluster is not converged:\n{output[:6000]}")
    shown = option.partition("=audit")[0]
    print(f"{checkout.name}: {playbook} {shown} on {count} hosts: {seconds:.2f} s a host")
    return seconds


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _answers(log: str, address: str) -> Answers:
    """All facts together, and the last of each other answer."""
    answers: Answers = {"facts": {}}
    for found in re.findall(rf"(?m)^<{address}> (\(0, b.*\))$", log):
        text = ast.literal_eval(found)[1].decode()
        if not text.strip().startswith("{"):
            answers[
                "record" if "\nrecord " in text else "probe" if "gpufleet python" in text else "other"
            ] = text
        elif "facts" in (result := json.loads(text)):
            for key, value in result["facts"].items():
                known = answers["facts"].get(key)
                is_merged = isinstance(known, dict) and isinstance(value, dict)
                answers["facts"][key] = value | known if is_merged else known or value
        elif "host_table" in result:
            answers["controller"] = result
    return answers
