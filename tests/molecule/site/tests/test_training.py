"""With default settings, a broken node eats no job. The first test is the demo's story."""

import csv
import json
import re
import shutil
import tarfile
import time
from datetime import datetime
from operator import itemgetter
from pathlib import Path

import pytest

from tests.lab import nvml, training
from tests.lab.daemons import SHARED
from tests.lab.host import REPOSITORY
from tests.molecule.scenario import wait_until
from tests.molecule.slurm_cluster import Cluster

lab = Cluster(REPOSITORY / "terraform_state.yml", REPOSITORY / "site.yml")

LOGIN, NODE, OTHER, SMALL = "lab-login", "lab-h100-0", "lab-h100-1", "lab-l4-0"
GPU_NODES = (NODE, OTHER, SMALL)
HEAD = "lab-controller"
XID_WATCH = "gpufleet-xid-watch"

needs_pytorch = pytest.mark.skipif(
    lab.node(NODE).image.suite != "bookworm", reason="PyTorch is installed for Debian 12"
)


def run(command):
    return lab.run(command, on=LOGIN)


def submit(script, options="", on=NODE):
    return run(f"sbatch --parsable -o /dev/null -D /tmp -w {on} {options} --wrap='{script}'")


def shown(job, field="State"):
    return run(f"squeue --noheader --states=all --array --jobs={job} --Format={field}:")


def is_requeued(job, times=1):
    return shown(job) == "PENDING" and shown(job, "RestartCnt") == str(times)


def reason(node):
    state, _, why = run(f"sinfo --noheader --partition=all --nodes={node} --format='%T %E'").partition(" ")
    return why if state.startswith("drain") else None


def start(options="--gres=gpu:1", script="srun --kill-on-bad-exit sleep 600", steps=1, on=NODE):
    job = submit(script, options, on)
    wait_until(
        lambda: lab[on.partition(",")[0]].run("pgrep -cfx '[^ ]*sleep 600'").stdout.strip() == str(steps)
    )
    return job


def mend(*nodes):
    for node in nodes:
        lab[node].check_output("sh -ec 'lab-fault clear; gpufleet-health'")
    wait_until(lambda: not any(map(reason, nodes)))


def hurry(job):
    """Past Slurm's two minutes after a requeue."""
    run(f"sudo scontrol update JobId={job} StartTime=now")


@pytest.fixture(autouse=True)
def well_and_empty():
    yield
    print(run("squeue --states=all --Format=JobID,State,RestartCnt,Reason; sinfo --list-reasons"))
    run("scancel --me")
    for node in GPU_NODES:
        lab[node].check_output(f"sh -ec 'lab-fault clear; systemctl start {XID_WATCH} gpufleet-health.timer'")
    wait_until(lambda: run("squeue --noheader") == "")
    mend(*GPU_NODES)


@pytest.fixture
def unwatched():
    """So that only the check around a job can find the fault."""
    hook = "/etc/slurm/health.d/gpufleet"  # Slurm runs it every five minutes.
    lab[NODE].check_output(f"systemctl stop {XID_WATCH} gpufleet-health.timer && chmod -x {hook}")
    yield
    lab[NODE].check_output(f"chmod +x {hook}")


@pytest.fixture
def history_looks_on_demand():
    lab[HEAD].check_output("systemctl stop gpufleet-history.timer")
    yield
    lab[HEAD].check_output("systemctl start gpufleet-history.timer")


@needs_pytorch
def test_training_survives_a_lost_gpu_and_no_waiting_job_fails():
    outcome = training.lose_a_gpu(lab.node(LOGIN), {name: lab.node(name) for name in GPU_NODES})

    outcome.check()
    assert outcome.reason.startswith(f"{outcome.broken} gpufleet:health: ")
    assert outcome.comment.startswith(f"gpufleet: requeued 1 of at most 5 times. {outcome.broken} broke")
    losses = [float(line.split()[-1]) for line in outcome.undisturbed if line.startswith("step")]
    assert losses[-1] < losses[0]


