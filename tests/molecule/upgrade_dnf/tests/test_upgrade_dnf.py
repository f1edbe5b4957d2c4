"""A node with dnf and without a scheduler is patched and upgraded, beside one that does not answer."""

import shutil
from dataclasses import replace

import pytest

from tests.lab.daemons import SERVED
from tests.lab.host import REPOSITORY
from tests.lab.network import MIRROR
from tests.lab.repository import rpms, signing
from tests.lab.repository.debs import Package
from tests.molecule.rpm.dnf_nodes import packages, upgrades
from tests.molecule.scenario import Scenario

lab = Scenario.of(__file__)
OLD, NEW = "580.196.07", "620.70.06"
TARGET = {"nvidia_driver_branch": 620, "container_toolkit_version": "1.20.2", "upgrade_os_packages": True}
REFUSING = "/etc/systemd/system/nvidia-fabricmanager.service.d/refusing.conf"


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    replace(lab, playbook=REPOSITORY / "site.yml").play(container_toolkit_version="1.19.1")
    shutil.rmtree(SERVED / "patches", ignore_errors=True)
    tools = rpms.Content([Package("tool", "1-1"), Package("tool", "2-1")])
    rpms.build_repository(tools, signing.ROCKY, SERVED / "patches")
    entry = f"[patches]\nbaseurl={MIRROR}/patches\ngpgcheck=0"
    lab["rocky"].check_output("echo %s >/etc/yum.repos.d/patches.repo; dnf -y install tool-1", entry)

    inventory = tmp_path_factory.mktemp("project") / "inventory.yml"
    inventory.write_text(lab.inventory.read_text() + "    absent: {ansible_host: 192.0.2.34}\n")
    return Scenario(inventory, REPOSITORY / "playbooks/upgrade.yml")


def loaded():
    return lab["rocky"].file("/sys/module/nvidia/version").content_string.strip()


def test_a_process_with_a_gpu_puts_the_node_off(upgrade):
    holder = "import os, time; os.open('/dev/nvidia0', os.O_PATH); time.sleep(600)"
    lab["rocky"].check_output("systemd-run --unit=training python3 -c %s", holder)
    run = upgrade.play(fails=True, upgrade_drain_timeout=1, **TARGET)
    lab["rocky"].check_output("systemctl is-active training && systemctl stop training")
    assert "patch, and reboot: tool=2-1" in run.text
    assert "rocky put off: its GPUs are used by python3" in run.text
    assert "absent passed over: " in run.text
    assert (loaded(), packages(lab["rocky"], "tool")) == (OLD, {"tool": "1"})


def test_a_fabric_that_does_not_start_takes_the_driver_back_but_not_the_patch(upgrade):
    before = packages(lab["rocky"], "*nvidia*")
    refusal = "[Service]\nExecStartPre=sh -c '! grep -q ^620 /sys/module/nvidia/version'"
    lab["rocky"].check_output("echo %s >%s; systemctl daemon-reload", refusal, REFUSING)
    run = upgrade.play(fails=True, **TARGET)
    lab["rocky"].check_output("rm %s; systemctl daemon-reload", REFUSING)
    assert "It was rolled back." in run.text
    assert (loaded(), packages(lab["rocky"], "*nvidia*", "tool")) == (OLD, {**before, "tool": "2"})
    assert lab["rocky"].service("nvidia-fabricmanager").is_running


def test_the_next_run_moves_it_and_holds_the_new_versions(upgrade):
    run = upgrade.play(fails=True, **TARGET)
    assert "1 of 1 upgraded" in run.text
    assert "The upgrade has not finished with absent." in run.text
    assert loaded() == NEW
    assert packages(lab["rocky"], "nvidia-container-toolkit") == {"nvidia-container-toolkit": "1.20.2"}
    assert upgrades(lab["rocky"]) == set()
    assert "No node needs an upgrade." in upgrade.play("--limit=rocky", **TARGET).text
