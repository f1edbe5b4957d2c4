"""From what Slurm shows, through the history, to the classes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.report.slurm import START, Slurm, accounted, seconds, xid


def by_machine(report):
    return {each["id"]: seconds(each) for each in report["machines"]}


def wastes(report):
    return {(each["kind"], each["cause"]): round(3600 * each["gpu_hours"]) for each in report["wastes"]}


def test_a_run_is_counted_to_the_second_with_each_nodes_own_gpus(slurm):
    slurm.wait(23)
    slurm.start(1, g0=2, g1=1)
    slurm.start(2, user="bob", g0="gpu:h100:1(IDX:5)")
    slurm.start(3, user="cpu", g1="")
    slurm.wait(7)
    slurm.end(2, "FAILED")  # between two looks
    slurm.wait(43)
    slurm.end(1)
    slurm.wait(27)
    report = slurm.report()
    assert by_machine(report) == {
        "i-0": {"paid": 800, "used": 107, "idle": 693},
        "i-1": {"paid": 800, "used": 50, "idle": 750},
    }
    assert {name: round(3600 * each["gpu_hours"]) for name, each in report["users"].items()} == {
        "ada": 150,
        "bob": 7,
    }
    assert (report["accounts"]["vision"]["runs"], list(report["job_partitions"])) == (2, ["all"])
    assert [
        seconds(each[name])
        for each, name in ((report["gpu_models"], "h100"), (report["partitions"], "train"))
    ] == [seconds(report)] * 2


def test_a_run_is_cut_at_the_periods_edges_also_where_it_ends_days_later_or_not_at_all(slurm):
    slurm.start(1, g0=1)
    slurm.start(2, g1=2)
    slurm.wait(3700)
    slurm.end(1)
    slurm.wait(100)
    assert seconds(slurm.report(START + 100, START + 200)) == {"paid": 1600, "used": 300, "idle": 1300}
    assert seconds(slurm.report(START + 3600)) == {"paid": 3200, "used": 500, "idle": 2700}
    assert {day: seconds(each)["used"] for day, each in slurm.report()["days"].items()} == {
        "2026-11-30": 3 * 3600,
        "2026-12-01": 500,
    }


@pytest.mark.parametrize(
    ("flags", "reason", "kind", "cause"),
    [
        ("IDLE+DRAIN", xid(0), "sick", "Xid 79"),
        ("IDLE+DRAIN", "gpufleet:health: ecc (+1): GPU has errors | gpufleet:admin: see", "sick", "ecc"),
        ("IDLE+DRAIN", "gpufleet:test: nccl: slow", "sick", "nccl"),
        ("DOWN+NOT_RESPONDING", "Not responding", "sick", "not responding"),
        ("IDLE+DRAIN", "Kill task failed (JobId=4)", "sick", "Slurm: Kill task failed"),
        ("IDLE+DRAIN", "new firmware", "maintenance", "an admin's drain"),
        ("IDLE+DRAIN", "gpufleet:upgrade: driver", "maintenance", "an upgrade"),
        ("IDLE+DRAIN", "gpufleet:cloud: spot", "maintenance", "the cloud's interruption"),
        ("DOWN+DRAIN+NOT_RESPONDING", "gpufleet:cloud: spot", "unknown", ""),
        ("IDLE+DRAIN", "gpufleet:reconcile: not checked yet", "unready", "not joined"),
        ("IDLE+DRAIN", "gpufleet:retire: old", "unready", "retired"),
    ],
)
def test_a_node_that_is_out_has_its_cause_from_the_second_of_its_drain(slurm, flags, reason, kind, cause):
    slurm.start(1, g0=2)
    slurm.wait(25)
    slurm.set("g0", flags, reason)
    slurm.wait(75)
    assert wastes(slurm.report()) == {("idle", "with no job waiting"): 800 + 6 * 25, (kind, cause): 6 * 75}


def test_idle_time_is_shown_apart_while_a_job_waits_for_gpus_in_its_partition(slurm):
    slurm.start(1, g0=8, g1=6)
    for job, change in enumerate(
        ({"Reason": "Dependency"}, {"Partition": "other"}, {"tres-per-node": "N/A"}), 2
    ):
        slurm.start(job, state="PENDING")
        slurm.jobs[job] |= change
    slurm.wait(39)
    slurm.start(9, state="PENDING")
    slurm.wait(60)
    slurm.end(9, "CANCELLED")
    slurm.wait(21)
    slurm.wait(2000)  # The chart's steps are then longer than a look.
    report = slurm.report()
    assert wastes(report) == {("idle", "while jobs waited"): 120, ("idle", "with no job waiting"): 4120}
    assert round(3600 * report["idle_gpu_hours_while_jobs_waited"]) == 120


def test_a_run_that_is_first_seen_while_it_completes_has_all_its_nodes(slurm):
    slurm.start(1, g0=8, g1=8)
    slurm.wait(17)
    slurm.complete(1, "g1")
    slurm.wait(10)
    slurm.end(1)
    slurm.jobs[1]["EndTime"] = START + 17
    assert seconds(slurm.report())["used"] == 16 * 17


def test_a_job_that_shrinks_gives_its_nodes_back(slurm):
    slurm.start(1, g0=8, g1=8)
    slurm.wait(99)
    slurm.jobs[1] |= {"NodeList": "g0", "gres": {"g0": slurm.jobs[1]["gres"]["g0"]}}
    slurm.wait(101)
    assert {key: each["used"] for key, each in by_machine(slurm.report()).items()} == {
        "i-0": 1600,
        "i-1": 800,
    }


def test_a_controllers_own_gpus_have_their_own_cause(slurm):
    slurm.add("head", "i-8", joins=False)
    slurm.declare()
    slurm.wait(40)
    assert wastes(slurm.report())["unready", "takes no jobs"] == 160


def test_mig_devices_are_not_taken_for_unused(slurm):
    slurm.add("g1", "i-1", gpus=[{"type": "7g.80gb", "minor": 0, "capabilities": [1, 2]}])
    slurm.wait(99)
    slurm.accounted = accounted(1, 0, 99, used="gres/gpuutil=0")
    assert slurm.report()["unused_gpu_hours"] is None


def test_a_run_that_ends_between_slurms_samples_is_not_taken_for_unused(slurm):
    slurm.wait(19)
    slurm.accounted = accounted(1, 0, 19, used="gres/gpuutil=0")
    assert slurm.report()["unused_gpu_hours"] is None


def test_a_test_is_maintenance_and_charged_to_nobody(slurm):
    slurm.start(1, user="root", name="gpufleet-verify-1", g0=8)
    slurm.start(2, name="gpufleet-verify-1", g1=1)
    slurm.wait(20)
    report = slurm.report()
    assert (wastes(report)["maintenance", "a test"], list(report["users"])) == (160, ["ada"])
    assert round(3600 * report["allocated_gpu_hours"]) == 180
    slurm.end(1)
    slurm.wait(20)
    assert round(3600 * slurm.report(START + 30)["allocated_gpu_hours"]) == 10


def test_mig_devices_share_their_gpu_by_their_slices(slurm):
    kinds = [("3g.40gb", 0), ("2g.20gb", 0), ("1g.10gb", 0), ("1c.3g.40gb", 1), ("2c.3g.40gb", 1)]
    devices = [{"type": kind, "minor": minor, "capabilities": [1, 2]} for kind, minor in kinds]
    slurm.add("g1", "i-1", gpus=[*devices, {"type": "h100", "minor": 2}])
    slurm.start(1, g1="gpu:3g.40gb:1(IDX:0),gpu:h100:1(IDX:5)")
    slurm.start(2, user="bob", g1="gpu:1c.3g.40gb:1(IDX:3)")
    slurm.wait(60)
    assert {name: round(3600 * each["gpu_hours"]) for name, each in slurm.report()["users"].items()} == {
        "ada": 90,
        "bob": 20,
    }


def test_a_machine_is_unready_from_its_boot_until_it_joins_or_for_ever(slurm):
    slurm.wait(100)
    slurm.add("g2", "i-2", joins=False, since=START + 40)
    slurm.add("g3", "i-3", joins=False)
    slurm.declare()
    slurm.wait(59)
    slurm.add("g2", "i-2")
    slurm.wait(41)
    found = by_machine(slurm.report())
    assert (found["i-2"], found["i-3"]) == (
        {"paid": 1280, "unready": 960, "idle": 320},
        {"paid": 800, "unready": 800},
    )


def test_the_time_before_the_history_and_in_a_gap_is_unknown_but_its_runs_are_not(slurm):
    slurm.add("g2", "i-2", since=START - 1000, was_in_slurm=True)
    slurm.declare()
    slurm.start(1, g0=1)
    slurm.wait(20)
    slurm.now += 580
    slurm.look()
    slurm.wait(20)
    found = by_machine(slurm.report(START - 5000))
    assert found["i-0"] == {"paid": 8 * 620, "used": 620, "idle": 7 * 40, "unknown": 7 * 580}
    assert found["i-2"] == {"paid": 8 * 1620, "idle": 8 * 20, "unknown": 8 * 1600}
    assert seconds(slurm.report(START + 620, START + 700)) == {"paid": 24 * 80, "unknown": 24 * 80}


def test_a_destroyed_machine_is_unknown_from_its_last_sign_of_life_until_an_inventory_lacks_it(slurm):
    slurm.wait(110)
    slurm.set("g1", "DOWN+NOT_RESPONDING", "Not responding", by="slurm")
    slurm.wait(89)
    assert wastes(slurm.report())["sick", "not responding"] == 8 * 89
    slurm.wait(1)
    slurm.declare("g1")
    slurm.wait(100)
    report = slurm.report()
    assert by_machine(report)["i-1"] == {"paid": 1600, "idle": 800, "unknown": 800}
    assert ([each["gone_at"] for each in report["machines"]], report["faults"]) == (
        [None, "2026-11-30T23:03:20Z"],
        [],
    )


def test_a_silent_machine_that_no_inventory_has_lacked_is_still_paid_for(slurm):
    slurm.add("g2", "i-2")
    slurm.wait(30)
    slurm.set("g2", "DOWN+NOT_RESPONDING", "Not responding")
    slurm.wait(30)
    assert by_machine(slurm.report())["i-2"] == {"paid": 320, "idle": 80, "sick": 240}


def test_a_machines_start_outlasts_the_next_inventory(slurm):
    slurm.add("g2", "i-2", joins=False, since=START - 100)
    slurm.declare()
    slurm.add("g2", "i-2", joins=False)
    slurm.declare()
    slurm.wait(20)
    assert by_machine(slurm.report(START - 500))["i-2"] == {"paid": 960, "unready": 960}


def test_a_renamed_machine_stays_one_and_a_replaced_one_is_two(slurm):
    slurm.start(1, g1=1)
    slurm.wait(39)
    slurm.end(1)
    slurm.wait(20)
    del slurm.nodes["g0"]
    slurm.add("first", "i-0")
    slurm.add("g1", "i-9")
    slurm.wait(1)
    slurm.declare("g0")
    slurm.start(2, g1=2)
    slurm.wait(40)
    rows = [
        (each["name"], each["former_names"], each["id"], seconds(each)) for each in slurm.report()["machines"]
    ]
    assert [(*about, own["paid"], own.get("used")) for *about, own in rows] == [
        ("first", ["g0"], "i-0", 800, None),
        ("g1", [], "i-1", 480, 39),
        ("g1", [], "i-9", 320, 80),
    ]


def test_machines_without_an_id_or_with_the_same_go_by_name(tmp_path, monkeypatch):
    slurm = Slurm(tmp_path, monkeypatch)
    for name, machine in (("a", ""), ("b", "100"), ("c", "100")):
        slurm.add(name, machine)
    slurm.add("cpu", "i-5", joins=False)
    slurm.declared["cpu"]["gpus"] = 0
    slurm.declare()
    slurm.look()
    slurm.wait(20)
    assert by_machine(slurm.report()) == {name: {"paid": 160, "idle": 160} for name in "abc"}


def test_accounting_adds_the_runs_that_no_look_met_and_the_gpus_that_were_never_used(slurm):
    slurm.accounted = "down"
    slurm.start(3, g0=3, g1=1)
    slurm.wait(79)
    assert "slurmdbd gave no answer" in slurm.look()
    slurm.end(3)
    slurm.accounted = [
        *accounted(1, 2, 5, "REQUEUED", "gres/gpuutil=90"),
        *accounted(1, 8, 18, "CANCELLED by 0"),
        *accounted(3, 0, 79, used="cpu=1,gres/gpuutil=0"),
    ]
    slurm.wait(41)
    report = slurm.report()
    assert {key: each["used"] for key, each in by_machine(report).items()} == {
        "i-0": 26 + 237,
        "i-1": 26 + 79,
    }
    assert [round(3600 * each["unused_gpu_hours"]) for each in (report, report["users"]["ada"])] == [316, 316]
    assert [row["peak_utilization"] for row in slurm.rows("runs")] == ["0", "90", ""]


ACTIONS = ("start", "end", "requeue", "fault", "silence", "resume", "replace", "destroy", "gap", "wait")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 2), st.integers(1, 70)), max_size=25),
    st.integers(0, 300),
)
def test_the_classes_always_add_up_to_the_machines_lives(steps, skipped):
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        slurm, lives = Slurm(Path(folder), patch), {}

        def declare(name, machine):
            """Every change of the inventory is looked at, so that each life is known to the second."""
            if name in slurm.declared:
                lives[slurm.declared[name]["id"]][1] = slurm.now
                del slurm.nodes[name], slurm.declared[name]
            if machine:
                slurm.add(name, machine)
                lives[machine] = [slurm.now, None]
            slurm.declare()
            slurm.look()

        for index in range(3):
            declare(f"g{index}", f"i-{index}")
        for number, (action, index, pause) in enumerate(steps, 10):
            name, running = (
                f"g{index}",
                [job for job, each in slurm.jobs.items() if each["State"] == "RUNNING"],
            )
            slurm.wait(pause)
            if action == "start" and name in slurm.nodes:
                slurm.start(number, user=f"u{index}", **{name: 1 + pause % 8})  # It may overbook the node.
            elif action in ("end", "requeue") and running:
                getattr(slurm, action)(running[0])
            elif action in ("fault", "silence", "resume"):
                slurm.set(
                    name, *{"fault": ("IDLE+DRAIN", xid(0)), "silence": ("IDLE*",), "resume": ()}[action]
                )
            elif action in ("replace", "destroy"):
                declare(name, f"i-{number}" * (action == "replace"))
            elif action == "gap":
                slurm.now += 200
        slurm.wait(skipped + 1)
        report, since = slurm.report(START + skipped), START + skipped

    paid = sum(8 * max((end or slurm.now) - max(start, since), 0) for start, end in lives.values())
    hours = report["gpu_hours"]
    assert 3600 * hours.pop("paid") == pytest.approx(paid, abs=0.1)
    assert min(hours.values()) >= 0
    for parts in (
        hours.values(),
        [each["gpu_hours"]["paid"] for each in report["machines"]],
        [each["gpu_hours"]["paid"] for each in report["days"].values()],
        [hours["used"], *(each["gpu_hours"] for each in report["wastes"])],
    ):
        assert 3600 * sum(parts) == pytest.approx(paid, abs=0.1)
    held = sum(each["gpu_hours"] for each in report["users"].values())
    assert held == pytest.approx(hours["used"] + hours["lost"], abs=1e-4)