@needs_pytorch
def test_no_thread_of_gloo_outlives_the_training_to_abort_its_exit():
    training.copy_example(lab.node(LOGIN))
    rank = "RANK=0 LOCAL_RANK=0 WORLD_SIZE=1 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500"
    script = "import os, train; train.main(); os.system(f'ps -Lo comm= {os.getpid()}')"

    printed = run(
        f'cd {training.FOLDER} && {rank} venv/bin/python -Bc "{script}" --steps=1 --checkpoint=$(mktemp -u)'
    )

    assert re.fullmatch(r"step 1 loss \S+(\npython)+", printed)


@pytest.mark.exercises("report")
@pytest.mark.usefixtures("history_looks_on_demand")
@pytest.mark.parametrize("is_seen", [True, False], ids=["seen running", "lost between two looks"])
def test_the_report_has_each_runs_gpus_and_blames_the_gpu_that_broke(tmp_path, is_seen):
    name, nodes = '=1+1 <b>{{ 6 * 7 }}\n"x', f"{NODE},{OTHER}"
    began = lab.time_after_all_faults(HEAD)
    good = submit("sleep 3", f"--gpus=3 --nodes=2 --job-name='{name}'", on=nodes)
    own_error = submit("sleep 2; false", "--gres=gpu:1", on=SMALL)
    wait_until(lambda: (shown(good), shown(own_error)) == ("COMPLETED", "FAILED"))
    lab.record_history(HEAD)
    task = start("--gres=gpu:2 --array=1-3%1 --partition=all,train", on=nodes) + "_1"
    lost = shown(task, "JobId")
    if is_seen:
        lab.record_history(HEAD)
    uuid, serial = (
        lab[NODE].check_output("nvidia-smi -i 0 --query-gpu=uuid,serial --format=csv,noheader").split(", ")
    )
    time.sleep(1)  # A run of no whole second has no hours.
    lab[NODE].check_output("lab-fault lost 0")
    wait_until(lambda: is_requeued(task))
    time.sleep(2)  # The history has whole seconds, and a report leaves out the one in which it begins.

    script = nvml.unpacked("trixie", "nvidia-driver-bin") / "usr/lib/nvidia/current/nvidia-bug-report.sh"
    shutil.copy(script, SHARED)
    lab[NODE].check_output(f"install /srv/shared/{script.name} /usr/local/bin")
    lab[NODE].check_output("sh -c 'echo SECRET > /home/admin/.nvidia-settings-rc'")
    since = time.strftime("%FT%TZ", time.gmtime(began))
    options = {"report_dir": str(tmp_path), "report_from": since, "report_prices": {"p5.48xlarge": 80}}
    played = lab.playbook_named("report").play(**options, report_node=NODE)
    report = json.loads((tmp_path / "report.json").read_text())
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig", newline="") as stream:
        runs = {row["job"]: row for row in csv.DictReader(stream)}

    assert played.changed == set()
    assert {
        job: (row["class"], float(row["gpus"])) for job, row in runs.items() if int(job) >= int(good)
    } == {
        good: ("used", 3),
        own_error: ("used", 1),
        lost: ("lost", 4),
    }
    assert runs[good]["name"] == f"'{name}"
    assert runs[lost]["partition"] in ("all", "train")
    first, last = map(
        int, run(f"SLURM_TIME_FORMAT=%s squeue -h -t all -j {good} -O StartTime,EndTime").split()
    )
    assert float(runs[good]["gpu_hours"]) * 3600 == pytest.approx(3 * (last - first), abs=0.01)
    assert float(runs[good]["cost"]) == pytest.approx(10 * 3 * (last - first) / 3600, abs=0.001)
    start_of, end_of = (datetime.fromisoformat(each).timestamp() for each in report["period"])
    gpus = sum(each["gpus"] for each in report["machines"])
    assert (gpus, report["gpu_hours"]["unknown"]) == (17, 0)
    assert report["gpu_hours"]["paid"] * 3600 == pytest.approx(gpus * (end_of - start_of), abs=0.1)
    blamed = itemgetter("node", "gpu_uuid", "gpu_serial", "jobs_ended")
    assert list(map(blamed, report["faults"])) == [(NODE, uuid, serial, 1)], report["faults"]

    with tarfile.open(tmp_path / f"support-{NODE}.tar.gz") as archive:
        texts = {Path(each.name).name: archive.extractfile(each).read().decode() for each in archive}
    assert f"{uuid}  serial number {serial}" in texts["summary.txt"]
    assert "79" in texts["kernel.log"]
    assert re.search(r"nvidia-smi --query\n", texts["nvidia-bug-report.log"])
    assert re.findall("name=python|SECRET|sleep", "".join(texts.values())) == []


