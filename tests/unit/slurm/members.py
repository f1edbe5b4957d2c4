"""Applications, and the records that they give."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import config, membership

from tests.unit.builders import hardware

SETTINGS = {
    "config": {},
    "cgroup_config": {},
    "partitions": {},
    "default_partition": "all",
    "topology": "tree",
    "block_sizes": [],
    "database": None,
    "enforces_accounts": False,
}


def _application(name, **parts):
    nothing = {"controller": None, "settings": None, "node": None, "has_jobs": False, "has_joined": False}
    return {"name": name, "cluster": "atlas", **nothing, **parts}


def _controller(number, version, takes_submit_script=True):
    return {**_host(number, version), "takes_submit_script": takes_submit_script}


def _host(number, version):
    return {"address": f"192.0.2.{number}", "hostname": f"ip-{number}", "version": version}


def member(name, number=20, partition=None, gpus=(), has_jobs=False, version="24.11", **node):
    node = {
        **_host(number, version),
        "machine": f"i-{number}",
        "computes": True,
        "partition": partition,
        "features": [],
        "switches": [],
        "adopts_ssh": False,
        "hardware": hardware(),
        "gpus": [{"type": kind, "minor": minor} for minor, kind in enumerate(gpus)],
        "uses_nvml": False,
        **node,
    }
    return _application(name, node=node, has_jobs=has_jobs)


def head(name="head", version="24.11", has_lua=True, **settings):
    return _application(name, controller=_controller(10, version, has_lua), settings={**SETTINGS, **settings})


def backup(name="second", version="24.11"):
    return _application(name, controller=_controller(11, version))


def roll(*applications, left_out=(), failed=(), offline=(), **declared):
    return {
        "members": {**{each["name"]: None for each in applications}, **declared},
        "controllers": [each["name"] for each in applications if each["controller"]],
        "left_out": list(left_out),
        "failed": list(failed),
        "offline": list(offline),
    }


MEMBERS = [
    member("big", 20, "train", ["h100"] * 8),
    member("mixed", 30, "infer", ["l4", "l4", "t4", "l4"]),
    member("login", 11, computes=False),
]


def merger(*applications, before=None, **declared):
    has_primary = any(each["settings"] for each in applications)
    return membership.merge(
        before, list(applications), roll(*applications, **declared) if has_primary else None
    )


def merged(*applications, before=None, **declared):
    return merger(*applications, before=before, **declared).record


def lines(cluster, file="slurm.conf", start=""):
    return [line for line in config.render(cluster)[file].splitlines()[1:] if line.startswith(start)]
