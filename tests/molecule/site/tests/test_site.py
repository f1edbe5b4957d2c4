"""The cluster that `site` builds from the example's state, before and after a reboot of every node."""

import base64
import json
from dataclasses import replace

import pytest

from tests.benchmarks.commands import calls
from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario, wait_until

lab = Scenario(REPOSITORY / "terraform_state.yml", REPOSITORY / "site.yml")

H100S = ["lab-h100-0", "lab-h100-1"]
GPU_NODES = [*H100S, "lab-l4-0"]


def srun(options, script):
    job = lab.as_user("lab-login", f"srun --immediate=60 {options} sh -c '{script}'")
    assert job.succeeded, job.stderr
    return sorted(job.stdout.splitlines())


@pytest.fixture(scope="class", params=["converged", "rebooted"])
def moment(request):
    if request.param == "rebooted":
        lab.reboot(*lab.hosts)
        # The controller remembers the nodes as idle, so only an answer from each shows that it is back.
        wait_until(lambda: lab.as_user("lab-login", "timeout 10 srun --immediate=5 -N3 true").succeeded)
    return request.param


@pytest.mark.usefixtures("moment")
class TestCluster:
    @pytest.mark.exercises("site")
    def test_a_job_sees_its_two_gpus_on_each_node(self):
        script = "echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES $(nvidia-smi -L | grep -c H100)"
        assert srun("--gres=gpu:2 -N2", script) == ["lab-h100-0 0,1 2", "lab-h100-1 0,1 2"]

    def test_a_job_cannot_open_a_third_gpu(self):
        # No driver is behind the device files, so one that may be opened says "No such device".
        assert srun("--gres=gpu:2", "cat /dev/nvidia[012] 2>&1 || true") == [
            "cat: /dev/nvidia0: No such device or address",
            "cat: /dev/nvidia1: No such device or address",
            "cat: /dev/nvidia2: Operation not permitted",
        ]

    def test_a_job_that_asks_for_no_gpu_gets_none(self):
        assert srun("--partition=train", "nvidia-smi -L | cut -c-10") == ["No devices"]

    def test_a_gpu_type_chooses_the_node(self):
        assert srun("--gres=gpu:l4:1", "echo $SLURMD_NODENAME") == ["lab-l4-0"]

    def test_partitions_come_from_the_tags(self):
        wait_until(lambda: not lab.as_user("lab-login", "squeue --noheader").stdout)  # the last job's epilog
        assert sorted(lab.as_user("lab-login", "sinfo -h -o '%R %N %G %t'").stdout.splitlines()) == [
            "all lab-h100-[0-1] gpu:h100:8 idle",
            "all lab-l4-0 gpu:l4:1 idle",
            "infer lab-l4-0 gpu:l4:1 idle",
            "train lab-h100-[0-1] gpu:h100:8 idle",
        ]

    def test_nodes_are_configless_and_resolve_each_other(self):
        assert not lab["lab-h100-0"].file("/etc/slurm/slurm.conf").exists
        for name in ("lab-h100-1", "ip-192-0-2-21"):
            assert lab["lab-h100-0"].check_output(f"getent hosts {name}").split()[0] == "192.0.2.21"

    @pytest.mark.parametrize("name", GPU_NODES)
    @pytest.mark.exercises("nvidia_driver", "cuda", "container_toolkit")
    def test_the_gpu_stack_runs(self, name):
        report = lab[name].check_output("nvidia-smi -q -x")
        assert "<driver_version>580.196.07<" in report
        assert "<persistence_mode>Enabled<" in report
        assert lab[name].file("/dev/nvidia-uvm").exists
        assert lab[name].file("/run/cdi/nvidia.yaml").contains("/dev/nvidia0")
        assert "release 13.0" in lab.as_user(name, "nvcc --version").stdout
        assert lab.upgrades(name) == []

    @pytest.mark.parametrize("name", H100S)
    @pytest.mark.exercises("fabric_manager")
    def test_the_fabric_is_up_before_slurmd_starts(self, name):
        def when(event, unit):
            return int(lab[name].check_output(f"systemctl show --value -p {event}TimestampMonotonic {unit}"))

        assert lab[name].check_output("nvidia-smi -q -x").count("<state>Completed<") == 8
        assert 0 < when("ActiveEnter", "nvidia-fabricmanager") < when("InactiveExit", "slurmd")

    def test_the_l4_node_has_no_fabric_manager(self):
        assert lab.packages("lab-l4-0", "*fabricmanager*") == {}

    @pytest.mark.parametrize("name", ["lab-controller", "lab-login"])
    def test_a_cpu_node_has_nothing_of_nvidia(self, name):
        assert lab.packages(name, "*nvidia*", "*cuda*") == {}
        assert lab[name].check_output("find /etc -iname '*nvidia*' -o -iname '*nouveau*'") == ""

    def test_a_rerun_changes_nothing_and_logs_no_munge_key(self, moment):
        key = lab["lab-controller"].file("/etc/munge/munge.key").content
        # One of the two stands for check mode as well.
        run = lab.play("--diff", "--check" if moment == "converged" else "-vvvv")
        assert run.changed == set()
        assert moment == "converged" or calls(run.output)["192.0.2.20"] == 2
        assert all("end of life" in line for line in run.output.splitlines() if "[WARNING]" in line)
        assert base64.b64encode(key).decode()[:40] not in run.output


def test_only_the_nodes_that_had_nouveau_were_rebooted_by_site():
    assert {name for name in lab.hosts if lab.boots(name) > 2} == set(H100S)


def test_a_rerun_repairs_a_changed_file_a_removed_package_and_a_stopped_service():
    lab["lab-h100-0"].check_output("sed -i 1d /etc/modprobe.d/gpufleet-nouveau.conf")
    lab["lab-h100-1"].check_output("dpkg --purge --force-all nvidia-container-toolkit")
    lab["lab-l4-0"].check_output("systemctl stop slurmd")
    assert lab.play().changed == set(GPU_NODES)
    assert lab["lab-h100-0"].file("/etc/modprobe.d/gpufleet-nouveau.conf").contains("Managed")
    assert lab.packages("lab-h100-1", "nvidia-container-toolkit")
    assert lab["lab-l4-0"].service("slurmd").is_running


@pytest.mark.exercises("audit", "heal", "node_health")
def test_the_audit_finds_nothing_then_a_sick_gpu_and_an_edit_which_heal_repairs(tmp_path):
    def findings(playbook, **options):
        replace(lab, playbook=REPOSITORY / f"playbooks/{playbook}.yml").play(
            audit_dir=str(tmp_path), **options
        )
        report = json.loads((tmp_path / "audit.json").read_text())
        return {(each["node"], each["check"]) for each in report["findings"]}

    assert findings("audit") == set()
    unapplied = {("lab-controller", "variables"), *((name, "variables") for name in GPU_NODES)}
    assert findings("audit", node_health_interval=77, slurm_config={"KillWait": 77}) == unapplied
    lab["lab-h100-1"].check_output("sh -ec 'lab-fault remap-pending 3; gpufleet-health'")
    lab["lab-l4-0"].check_output("sed -i 1d /etc/default/slurmd")
    sick = {("lab-h100-1", "row_remap"), ("lab-h100-1", "stranded"), ("lab-l4-0", "file")}
    assert findings("audit", fails=True) == sick
    assert findings("heal") == set()
    assert srun("--gres=gpu:8 -N2", "echo $SLURMD_NODENAME") == H100S