@pytest.mark.parametrize(
    ("file", "text"),
    [("board_asset_tag", "i-bad"), ("product_uuid", "00000000-0000-0000-0000-000000000bad")],
    ids=["by the cloud's id", "by what it showed when it joined"],
)
def test_another_machines_logs_stay_out_of_the_archive_for_support(tmp_path, file, text):
    path = f"/sys/class/dmi/id/{file}"
    lab[NODE].check_output("echo %s > %s", text, path)
    try:
        played = lab.playbook_named("report").play(report_dir=str(tmp_path), report_node=NODE)
    finally:
        lab[NODE].check_output(f"rm {path}")

    with tarfile.open(tmp_path / f"support-{NODE}.tar.gz") as archive:
        texts = {Path(each.name).name: archive.extractfile(each).read().decode() for each in archive}
    assert sorted(texts) == ["faults.json", "summary.txt"]
    assert "another machine answers at its address" in texts["summary.txt"]
    assert f"The machine that answers for {NODE} is" in played.text


@pytest.mark.usefixtures("unwatched")
def test_a_job_does_not_start_while_any_of_its_nodes_is_broken_and_is_not_held():
    mark = "/srv/shared/started"
    run(f"sudo install -d -o admin {mark}")
    lab[NODE].check_output("lab-fault ecc 5")
    job = submit(f"mktemp -p {mark}", "--gres=gpu:1", on=f"{NODE},{OTHER}")

    wait_until(lambda: is_requeued(job))
    assert reason(NODE).startswith("gpufleet:health: ecc: ")
    assert (reason(OTHER), run(f"ls {mark}")) == (None, "")
    assert shown(job, "PriorityLong") != "0"

    mend(NODE)
    hurry(job)
    wait_until(lambda: shown(job) == "COMPLETED")
    assert len(run(f"ls {mark}").split()) == 1


@pytest.mark.usefixtures("unwatched")
def test_a_gpu_that_leaves_in_silence_is_found_after_the_job_and_only_its_task_is_requeued():
    array = start("--gres=gpu:1 --array=1-2 --mem=100", steps=2)
    last = f"{array}_2"  # It has the array's own number.
    gpu = run(f"scontrol -d show job {last} | grep -oP 'IDX:\\K\\d'")
    lab[NODE].check_output(f"lab-fault lost {gpu} --silently")

    wait_until(lambda: is_requeued(last))
    assert "has left the bus" in shown(last, "admin_comment")
    assert (shown(f"{array}_1"), shown(f"{array}_1", "RestartCnt")) == ("RUNNING", "0")

    # The other task, on a GPU that is well, now fails by itself.
    lab[NODE].check_output("pkill -fx '[^ ]*sleep 600'")
    wait_until(lambda: shown(f"{array}_1") == "FAILED")


