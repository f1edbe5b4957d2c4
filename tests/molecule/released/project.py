"""A user's folder with a state and an inventory, and the two versions of the collection that run from it."""

import json
from dataclasses import replace
from pathlib import Path

import yaml

from tests.lab import host
from tests.molecule.slurm_cluster import Cluster
from tests.unit.inventory.builders import ec2, state, write

RELEASED = host.RUNNING / "released"
FOLDER = host.RUNNING / "project"
STATE = FOLDER / "terraform.tfstate"
LOCK_FILE = FOLDER / "group_vars/gpu/gpufleet_lock.yml"
CACHE = FOLDER / "cache"

lab = Cluster(Path(__file__).with_name("inventory.yml"), host.REPOSITORY / "site.yml")


def write_state():
    def instance(name, variables):
        role, kind = ("controller", "m6i.large") if name == "head" else ("worker", "p5.48xlarge")
        tags = {"Name": name, "cluster": "atlas", "role": role}
        return ec2(name, tags, instance_type=kind, private_ip=variables["ansible_host"])

    write(STATE, state(*(instance(*each) for each in lab.hosts.items())))


def write_settings():
    cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(CACHE), "cache_timeout": 0}
    source = {"plugin": "gpufleet.cluster.terraform_state", "sources": [STATE.name]}
    write(FOLDER / "fleet.yml", source | cache)
    write(FOLDER / "group_vars/all/settings.yml", {"slurm_config": {"KillWait": 77}})
    write(FOLDER / "group_vars/gpu/settings.yml", {"nvidia_driver_power_limit": 500})


def play(name, *options, checkout=host.REPOSITORY, **variables):
    playbook = f"gpufleet.cluster.{name}"
    run = replace(lab, inventory=FOLDER / "fleet.yml", playbook=playbook, checkout=checkout)
    return run.play(*options, **variables)


def locked():
    return yaml.safe_load(LOCK_FILE.read_text())["fleet_lock"]["clusters"]["atlas"]


def recorded():
    return json.loads(lab["head"].file("/var/lib/gpufleet/stack.json").content)["versions"]
