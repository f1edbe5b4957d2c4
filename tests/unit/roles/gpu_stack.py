"""Running the roles of the GPU stack. A keyword is a user's variable if one has that name, else a fact."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._node.files import fingerprint_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.nvidia_driver.role import ROLE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.options import DEFAULTS

from tests.unit.builders import driver, run, slurm_state, workload

VERSION = "580.95.05"
WORKING = driver(VERSION, VERSION)
JOB = {"workload": workload(gpu_processes=["python (pid 7)"])}
IDLE = {"workload": workload(schedulers=["slurm"]), "slurm_state": slurm_state("IDLE")}
DRAINED = {**IDLE, "slurm_state": slurm_state("IDLE+DRAIN")}

_DRIVER_PACKAGES = dict.fromkeys(("nvidia-kernel-open-dkms", "nvidia-driver-cuda"), f"{VERSION}-1")


def run_with(role, **given):
    names = [name for name in given if name in DEFAULTS or name.startswith(("fleet_", "_"))]
    return run(role, {name: given.pop(name) for name in names}, **given)


def install_driver(**given):
    """The role nvidia_driver, as far as its packages."""
    return run_with(ROLE, states=1, **given)


def run_driver(**given):
    """All of the role nvidia_driver, on a node that has its packages."""
    installed = {
        "packages": _DRIVER_PACKAGES,
        "held_packages": list(_DRIVER_PACKAGES),
        "programs": ["nvidia-smi", "nvidia-persistenced"],
        "driver": WORKING,
        "smi": {"status": "ok", "error": None, "gpus": [{"address": "0000:00:00.0"}]},
    }
    return run_with(ROLE, **installed | given)


def package_change(work):
    return work.differences[0].packages


def commands(work):
    return [command.line for command in work.of("commands")]


def held_back(work):
    return [each for state in work.states for each in state.held_back]


def fingerprints(work):
    """Of the files that a run has left."""
    files = (each for each in work.of("files") if hasattr(each, "content"))
    return {each.path: fingerprint_of(each.content, each.mode) for each in files}