def test_no_requeue_is_honoured_and_the_nodes_journal_says_why_it_failed():
    job = start("--gres=gpu:1 --no-requeue")
    lab[NODE].check_output("lab-fault lost 0")

    wait_until(lambda: shown(job) == "FAILED")
    assert f"{NODE} broke under it" in lab[NODE].check_output(f"journalctl -t gpufleet-health -g 'Job {job}'")


def test_a_job_that_is_cancelled_on_a_broken_gpu_stays_cancelled():
    job = start()
    lab[NODE].check_output("lab-fault xid 0 48")
    wait_until(lambda: reason(NODE))
    run(f"scancel {job}")
    wait_until(lambda: shown(job) == "CANCELLED")


def test_a_jobs_own_error_is_not_requeued_and_drains_nothing():
    job = start()
    lab[NODE].check_output("sh -ec \"lab-fault xid 0 31; pkill -SEGV -fx '[^ ]*sleep 600'\"")

    wait_until(lambda: shown(job) == "FAILED")
    assert (reason(NODE), shown(job, "RestartCnt")) == (None, "0")


def test_the_requeues_are_bounded_and_two_broken_nodes_count_once():
    job = start(on=f"{NODE},{OTHER}")
    run(f"sudo scontrol update JobId={job} AdminComment='ticket 7 gpufleet: requeued 4 of at most 5 times.'")
    lab[OTHER].check_output("lab-fault ecc 0")
    lab[NODE].check_output("lab-fault lost 0")
    wait_until(lambda: is_requeued(job))
    assert shown(job, "admin_comment").startswith(
        "ticket 7 gpufleet: requeued 5 of at most 5 times. lab-h100"
    )

    mend(NODE, OTHER)
    hurry(job)
    wait_until(lambda: lab[NODE].run("pgrep -fx '[^ ]*sleep 600'").succeeded)
    lab[NODE].check_output("lab-fault lost 0")
    wait_until(lambda: shown(job) == "FAILED")


def test_a_fatal_xid_drains_every_node_that_has_one_without_waiting_for_nvidia_smi():
    for node in GPU_NODES:
        lab[node].check_output(
            "sh -ec 'systemctl stop gpufleet-health.timer; lab-fault hang; lab-fault xid 0 119'"
        )
    # A reason that a check has written which waited for nvidia-smi would name the hang first.
    wait_until(lambda: all(map(reason, GPU_NODES)))
    assert all(reason(node).startswith("gpufleet:health: xid: Xid 119") for node in GPU_NODES)


def test_the_cap_holds_for_what_may_be_a_false_alarm_and_the_audit_alerts(tmp_path):
    for node in (NODE, OTHER):
        lab[node].check_output("sh -ec 'lab-fault nvlink-down 2; gpufleet-health'")
    assert reason(NODE).startswith("gpufleet:health: nvlink")
    assert run(f"timeout 60 srun -w {OTHER} --gres=gpu:1 printenv SLURMD_NODENAME") == OTHER

    lab.playbook_named("audit").play(audit_dir=str(tmp_path), fails=True)
    findings = json.loads((tmp_path / "audit.json").read_text())["findings"]
    assert [(each["node"], each["severity"]) for each in findings if each["check"] == "drain_cap"] == [
        (OTHER, "critical")
    ]


@pytest.mark.usefixtures("unwatched")
def test_a_hung_nvidia_smi_starts_no_job_and_one_slow_answer_costs_nothing():
    lab[OTHER].check_output("sh -ec 'systemctl stop gpufleet-health.timer; lab-fault slow 40'")
    lab[NODE].check_output("lab-fault hang")
    refused, delayed = submit("true", "--gres=gpu:1"), submit("true", "--gres=gpu:1", on=OTHER)

    wait_until(lambda: shown(delayed) == "COMPLETED")
    assert (reason(OTHER), shown(delayed, "RestartCnt")) == (None, "0")
    assert not lab[OTHER].file("/run/lab-faults/slow").exists

    wait_until(lambda: shown(refused, "RestartCnt") == "1")
    assert "nvidia-smi hangs" in reason(NODE)
