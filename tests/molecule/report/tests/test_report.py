"""What is hard to count, in real Slurm. The cluster atlas has accounting, and solo has default settings."""

import csv
import json
import shutil
import tarfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.lab import lifecycle, nvml
from tests.lab.daemons import SHARED
from tests.molecule.fleet import project
from tests.molecule.scenario import wait_until
from tests.molecule.slurm_cluster import Cluster
from tests.unit.inventory.builders import write

lab = Cluster.of(__file__)

PLUGINS = "usr/lib/x86_64-linux-gnu/slurm-wlm"
SAMPLE_SECONDS = 30  # Slurm's JobAcctGatherFrequency


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    # Debian's package of the plugin can lag behind the slurmd that it asks for.
    shutil.copy(nvml.unpacked("trixie", "slurm-wlm-nvml-plugin") / PLUGINS / "gpu_nvml.so", SHARED)
    lab["g0"].check_output(f"install -D -m 644 -t /{PLUGINS} /srv/shared/gpu_nvml.so")
    folder = tmp_path_factory.mktemp("project")
    write(folder / "group_vars/cluster_atlas.yml", {"slurm_accounting": True})
    write(folder / "host_vars/g0.yml", {"slurm_gres_detection": "nvml"})
    write(folder / "host_vars/split.yml", {"nvidia_driver_mig": {"0": ["4g.40gb", "2g.20gb", "1g.10gb"]}})
    with project(lab, folder, cuda_enabled=False, container_toolkit_enabled=False) as made:
        source = json.loads((folder / "fleet.yml").read_text())
        write(folder / "fleet.yml", source | {"groups": {"slurm_compute": "fleet_cluster == 'solo'"}})
        made.declare(**{name: f"m-{name}" for name in lab.hosts})
        made.playbook("site").play()
        yield made


def report(fleet, *options, **variables):
    time.sleep(2)  # The history has whole seconds, and a report leaves out the one in which it begins.
    folder = fleet.folder / "report"
    print(fleet.playbook("report").play(*options, report_dir=str(folder), **variables).text[-1200:])
    return json.loads((folder / "report.json").read_text())


def runs_of(fleet, name):
    with (fleet.folder / "report/runs.csv").open(encoding="utf-8-sig", newline="") as stream:
        return [row for row in csv.DictReader(stream) if row["name"] == name]


def gpu_seconds(runs):
    return pytest.approx(sum(3600 * float(run["gpu_hours"]) for run in runs), abs=0.02)


def elapsed(name):
    """Of each of its runs, once the accounting has their ends."""
    ask = f"sacct --noheader --parsable2 --allocations --duplicates --name={name} --format="
    wait_until(lambda: (ends := lab.run(f"{ask}End")) and "Unknown" not in ends)
    return [int(each) for each in lab.run(f"{ask}ElapsedRaw").split()]


def start(name, options):
    submit = f"sbatch --parsable --output=/dev/null --chdir=/tmp --job-name={name}"
    job = lab.run(f"{submit} {options} --wrap='exec sleep 3000'")
    wait_until(lambda: lab.run(f"squeue --noheader --format=%T --job={job}") == "RUNNING")
    return job


def look():
    time.sleep(1)  # The history has whole seconds.
    lab.record_history()


def break_and_mend(node):
    lab[node].check_output("sh -ec 'lab-fault ecc 0; gpufleet-health'")
    look()
    lab[node].check_output("sh -ec 'lab-fault clear; gpufleet-health'")
    wait_until(lambda: set(lab.states().values()) == {"idle"})
    look()


def test_a_mig_device_is_its_share_of_a_gpu(fleet):
    lab.run("timeout 90 srun --job-name=slice --gres=gpu:2g.20gb:1 sleep 3")
    lab.run("timeout 90 srun --job-name=mixed --gres=gpu:4g.40gb:1,gpu:h100:2 sleep 3")
    [alone], [mixed] = elapsed("slice"), elapsed("mixed")

    machines = {each["name"]: each["gpus"] for each in report(fleet)["machines"]}

    assert machines == {"g0": 1, "g1": 1, "split": 8, "solo-head": 1}
    assert gpu_seconds(runs_of(fleet, "slice")) == alone * 2 / 7
    assert gpu_seconds(runs_of(fleet, "mixed")) == mixed * (2 + 4 / 7)


def test_each_part_of_a_heterogeneous_job_counts(fleet):
    parts = ("--nodelist=g1 --gres=gpu:1", "--nodelist=split --gres=gpu:h100:3")
    lab.run(f"timeout 120 salloc {' : '.join(f'--job-name=parts {each}' for each in parts)} sleep 3")
    first, second = elapsed("parts")

    report(fleet)

    assert gpu_seconds(runs_of(fleet, "parts")) == first + 3 * second


def test_a_job_that_shrinks_pays_for_what_it_keeps(fleet):
    job = start("shrinks", "--nodelist=g0,g1 --gres=gpu:1")
    look()
    lab.run(f"cd /tmp && scontrol update JobId={job} NumNodes=1")
    look()
    time.sleep(2)
    lab.run(f"scancel {job}")
    before, after = elapsed("shrinks")

    report(fleet)

    whole, rest = runs_of(fleet, "shrinks")
    assert (float(whole["gpus"]), float(rest["gpus"]), whole["end"]) == (2, 1, rest["start"])
    assert 3600 * (float(whole["gpu_hours"]) / 2 + float(rest["gpu_hours"])) == pytest.approx(
        before + after, abs=0.02
    )


