"""Machines that stop and start again, and times when the recorder or slurmdbd is away."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._history.review import review

from tests.unit.report.slurm import START, accounted, seconds

HOUR = 3600
DOWN = ("DOWN+NOT_RESPONDING", "Not responding", "slurm")


def runs(slurm):
    slurm.report()
    return [(row["user"], row["ending"], round(HOUR * float(row["gpu_hours"]))) for row in slurm.rows("runs")]


def test_an_inventory_ends_a_machine_that_slurm_has_not_missed_yet(slurm):
    slurm.wait(40)
    slurm.declare("g1")
    slurm.wait(61)
    slurm.set("g1", *DOWN)
    slurm.wait(899)
    assert [seconds(each) for each in slurm.report()["machines"]] == [
        {"paid": 8000, "idle": 8000},
        {"paid": 800, "idle": 800},
    ]


def test_a_run_stays_lost_when_its_machine_starts_again(slurm):
    slurm.start(1, g0=8, g1=8)
    slurm.wait(41)
    slurm.set("g1", *DOWN)
    slurm.requeue(1)
    slurm.declare("g1")
    slurm.wait(100)
    slurm.add("g1", "i-1")
    slurm.declare()
    slurm.wait(100)
    assert seconds(slurm.report())["lost"] == 16 * 41


def test_a_cluster_that_is_switched_off_at_night_has_no_lemons(slurm):
    for _ in range(3):
        slurm.now += 12 * HOUR
        slurm.set("g1", "DOWN", "Node unexpectedly rebooted", by="slurm")
        slurm.wait(20)
        slurm.set("g1")
        slurm.wait(40)
    assert slurm.report()["lemons"] == []


def test_a_machine_that_is_given_fewer_gpus_pays_for_fewer(slurm):
    slurm.nodes["g1"]["gpus"] = slurm.nodes["g1"]["gpus"][:1]
    slurm.declared["g1"]["gpus"] = 1
    slurm.declare()
    slurm.wait(120)
    assert seconds(slurm.report()["machines"][1])["paid"] == 8 * 20 + 100


@pytest.mark.parametrize("failures", [0, 1])
def test_accounting_tells_the_end_of_a_run_that_slurm_forgot_during_a_long_gap(slurm, failures):
    slurm.accounted = []
    slurm.start(1, g0=2, g1=2)
    slurm.wait(100)
    slurm.now += 10 * HOUR
    del slurm.jobs[1]
    slurm.accounted = "down"
    slurm.wait(20 * failures)
    slurm.accounted = [*accounted(1, 0, 9 * HOUR), *accounted(2, 9 * HOUR, 10 * HOUR, "TIMEOUT")]
    slurm.wait(400)
    assert runs(slurm) == [("ada", "COMPLETED", 36 * HOUR), ("ada", "TIMEOUT", 4 * HOUR)]
    assert max(end - start for start, end in slurm.windows) < 2 * HOUR


def test_the_audit_tells_of_an_accounting_that_stays_silent(slurm):
    slurm.accounted = "down"
    slurm.wait(600)
    assert review(slurm.history, slurm.now)["problem"] == "slurmdbd has not told of the last 10 minutes."
    slurm.accounted = []
    slurm.wait(20)
    assert review(slurm.history, slurm.now)["problem"] is None


def test_a_controller_that_counts_from_one_again_merges_no_jobs(slurm):
    slurm.start(1, g0=8)
    slurm.wait(100)
    slurm.now += 600
    slurm.start(1, user="bob", g0=1)
    slurm.wait(40)
    assert runs(slurm) == [("ada", "UNKNOWN", 800), ("bob", "RUNNING", 40)]


def test_a_job_whose_nodes_had_to_boot_has_one_run(slurm):
    slurm.start(1, state="CONFIGURING", g0=8)
    slurm.wait(50)
    slurm.jobs[1] |= {"State": "RUNNING", "StartTime": START + 50}
    slurm.wait(50)
    assert runs(slurm) == [("ada", "RUNNING", 400)]
