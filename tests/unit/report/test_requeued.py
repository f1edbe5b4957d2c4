"""A run that its node's check requeues is lost once, whichever of the queue, sacct and the comment has it."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._history import queue, requeued

from tests.unit.report.slurm import BROKE, START, accounted, classes, seconds, xid

with_and_without_accounting = pytest.mark.parametrize("has_accounting", [False, True])


def fail(slurm):
    """Returns the comment that the node's epilog is about to write."""
    slurm.complete(1, "g1", restarts=1)
    return BROKE + requeued.describe(1)


def used_and_lost(slurm):
    slurm.wait(200)
    found = seconds(slurm.report())
    return found.get("used", 0), found.get("lost", 0)


@with_and_without_accounting
@pytest.mark.parametrize("start", [2, 15], ids=["between two looks", "across a look"])
def test_a_run_that_a_fault_ends_at_once_is_lost_once(slurm, start, has_accounting):
    slurm.wait(start)
    slurm.start(1, g0=2, g1=2)
    slurm.wait(7)
    slurm.set("g1", "ALLOCATED+DRAIN", xid(1))
    slurm.requeue(1, fail(slurm))
    slurm.accounted = accounted(1, start, start + 7, "REQUEUED") if has_accounting else None
    slurm.wait(600)
    slurm.start(1, g0=2)
    slurm.wait(30)
    slurm.end(1)
    slurm.wait(40)
    report = slurm.report()
    assert classes(slurm) == [("1", "lost", "Xid 79"), ("1", "used", "")]
    assert (seconds(report)["lost"], seconds(report)["used"]) == (4 * 7, 2 * 30)
    assert [(each["gpu_uuid"], each["jobs_ended"]) for each in report["faults"]] == [("GPU-i-1-1", 1)]


def test_the_parts_of_a_job_do_not_each_count_the_run_in_their_comment(slurm):
    slurm.start(1, g0=1)
    slurm.start(2, g1=3)
    slurm.wait(7)
    slurm.complete(2, "g1", restarts=1)
    comment = BROKE + requeued.describe(2)
    slurm.requeue(1, comment)
    slurm.requeue(2, comment)
    slurm.wait(20)
    assert seconds(slurm.report())["lost"] == 3 * 7


@with_and_without_accounting
@pytest.mark.parametrize("is_seen_completing", [False, True])
def test_it_is_lost_though_an_admins_drain_hides_the_fault(slurm, has_accounting, is_seen_completing):
    slurm.start(1, g0=2, g1=2)
    slurm.set("g1", "ALLOCATED+DRAIN", "firmware", by="bob")
    slurm.wait(7)
    slurm.jobs[1]["admin_comment"] = fail(slurm)
    slurm.wait(15 * is_seen_completing)
    slurm.requeue(1)
    slurm.accounted = accounted(1, 0, 7, "REQUEUED") if has_accounting else None
    assert used_and_lost(slurm) == (0, 4 * 7)


@with_and_without_accounting
def test_a_requeue_in_the_middle_of_a_look_does_not_hide_it(slurm, monkeypatch, has_accounting):
    slurm.start(1, g0=2, g1=2)
    slurm.wait(19)
    comment, allocations = fail(slurm), queue.allocations
    with monkeypatch.context() as during:
        during.setattr(queue, "allocations", lambda: slurm.requeue(1, comment) or allocations())
        slurm.wait(1)
    slurm.accounted = accounted(1, 0, 19, "REQUEUED") if has_accounting else None
    assert used_and_lost(slurm) == (0, 4 * 19)


def test_it_does_not_hide_the_earlier_runs_that_the_accounting_has_yet_to_tell_of(slurm):
    slurm.accounted = []
    for start, end in ((4000, 7000), (7200, 7800)):
        slurm.now = START + start
        slurm.start(1, g0=2, g1=2)
        slurm.now = START + end
        slurm.requeue(1, fail(slurm))
        slurm.accounted += accounted(1, start, end, "REQUEUED")
    assert sum(used_and_lost(slurm)) == 4 * (3000 + 600)


def test_it_is_charged_to_the_partition_that_it_ran_in(slurm):
    slurm.start(1, g1=2)
    slurm.wait(7)
    slurm.requeue(1, fail(slurm))
    slurm.jobs[1]["Partition"] = "train,all"  # A waiting job has all that it asked for.
    assert list(slurm.report()["job_partitions"]) == ["all"]
