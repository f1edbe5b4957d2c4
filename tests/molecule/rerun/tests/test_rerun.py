"""A rerun of `site` passes over what is right, and over nothing else."""

import pytest

from tests.benchmarks.commands import calls
from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario

lab = Scenario(REPOSITORY / "terraform_state.yml", REPOSITORY / "site.yml")

UNITS = "/etc/systemd/system"


def edited(path):
    return f"echo '# edited' >> {path}", f"! grep -q edited {path}"


def removed(path):
    return f"rm {path}", f"test -s {path}"


def opened(path):
    return f"chmod 666 {path}", f"test $(stat -c %a {path}) = 644"


def purged(package):
    return f"dpkg --purge --force-all {package}", f"dpkg -s {package}"


def stopped(unit):
    return f"systemctl stop {unit}", f"systemctl is-active {unit}"


def disabled(unit):
    return f"systemctl disable {unit}", f"systemctl is-enabled {unit}"


# One damage a node in each round, since a node with work to do runs its later roles anyway.
ROUNDS = [
    {
        "lab-h100-0": edited("/etc/modprobe.d/gpufleet-nouveau.conf"),
        "lab-h100-1": purged("nvidia-container-toolkit"),
        "lab-l4-0": stopped("nvidia-persistenced"),
        "lab-login": stopped("slurmd"),
        "lab-controller": edited("/etc/slurm/slurm.conf"),
    },
    {
        "lab-h100-0": opened("/etc/profile.d/gpufleet-cuda.sh"),
        "lab-h100-1": disabled("nvidia-fabricmanager"),
        "lab-l4-0": edited(f"{UNITS}/nvidia-cdi-refresh.service.d/gpufleet.conf"),
        "lab-login": ("sed -i /lab-l4-0/d /etc/hosts", "grep -q lab-l4-0 /etc/hosts"),
        "lab-controller": stopped("slurmctld"),
    },
    {
        "lab-h100-0": removed("/run/cdi/nvidia.yaml"),
        "lab-h100-1": removed("/usr/local/lib/gpufleet/health.pyz"),
        "lab-l4-0": ("apt-mark unhold cuda-toolkit-13-0", "apt-mark showhold | grep -qx cuda-toolkit-13-0"),
        "lab-login": (
            "cp /etc/munge/munge.key /root; echo >> /etc/munge/munge.key; systemctl restart munge",
            "cmp /root/munge.key /etc/munge/munge.key && sinfo",
        ),
        "lab-controller": purged("logrotate"),
    },
    {
        "lab-h100-0": stopped("gpufleet-health.timer"),
        "lab-h100-1": edited("/etc/default/slurmd"),
        "lab-l4-0": removed("/var/lib/gpufleet/baseline.json"),
        "lab-login": edited(f"{UNITS}/slurmd.service.d/gpufleet.conf"),
        "lab-controller": disabled("munge"),
    },
    {
        "lab-h100-0": removed("/etc/munge/munge.key"),
        "lab-h100-1": opened("/usr/local/lib/gpufleet/health.pyz"),
    },
]


@pytest.mark.parametrize("damage", ROUNDS)
def test_each_damage_is_repaired(damage):
    for name, (harm, is_right) in damage.items():
        lab[name].check_output("sh -ec %s", harm)
        assert lab[name].run("sh -c %s", is_right).failed, name
    assert lab.play().changed == set(damage)
    assert [
        name for name, (_, is_right) in damage.items() if lab[name].run("sh -c %s", is_right).failed
    ] == []


def test_a_new_request_is_met_and_then_passed_over():
    options = {"nvidia_driver_power_limit": 500, "node_health_interval": 77}
    assert lab.play("--limit=lab-h100-0", **options).changed == {"lab-h100-0"}
    assert "500.00 W" in lab["lab-h100-0"].check_output("nvidia-smi -q -x")
    assert lab["lab-h100-0"].file(f"{UNITS}/gpufleet-health.timer").contains("=77")
    assert calls(lab.play("--limit=lab-h100-0", "-vvv", **options).output)["192.0.2.20"] == 2
    assert lab.play("--limit=lab-h100-0").changed == {"lab-h100-0"}


def test_a_role_that_is_passed_over_still_warns_and_checks_its_variables():
    warned = lab.play("--limit=lab-l4-0", nvidia_driver_branch=620)
    assert "lab-l4-0: It needs an upgrade" in warned.text
    refused = lab.play("--limit=lab-l4-0", fails=True, fabric_manager_timeout="soon")
    assert "fabric_manager_timeout" in refused.failures["lab-l4-0"]


def test_nothing_to_change_takes_two_calls_a_node_and_four_more_on_the_controller():
    run = lab.play("-vvv")
    assert run.changed == set()
    assert calls(run.output) == {
        variables["ansible_host"]: 6 if name == "lab-controller" else 2
        for name, variables in lab.hosts.items()
    }
