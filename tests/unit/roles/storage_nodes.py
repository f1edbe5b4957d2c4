"""Nodes with mount points, for the role shared_storage."""

import json

from ansible_collections.gpufleet.cluster.plugins.module_utils._storage.names import unit_name
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.shared_storage.role import ROLE

from tests.unit.builders import host, run, unit
from tests.unit.roles.outcomes import fingerprints_after

DATA = {"path": "/data", "server": "files", "export": "/srv"}
RECORD, SERVICE = "/etc/gpufleet/storage.json", "/etc/systemd/system/gpufleet-scratch.service"
PROGRAM = "/usr/local/lib/gpufleet/scratch.pyz"


def mount(mounts=(DATA,), scratch="", *, after=None, edits=(), place=(), disks=(), rpcbind=None, **facts):
    """On a new node, or on one with the work `after` and then `edits`. `place` changes each mount point."""
    variables = {"shared_storage_mounts": mounts, "shared_storage_scratch": scratch}
    variables["shared_storage_lustre_packages"] = facts.pop("lustre", [])
    variables["shared_storage_noise_is_blank"] = facts.pop("noise_is_blank", False)
    texts = (after.texts if after else {}) | dict(edits)
    recorded = json.loads(texts[RECORD])["mounts"] if texts.get(RECORD) else {}
    paths = {*ROLE.configured(host(variables)).query["storage"]["paths"], *recorded}
    places = {path: _place(path, texts) | dict(place) for path in paths}
    if after:
        prints = fingerprints_after(after)
        facts["packages"] = dict.fromkeys(after.packages, "1")
        facts["fingerprints"] = prints | dict.fromkeys(edits, "edited")
        facts["changed_at"] = {path: 1.0 for path in (RECORD, SERVICE, PROGRAM) if path in prints}
    owners = filter(None, (*places.values(), rpcbind))
    observed = {
        "storage": {"recorded": recorded, "places": places, "disks": list(disks), "rpcbind": rpcbind},
        "units": {name: each for owner in owners for name, each in owner["units"].items()},
    }
    return run(ROLE, variables, also_observed=observed, **facts)


def _place(path, texts):
    names = (unit_name(path), unit_name(path, "automount"))
    known = {name: texts.get(f"/etc/systemd/system/{name}") for name in names}
    is_up = bool(known[names[0]])
    return {
        "mounted": "files:/srv" if is_up else None,
        "is_covered": is_up,
        "texts": known,
        "obstacle": None,
        "folder": None,
        "in_fstab": False,
        "users": [],
        "units": {
            name: unit(**dict.fromkeys(("exists", "active", "enabled"), bool(text)))
            for name, text in known.items()
        },
    }
