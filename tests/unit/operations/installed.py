"""A node that `site` has converged, for the plans of day two."""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.container_toolkit import PACKAGES
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.cluster_versions import (
    LOCK_FILE,
    ClusterVersion,
)

from tests.unit.builders import decide, driver

OLD, NEW = "580.105.08", "620.70.06"
STACK = {"driver": OLD, "flavor": "open", "source": "nvidia", "cuda": "13.0", "container_toolkit": "1.19.1"}


def packages(version=OLD):
    return {
        **dict.fromkeys(
            ("nvidia-kernel-open-dkms", "nvidia-driver-cuda", "nvidia-persistenced"), f"{version}-1"
        ),
        **dict.fromkeys(PACKAGES, "1.19.1-1"),
        "nvidia-fabricmanager": f"{version}-1",
        "cuda-toolkit-13-0": "13.0.2-1",
    }


def health(*findings, **checks):
    gpu = {"address": "0000:00:00.0", "name": "H100", "uuid": "GPU-0", "vbios": "96.00", "mig": "off"}
    return {
        "verdict": "healthy",
        "findings": list(findings),
        "checks": checks,
        "gpus": [gpu],
        "topology": "NV18",
    }


def note(phase, owner="upgrade", **details):
    return {"owner": owner, "phase": phase, "details": details}


def on_a_converged_node(step, options=None, lock=None, **facts):
    cluster_versions = {
        name: [ClusterVersion(LOCK_FILE, [version])] for name, version in (lock or {}).items()
    }
    query = step.query | ({"programs": True} if step.query_of else {})
    usual = {"driver": driver(OLD, OLD), **({"packages": packages()} if "packages" in query else {})}
    if query.get("programs"):
        usual["programs"] = ["nvidia-smi", "nvidia-persistenced"]
    return decide(step, options, switches=4, cluster_versions=cluster_versions, **{**usual, **facts})
