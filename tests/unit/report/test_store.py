"""The history's files, through crashes and years."""

import shutil

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._history import store
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError
from ansible_collections.gpufleet.cluster.plugins.modules import _history

from tests.unit.report.slurm import START, accounted, seconds, xid
from tests.unit.slurm.members import head, member, merged


def test_a_quiet_cluster_adds_nothing_and_a_finished_job_is_logged_once(slurm):
    slurm.start(1, g0=1)
    slurm.wait(10)
    slurm.end(1)
    slurm.wait(30)
    logs = {path: path.read_bytes() for path in slurm.history.glob("*.jsonl")}
    slurm.wait(600)
    assert {path: path.read_bytes() for path in slurm.history.glob("*.jsonl")} == logs
    assert sorted(content.count(b"\n") for content in logs.values()) == [2, 7]
    assert slurm.history.stat().st_mode & 0o777 == 0o700


def test_a_crash_after_the_logs_or_in_a_line_loses_and_doubles_nothing(slurm):
    slurm.start(1, g0=1)
    slurm.wait(20)
    before = (slurm.history / store.LATEST).read_bytes()
    slurm.wait(10)
    slurm.end(1)
    slurm.set("g1", "IDLE+DRAIN", xid(0))
    slurm.wait(10)
    (slurm.history / store.LATEST).write_bytes(before)
    for log in slurm.history.glob("*.jsonl"):
        log.write_bytes(log.read_bytes() + b'{"at":17')
    slurm.wait(20)
    report = slurm.report()
    assert (seconds(report), len(report["faults"])) == (
        {"paid": 960, "used": 30, "sick": 240, "idle": 690},
        1,
    )


def test_without_its_last_look_the_history_goes_on_and_the_time_between_is_unknown(slurm):
    slurm.wait(90)
    slurm.set("g1", "IDLE+DRAIN", "fan")
    slurm.wait(110)
    (slurm.history / store.LATEST).unlink()
    slurm.wait(120)
    assert seconds(slurm.report()) == {
        "paid": 16 * 320,
        "idle": 16 * 90 + 800,
        "unknown": 16 * 130,
        "maintenance": 800,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"format":2}\n', "has format 2, and this release reads 1"), (b'{"format":1}\n{]\n', "is damaged")],
)
def test_a_newer_or_damaged_log_is_refused_by_name(slurm, content, message):
    (slurm.history / "2026-11.machines.jsonl").write_bytes(content)
    with pytest.raises(NodeError, match=f"2026-11.machines.jsonl {message}"):
        slurm.account()


def test_a_month_begins_with_the_last_ones_states_and_can_also_stand_alone(slurm):
    slurm.wait(3590)
    slurm.now += 15
    slurm.wait(95)
    assert seconds(slurm.report(START + 3600)) == {"paid": 1600, "idle": 1600}
    (slurm.history / "2026-11.machines.jsonl").unlink()
    assert seconds(slurm.report()) == {"paid": 16 * 80, "idle": 16 * 80}


def test_a_run_that_the_accounting_keeps_telling_is_logged_once(slurm):
    slurm.accounted = accounted(1, 2, 5)
    slurm.wait(100)
    assert len(store.entries(slurm.history / store.runs_log(START))) == 1


def test_earlier_days_are_packed_and_the_oldest_months_go(tmp_path, monkeypatch):
    for month in ("2024-08", "2024-09", "2026-10", "2026-11"):
        for name in (f"{month}.machines.jsonl", f"{month}-29.runs.jsonl", f"{month}-30.runs.jsonl"):
            store.append(tmp_path / name, [[1] * 500])
    store.tidy(tmp_path, START)
    assert sorted({path.name[:7] for path in tmp_path.iterdir()}) == ["2024-09", "2026-10", "2026-11"]
    monkeypatch.setattr(store, "KEPT_BYTES", 3400)
    store.append(tmp_path / "2026-11-29.runs.jsonl", [[2]])  # The clock has gone back.
    store.tidy(tmp_path, START)
    assert sorted(path.name for path in tmp_path.glob("2026-11*")) == [
        "2026-11-29.runs.jsonl.gz",
        "2026-11-30.runs.jsonl",
        "2026-11.machines.jsonl",
    ]
    assert sorted({path.name[:7] for path in tmp_path.iterdir()}) == ["2026-10", "2026-11"]
    assert store.entries(tmp_path / "2026-11-29.runs.jsonl.gz") == [[1] * 500, [2]]


def test_a_new_controller_adopts_the_copy_unless_its_disk_has_a_history(slurm, tmp_path):
    slurm.wait(20)
    copy = shutil.copytree(slurm.history, tmp_path / "copy")
    slurm.wait(20)
    slurm.set("g0", "IDLE+DRAIN", "fan")
    slurm.wait(20)
    slurm.set("g0")
    slurm.wait(20)
    store.adopt(copy, slurm.history)
    assert seconds(slurm.report()) == {"paid": 1280, "idle": 968, "maintenance": 312}
    shutil.rmtree(slurm.history)
    slurm.now += 540
    store.adopt(copy, slurm.history)
    assert seconds(slurm.report()) == {"paid": 16 * 620, "idle": 320, "unknown": 16 * 600}


def test_the_files_are_handed_out_in_parts(slurm, monkeypatch):
    for job in range(1, 4):
        slurm.start(job, g0=1)
        slurm.wait(20)
        slurm.end(job)
        slurm.wait(20)
        slurm.now += store.DAY
        slurm.look()
    monkeypatch.setattr(store, "FOLDER", slurm.history)
    monkeypatch.setattr(_history, "_BYTES_AT_ONCE", 1)
    parts = [_history._files([START, slurm.now], "")]
    while parts[-1]["last"]:
        parts.append(_history._files([START, slurm.now], parts[-1]["last"]))
    names = [name.removesuffix(".gz") for part in parts for name in part["files"]]
    assert len(parts) > 2
    assert names == [
        store.LATEST,
        *sorted(path.name.removesuffix(".gz") for path in slurm.history.glob("2*")),
    ]


def test_the_record_keeps_the_ids_of_a_gpu_that_tells_none_unless_the_machine_is_another():
    def boards(*uuids):
        return [
            {"address": f"0000:0{slot}:00.0", "minor": slot, "uuid": uuid, "serial": None}
            for slot, uuid in enumerate(uuids)
        ]

    def after(**node):
        before = merged(head(), member("g0", gpus=["l4"] * 2, boards=boards("a", "b")))
        return merged(head(), member("g0", gpus=["l4"] * 2, **node), before=before)["nodes"]["g0"]["boards"]

    assert after(boards=boards("a", None)) == after(boards=boards(None, None)) == boards("a", "b")
    assert after(boards=boards("c")) == boards("c")  # It was started again on another host.
    assert after(boards=boards("b")) == boards("b")
    assert after(boards=[], machine="i-new") == []
