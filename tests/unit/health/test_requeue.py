import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import requeue
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.findings import fails_jobs, finding
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError, Outcome

# As on HGX boards, the minor numbers are not in the order of the bus.
MINORS = {"a": 2, "b": 0, "c": 1}


def fault(check, gpu=None, subject=None):
    return finding(check, "critical", f"{check} on {gpu}", "reboot", gpu=gpu, subject=subject)


LOST = [fault("gpu_count", "a", "lost"), fault("gpu_count", None, "expected")]


@pytest.mark.parametrize(
    ("faults", "minors", "gpus", "is_reached"),
    [
        (LOST, MINORS, "2", True),
        (LOST, MINORS, "0", True),
        (LOST, MINORS, "1", False),
        (LOST, MINORS, None, False),
        ([fault("xid", "a"), LOST[1]], MINORS, "1", True),  # which one is gone is not known
        (LOST, {**MINORS, "b": None}, "1", True),  # MIG
        (LOST, {"a": 2, "b": 0}, "1", True),
        ([fault("xid", "z")], MINORS, "0", True),
        ([fault("sxid")], MINORS, "0", True),
        ([fault("sxid")], MINORS, None, False),
        ([fault("mounts")], {}, None, True),
    ],
)
def test_a_fault_reaches_the_jobs_that_have_its_gpu(faults, minors, gpus, is_reached):
    environment = {"SLURM_JOB_GPUS": gpus} if gpus else {}
    assert bool(requeue.causes(faults, minors, environment)) == is_reached


@pytest.mark.parametrize(
    ("check", "subject", "fails"),
    [
        ("gpu_count", "lost", True),
        ("gpu_count", "expected", False),
        ("xid", "79", True),
        ("xid", "109", False),
        ("nvlink", "down", False),
        ("mounts", "missing:/data", True),
        ("mounts", "silent:/data", False),
    ],
)
def test_which_findings_are_known_to_fail_jobs(check, subject, fails):
    assert fails_jobs(fault(check, subject=subject)) == fails
    assert not fails_jobs({**fault(check, subject=subject), "severity": "warning"})


@pytest.fixture
def scontrol(monkeypatch):
    """Gives the calls of scontrol for what squeue prints."""
    calls = []

    def after(queue, *, refuses=False, check="xid", shown=None, **environment):
        def run(program, *arguments, **_):
            if program == "squeue":
                return Outcome(0, queue)
            calls.append(" ".join(arguments))
            return Outcome(int(refuses), stderr="Job is pending execution")

        monkeypatch.setattr(requeue, "run", run)
        answer = Outcome(0, shown) if shown else Outcome(1, stderr="Socket timed out")
        monkeypatch.setattr(requeue.requeued.queue, "run", lambda *_, **__: answer)
        requeue.after_fault({"SLURM_JOB_ID": "7", **environment}, "n0", fault(check, "a"), 2)
        return calls

    after.calls = calls
    return after


def comment(job, count, before=""):
    text = f"gpufleet: requeued {count} of at most 2 times. n0 broke under it: xid on a"
    return f"update JobId={job} AdminComment={before}{text}"


@pytest.mark.parametrize(
    ("queue", "calls"),
    [
        ("7|7|1|1|NonZeroExitCode|(null)|", ["requeue 7", comment(7, 1)]),
        ("7|7|1|1|RaisedSignal:6(Aborted)|a|b|", ["requeue 7", comment(7, 1, "a|b ")]),
        ("7|7|1|1|TimeLimit|gpufleet: requeued 1 of at most 2 times. x|", ["requeue 7", comment(7, 2)]),
        ("7|7|1|1|NonZeroExitCode|gpufleet: requeued 2 of at most 2 times. x|", []),
        ("7|7|1|0|NonZeroExitCode|(null)|", []),
        ("7|7|0|1|NonZeroExitCode|(null)|", []),
        ("7|7|1|1|None|(null)|", []),
        ("7|7|1|1|OutOfMemory|(null)|", []),
        ("8|7_1|1|1|None|(null)|\n7|7_2|1|1|NonZeroExitCode|(null)|", ["requeue 7_2", comment("7_2", 1)]),
    ],
)
def test_only_a_batch_job_that_failed_and_allows_it_is_requeued(scontrol, queue, calls):
    assert scontrol(queue) == calls


def test_the_comment_keeps_the_run_that_slurm_forgets(scontrol):
    shown = (
        "JobId=7 JobName=x\n   StartTime=60 EndTime=67 Deadline=N/A\n   Partition=a AllocNode:Sid=h:1\n"
        "   JOB_GRES=gpu:h100:4,gpu:l4:1\n     Nodes=n[0-2] CPU_IDs=0-1 Mem=1 GRES=\n"
    )
    run = "job 7 had gpu:h100:4,gpu:l4:1 on n[0-2] in a from 1970-01-01T00:01:00Z to 1970-01-01T00:01:07Z"
    assert scontrol("7|7|1|1|NonZeroExitCode||", shown=shown) == ["requeue 7", f"{comment(7, 1)} ({run})"]


def test_a_mount_is_not_blamed_for_a_time_limit(scontrol):
    assert scontrol("7|7|1|1|TimeLimit|(null)|", check="mounts") == []


def test_a_heterogeneous_job_is_requeued_by_its_leader(scontrol):
    assert scontrol("6|6+0|1|1|NonZeroExitCode||", SLURM_HET_JOB_ID="6")[0] == "requeue 6"


def test_the_node_that_comes_second_leaves_the_count_alone(scontrol):
    with pytest.raises(NodeError, match="pending"):
        scontrol("7|7|1|1|NonZeroExitCode|(null)|", refuses=True)
    assert scontrol.calls == ["requeue 7"]
