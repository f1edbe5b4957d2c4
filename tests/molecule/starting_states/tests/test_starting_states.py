"""One run over nodes that each start in another state. `stages` has the script that puts a node there."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.network import MIRROR
from tests.molecule.scenario import Scenario

lab = Scenario.of(__file__)

STAGES = lab.inventory.with_name("stages")
ERRORS = {
    "runfile": "Driver 575.57.08 was installed from a runfile",
    "mixed": "libnvidia-compute 595.112.07-1ubuntu1 beside nvidia-dkms-580-server-open 580.126.20",
    "no_headers": "none of this node's repositories has its headers",
    "bad_build": "error: too few arguments to function 'pci_resize_resource' (from /var/lib/dkms/nvidia/",
    "secure_boot": "mokutil --import /var/lib/dkms/mok.pub",
    "full_disk": "The disk of /tmp is full",
    "hung": "nvidia-smi gave no answer in 30 seconds",
    "no_gpu": "gives this node 8 GPU(s), and its PCI bus shows 0",
}


def stage(name):
    if (script := STAGES / f"{name}.sh").exists():
        text = (STAGES / "common.sh").read_text() + script.read_text()
        lab[name].check_output("MIRROR=%s sh -c %s", MIRROR, text)


def running_version(name):
    assert "<persistence_mode>Enabled<" in lab[name].check_output("nvidia-smi -q -x")
    return lab[name].check_output("cat /sys/module/nvidia/version")


@pytest.fixture(scope="module")
def run():
    with ThreadPoolExecutor(4) as pool:
        killed = pool.submit(lab.kill_after, 2, "--limit=killed")  # once the packages are installed
        list(pool.map(stage, lab.hosts))
    assert killed.result()
    assert "nvidia-kernel-open-dkms" in lab.upgrades("vendor")
    return lab.play(fails=True)


def test_only_the_nodes_that_cannot_work_fail(run):
    assert set(run.failures) == set(ERRORS)


@pytest.mark.parametrize("name", ERRORS)
def test_each_says_why_and_is_not_rebooted(run, name):
    assert ERRORS[name] in run.failures[name]
    assert lab.boots(name) == 1


def test_what_can_be_seen_beforehand_changes_nothing(run):
    assert not run.changed & {"runfile", "mixed", "no_headers", "full_disk", "no_gpu"}


@pytest.mark.usefixtures("run")
class TestTheOthers:
    def test_a_vendors_driver_is_adopted_and_no_upgrade_moves_it_or_fabric_manager_or_dcgm(self):
        assert running_version("vendor") == "580.95.05"
        assert (
            lab["vendor"].check_output("grep -c ' install nvidia-kernel-open-dkms' /var/log/dpkg.log") == "1"
        )
        assert lab["vendor"].check_output("ls /etc/apt/sources.list.d") == "cuda.list"
        assert lab.upgrades("vendor") == []

    def test_a_node_that_still_boots_is_waited_for(self):
        assert running_version("booting") == "580.196.07"
        assert lab["booting"].check_output("journalctl -u flaky-proxy | grep -c refused") == "3"

    def test_a_node_with_an_old_python_gets_a_newer_one(self):
        assert lab["old_python"].file("/usr/bin/python3.12").exists

    def test_a_killed_run_is_finished(self):
        assert (running_version("killed"), lab.boots("killed")) == ("580.196.07", 2)

    def test_a_killed_dpkg_is_finished_in_the_release_that_it_had_begun(self):
        assert running_version("killed_dpkg") == "580.126.20"
        assert lab["killed_dpkg"].check_output("dpkg --audit") == ""

    def test_a_runfile_stays_if_the_packages_cannot_be_downloaded(self):
        lab["runfile"].check_output("cd /var/cache/apt/archives; rm -r partial; touch partial")
        run = lab.play("--limit=runfile", fails=True, nvidia_driver_replace=True)
        lab["runfile"].check_output("cd /var/cache/apt/archives; rm partial; mkdir partial")

        assert "apt could not" in run.failures["runfile"]
        assert lab["runfile"].check_output("modinfo -F version nvidia") == "575.57.08"

    def test_a_runfile_and_a_mix_are_replaced_on_request_and_a_build_is_tried_again(self):
        lab["bad_build"].check_output("rm /usr/lib/modules/*/build/incompatible")
        lab.play("--limit=runfile,mixed,bad_build", nvidia_driver_replace=True)

        for name in ("runfile", "mixed", "bad_build"):
            assert running_version(name) == "580.196.07"
        assert set(lab.packages("mixed", "*nvidia*").values()) == {"580.196.07-1ubuntu1"}