def test_a_run_is_unused_only_if_it_was_sampled_and_never_used_its_gpu(fleet):
    working = "/run/lab-faults/working.0"
    job = start("worked", "--nodelist=g0 --gres=gpu:1")
    wait_until(
        lambda: lab["g0"].run(f"mkdir -p /run/lab-faults; pgrep -fx 'sleep 3000' >{working}").succeeded
    )
    time.sleep(SAMPLE_SECONDS + 5)
    lab["g0"].check_output(f"rm {working}")
    time.sleep(SAMPLE_SECONDS)
    lab.run(f"scancel {job}")
    lab.run("timeout 90 srun --job-name=brief --nodelist=g0 --gres=gpu:1 sleep 3")
    lab.run("timeout 90 srun --job-name=unmeasured --nodelist=g1 --gres=gpu:1 sleep 3")
    lab.run(f"timeout 120 srun --job-name=held --nodelist=g0 --gres=gpu:1 sleep {2 * SAMPLE_SECONDS + 1}")
    [held] = elapsed("held")

    unused = report(fleet)["unused_gpu_hours"]

    peaks = {"worked": "80", "brief": "", "unmeasured": "", "held": "0"}
    assert {name: runs_of(fleet, name)[0]["peak_utilization"] for name in peaks} == peaks
    assert 3600 * unused == pytest.approx(held, abs=0.02)


def test_each_cluster_has_its_hours_and_infracost_its_prices(fleet):
    lab.run("timeout 90 srun --job-name=alone --gres=gpu:1 sleep 3", on="solo-head")
    wait_until(lambda: not lab.run("squeue --noheader", on="solo-head"))
    times = "SLURM_TIME_FORMAT=%s squeue --noheader --states=all --name=alone --Format=StartTime,EndTime"
    began, ended = map(int, lab.run(times, on="solo-head").split())
    costs = {"aws_instance.g0": "0.8", "aws_instance.split": "80"}
    resources = [{"name": name, "hourlyCost": cost} for name, cost in costs.items()]
    infracost = {"currency": "EUR", "projects": [{"breakdown": {"resources": resources}}]}
    write(fleet.folder / "infracost.json", infracost)

    both = report(fleet, report_infracost=str(fleet.folder / "infracost.json"))

    assert [run["cluster"] for run in runs_of(fleet, "alone")] == ["solo"]
    assert 3600 * both["clusters"]["solo"]["gpu_hours"]["used"] == pytest.approx(ended - began, abs=0.02)
    per_gpu = {each["name"]: each["cost"]["paid"] / each["gpu_hours"]["paid"] for each in both["machines"]}
    assert per_gpu == pytest.approx({"g0": 0.8, "g1": 0.8, "solo-head": 0.8, "split": 10}, rel=0.01)
    assert (both["currency"], list(both["clusters"])) == ("EUR", ["atlas", "solo"])
    assert list(report(fleet, "--limit=cluster_solo")["clusters"]) == ["solo"]


def test_a_bad_gpu_is_known_again_in_another_machine_with_another_name(fleet):
    uuid = lab["g1"].check_output("nvidia-smi --query-gpu=uuid --format=csv,noheader")
    boards = lab["g1"].check_output("cat /etc/machine-id")
    break_and_mend("g1")
    break_and_mend("g1")
    lifecycle.destroy(lab.node("g1"))
    fleet.declare(g1=None)
    fleet.playbook("retire").play(fleet_nodes="g1")
    lifecycle.rebuild(lab.node("g1"))
    lab["g1"].check_output(f"echo {boards} > /etc/lab-boards")
    fleet.names["g1"] = "g7"
    fleet.declare(g1="m-again")
    fleet.reconcile()
    break_and_mend("g1")

    [lemon] = report(fleet, report_node="g7")["lemons"]
    fleet.playbook("audit").play(audit_fail_on="never")

    assert (lemon["gpu_uuid"], lemon["faults"]) == (uuid, 3)
    assert (lemon["nodes"], lemon["machine_ids"]) == (["g1", "g7"], ["m-g1", "m-again"])
    findings = json.loads((fleet.folder / "results/audit.json").read_text())["findings"]
    assert [each["node"] for each in findings if each["check"] == "lemon"] == ["g7"]
    with tarfile.open(fleet.folder / "report/support-g7.tar.gz") as archive:
        texts = {Path(each.name).name: archive.extractfile(each).read().decode() for each in archive}
    assert texts["summary.txt"].count(f"[{uuid}] (then in m-g1)") == 2


def test_a_renamed_machine_stays_one(fleet):
    def of_it():
        whole = report(fleet)
        [own] = (each for each in whole["machines"] if each["id"] == "m-split")
        return own, datetime.fromisoformat(whole["period"][1]).timestamp()

    before, then = of_it()
    (fleet.folder / "host_vars/split.yml").rename(fleet.folder / "host_vars/parted.yml")
    fleet.names["split"] = "parted"
    fleet.declare()
    fleet.playbook("drain").play(fleet_nodes="parted")
    fleet.playbook("site").play("--limit=cluster_atlas")
    fleet.playbook("resume").play(fleet_nodes="parted")
    lab.run("timeout 90 srun --job-name=renamed --nodelist=parted --gres=gpu:h100:1 sleep 3")
    [seconds] = elapsed("renamed")

    after, now = of_it()

    added = {kind: 3600 * (hours - before["gpu_hours"][kind]) for kind, hours in after["gpu_hours"].items()}
    assert (after["name"], after["former_names"]) == ("parted", ["split"])
    assert (added["paid"], added["used"]) == pytest.approx((8 * (now - then), seconds), abs=0.02)
    assert (added["unknown"], added["sick"]) == (0, 0)
