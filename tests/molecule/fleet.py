"""A project whose Terraform state declares some of a lab's machines, and whose alerts go to a mock."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.molecule.slurm_cluster import Cluster
from tests.servers.pagerduty import ROUTING_KEY, PagerDuty, pagerduty
from tests.unit.inventory.builders import ec2, state, write

_INSTANCE_TYPES = {None: "m6i.large", "l4": "g6.xlarge", "h100": "p5.48xlarge"}


@dataclass
class Fleet:
    lab: Cluster
    folder: Path
    pager: PagerDuty
    ids: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)  # where the state calls one of the lab's machines otherwise

    def declare(self, **ids):
        """None takes a machine out."""
        self.ids = {name: each for name, each in (self.ids | ids).items() if each}
        write(self.folder / "next", state(*(self._instance(*each) for each in self.ids.items())))
        (self.folder / "next").replace(self.folder / "terraform.tfstate")

    def playbook(self, name):
        return replace(self.lab, inventory=self.folder / "fleet.yml", playbook=f"gpufleet.cluster.{name}")

    def reconcile(self, *options, **variables):
        return self.playbook("reconcile").play(*options, **variables)

    def states(self):
        """Slurm goes on showing a node as planned after the job has come and gone."""
        return {name: "idle" if shown == "planned" else shown for name, shown in self.lab.states().items()}

    def kinds(self):
        """Each node's state, and the owner of its drain."""
        return {name: shown.split(": ")[0] for name, shown in self.states().items()}

    @property
    def pages(self):
        return sorted(each["summary"] for each in list(self.pager.incidents.values()))

    @property
    def result(self):
        return json.loads((self.folder / "results/reconcile.json").read_text())

    def _instance(self, name, identifier):
        host = self.lab.hosts[name]
        role = "controller" if name.endswith("head") else "worker"
        tags = {"Name": self.names.get(name, name), "cluster": host.get("cluster", "atlas"), "role": role}
        kind = _INSTANCE_TYPES[host.get("lab_hardware")]
        return ec2(name, tags, id=identifier, instance_type=kind, private_ip=host["ansible_host"])


@contextmanager
def project(lab, folder, **variables):
    write(
        folder / "fleet.yml", {"plugin": "gpufleet.cluster.terraform_state", "sources": ["terraform.tfstate"]}
    )
    with pagerduty() as pager:
        alerts = {"audit_pagerduty_key": ROUTING_KEY, "audit_pagerduty_url": pager.url}
        write(folder / "group_vars/all/own.yml", alerts | variables | {"audit_dir": str(folder / "results")})
        yield Fleet(lab, folder, pager)
