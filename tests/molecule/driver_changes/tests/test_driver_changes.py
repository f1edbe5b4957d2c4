"""Two NVSwitch nodes go through every kind of change, one after the other."""

from pathlib import Path

import pytest

from tests.lab.host import REPOSITORY
from tests.lab.repository.distribution import INCOMPATIBLE_KERNEL, NEXT_KERNEL
from tests.molecule.scenario import Scenario

lab = Scenario(Path(__file__).parents[1] / "inventory.yml", REPOSITORY / "site.yml")

HOLD_A_GPU = "import os, signal; os.open('/dev/nvidia3', os.O_PATH); signal.pause()"


def assert_runs(name, version, flavor):
    assert lab[name].check_output("cat /sys/module/nvidia/version") == version
    assert lab[name].check_output("cat /sys/module/nvidia/taint").startswith("P") == (flavor == "proprietary")
    assert lab[name].check_output("nvidia-smi -q -x").count("<state>Completed<") == 8
    tied = lab.packages(name, "*nvidia*", "libcuda*").items()
    assert {each.partition("-")[0] for package, each in tied if "-direct" not in package} == {version}
    assert [package for package in lab.upgrades(name) if "linux" not in package and package != "dkms"] == []


def test_a_first_install_also_from_ubuntus_own_packages():
    for name in lab.hosts:
        lab[name].check_output("apt-get update && apt-get install --yes linux-image-lab=1")
    lab.play("--limit=debian")
    lab.play("--limit=ubuntu", nvidia_driver_source="distribution")

    assert_runs("debian", "580.196.07", "open")
    assert_runs("ubuntu", "580.126.20", "open")
    assert "nvidia-fabricmanager-580" in lab.packages("ubuntu", "*fabric*")
    assert not lab["ubuntu"].file("/etc/apt/sources.list.d/gpufleet-nvidia.sources").exists


def test_a_busy_node_keeps_its_driver_and_its_options():
    lab["debian"].check_output("systemd-run --unit=training python3 -c %s", HOLD_A_GPU)
    refused = lab.play("--limit=debian", nvidia_driver_branch=595, nvidia_driver_replace=True, fails=True)
    assert "not replaced, because its GPUs are used by python3" in refused.failures["debian"]
    assert refused.changed == set()

    pending = lab.play("--limit=debian", nvidia_driver_module_options={"NVreg_CreateImexChannel0": 1})
    assert "A reboot is pending, since the module's options have changed" in pending.text
    assert lab["debian"].service("training").is_running


def test_module_options_take_hold_with_a_reboot_once_it_is_free():
    lab["debian"].check_output("systemctl stop training")
    lab.play("--limit=debian", nvidia_driver_module_options={"NVreg_CreateImexChannel0": 1})
    assert lab["debian"].file("/dev/nvidia-caps-imex-channels/channel0").exists


@pytest.mark.parametrize(
    ("options", "version", "flavor"),
    [
        ({"branch": 620, "source": "nvidia"}, "620.70.06", "open"),
        ({"branch": 575}, "575.57.08", "open"),
        ({"flavor": "proprietary"}, "575.57.08", "proprietary"),
        ({"version": "580.95.05", "flavor": "open"}, "580.95.05", "open"),
    ],
)
def test_a_change_that_is_asked_for(options, version, flavor):
    variables = {f"nvidia_driver_{name}": value for name, value in options.items()}
    run = lab.play(nvidia_driver_replace=True, **variables)

    assert run.plan.count("reboot") == len(run.plan.splitlines())
    for name in lab.hosts:
        assert_runs(name, version, flavor)


def test_with_nothing_to_replace_nothing_changes():
    assert lab.play(nvidia_driver_replace=True).changed == set()


def test_a_kernel_from_an_upgrade_gets_its_module_at_once():
    lab["debian"].check_output("apt-get --yes dist-upgrade")
    assert lab["debian"].check_output(f"modinfo -k {NEXT_KERNEL} --field=version nvidia") == "580.95.05"


def test_a_kernel_that_came_without_headers_gets_its_module_or_is_reported():
    lab["debian"].check_output(f"apt-get install --yes linux-image-{INCOMPATIBLE_KERNEL}")
    lab["ubuntu"].check_output("apt-get purge --yes 'linux-headers-*lab'")
    lab["ubuntu"].check_output(f"rm -rf /usr/lib/modules/{NEXT_KERNEL}")
    lab["ubuntu"].check_output(f"apt-get install --yes linux-image-{NEXT_KERNEL}")
    run = lab.play(fails=True)

    assert lab["ubuntu"].check_output(f"modinfo -k {NEXT_KERNEL} --field=version nvidia") == "580.95.05"
    assert list(run.failures) == ["debian"]
    assert "too few arguments" in run.failures["debian"]
    assert "Do not reboot" in run.failures["debian"]
