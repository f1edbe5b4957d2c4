"""`site` with Slurm 26.05 or later, and accounting."""

import json
import re
from dataclasses import replace

import pytest

from tests.lab.host import REPOSITORY
from tests.molecule.scenario import wait_until
from tests.molecule.slurm_cluster import Cluster

lab = replace(Cluster.of(__file__), playbook=REPOSITORY / "site.yml")

OPTIONS = {"cuda_enabled": False, "container_toolkit_enabled": False, "slurm_accounting": True}


@pytest.fixture(scope="module", autouse=True)
def converged():
    lab.play(**OPTIONS)
    assert lab.release() >= (26, 5)


def test_a_job_has_only_its_gpus_and_is_recorded():
    number, gpus = lab.run(
        "timeout 90 srun --gres=gpu:2 sh -c 'echo $SLURM_JOB_ID; nvidia-smi -L | wc -l'"
    ).split()
    assert gpus == "2"
    wait_until(lambda: "gres/gpu:h100=2" in lab.run(f"sacct -nPX -j {number} -o AllocTRES"), 30)


def test_the_report_reads_this_slurms_jobs_and_drains(tmp_path):
    job = lab.start_job("gpu0", options="--gres=gpu:3")
    lab.run("sudo scontrol update NodeName=gpu0 State=DRAIN Reason=firmware")
    lab.record_history()
    job.cancel()
    lab.playbook_named("report").play(**OPTIONS, report_dir=str(tmp_path))
    lab.run("sudo scontrol update NodeName=gpu0 State=RESUME")
    report = json.loads((tmp_path / "report.json").read_text())
    runs = re.findall(r"gres/gpu=(\d+).*\|(\d+)", lab.run("sacct -nPX -S now-1day -o AllocTRES,ElapsedRaw"))
    assert (
        round(3600 * report["users"]["admin"]["gpu_hours"])
        == sum(int(gpus) * int(took) for gpus, took in runs)
        > 0
    )
    assert (report["gpu_hours"]["maintenance"] > 0, len(report["notices"])) == (True, 1)


def test_a_rerun_changes_nothing_and_a_new_setting_spares_a_job():
    job = lab.start_job("gpu0", options="--gres=gpu:1")
    assert lab.play(**OPTIONS).changed == set()
    lab.play("--tags=slurm", **OPTIONS, slurm_config={"KillWait": 77})
    assert lab["gpu0"].file("/run/slurm/conf/slurm.conf").contains("^KillWait=77$")
    job.check_alive()
    job.cancel()


def test_a_failed_prolog_drains_the_node_and_the_job_waits_unheld():
    lab["gpu0"].check_output("ln -s /bin/false /etc/slurm/prolog.d/broken")
    number = lab.run("sbatch --parsable --no-requeue -o /dev/null --wrap=true")
    wait_until(lambda: lab.states()["gpu0"].startswith("drained"), 60)
    state, priority = lab.run(f"squeue --noheader --job={number} --format='%T %Q'").split()
    assert (state, int(priority) > 0) == ("PENDING", True)
