"""Which runs were lost, to which fault, and who keeps having faults."""

import json
import re
import tarfile

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._history import evidence, store
from ansible_collections.gpufleet.cluster.plugins.module_utils._history.review import review
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import Outcome
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.report import support
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.audit.fleets import found, join, member
from tests.unit.report.slurm import BROKE, START, address, classes, seconds, xid


def outage(slurm, name, reason):
    slurm.set(name, "IDLE+DRAIN", reason)
    slurm.wait(20)
    slurm.set(name)
    slurm.wait(20)


def test_a_requeued_jobs_first_run_is_lost_on_all_nodes_and_blamed_on_one(slurm):
    slurm.start(1, g0=8, g1=8)
    slurm.wait(45)
    slurm.set("g1", "ALLOCATED+DRAIN", xid(3))
    slurm.wait(5)
    slurm.set("g0", "ALLOCATED+DRAIN", xid(0, 74))
    slurm.requeue(1, BROKE)
    slurm.wait(29)
    slurm.set("g0")
    slurm.wait(1)
    slurm.start(1, g0=8)
    slurm.wait(20)
    slurm.requeue(1)  # by its owner
    slurm.wait(20)
    report = slurm.report()
    assert classes(slurm) == [("1", "lost", "Xid 79"), ("1", "used", "")]
    assert seconds(report) == {"paid": 1920, "lost": 800, "used": 160, "sick": 8 * 100, "idle": 160}
    assert [
        (
            each["machine_id"],
            each["gpu_uuid"],
            each["gpu_serial"],
            each["jobs_ended"],
            round(3600 * each["gpu_hours"]),
        )
        for each in report["faults"]
    ] == [("i-1", "GPU-i-1-3", "S-i-1-3", 1, 800 + 560), ("i-0", "GPU-i-0-0", "S-i-0-0", 0, 240)]


@pytest.mark.parametrize(
    ("reason", "later", "ending", "cause"),
    [
        (xid(1), 5, "FAILED", "Xid 79"),
        (xid(5), 5, "FAILED", ""),  # another job's GPU
        (xid(1), 1000, "FAILED", ""),
        (xid(1), 5, "COMPLETED", ""),
        (xid(1), 5, "CANCELLED", ""),
        ("gpufleet:health: mounts: /data is stale", 5, "FAILED", "mounts"),
        ("gpufleet:cloud: spot", 30, "REQUEUED", "the cloud's interruption"),
        ("new firmware", 5, "FAILED", ""),
        (None, 5, "FAILED", ""),
        (None, 5, "NODE_FAIL", "not responding"),
    ],
)
def test_a_run_is_lost_only_where_its_machine_ended_it(slurm, reason, later, ending, cause):
    slurm.start(1, g0=2)
    slurm.wait(30)
    slurm.set("g0", "MIXED+DRAIN" if reason else "MIXED", reason)
    slurm.wait(later)
    slurm.requeue(1) if ending == "REQUEUED" else slurm.end(1, ending)
    slurm.wait(20)
    slurm.report()
    assert classes(slurm) == [("1", "lost" if cause else "used", cause)]


def test_a_requeued_run_that_is_slow_to_complete_on_one_node_is_lost_on_all(slurm):
    slurm.start(1, g0=8, g1=8)
    slurm.wait(50)
    slurm.set("g1", "ALLOCATED+DRAIN", xid(3))
    slurm.complete(1, "g1", restarts=1)
    slurm.wait(60)
    slurm.requeue(1, BROKE)
    slurm.wait(20)
    report = slurm.report()
    assert (seconds(report)["lost"], report["faults"][0]["jobs_ended"]) == (800, 1)
    assert store.entries(slurm.history / store.runs_log(slurm.now))[0][-2] == "i-1"  # as its epilog found
    assert classes(slurm) == [("1", "lost", "Xid 79")]


@pytest.mark.parametrize(
    ("reason", "cause"), [(xid(5), "Xid 79"), ("gpufleet:upgrade: driver", "not responding")]
)
def test_a_run_is_lost_when_a_node_dies_that_was_drained_long_before(slurm, reason, cause):
    slurm.start(1, g0=2)
    slurm.set("g0", "MIXED+DRAIN", reason)
    slurm.wait(1210)
    slurm.set("g0", "DOWN+DRAIN+NOT_RESPONDING", reason)
    slurm.requeue(1)
    slurm.wait(20)
    assert [each["jobs_ended"] for each in slurm.report()["faults"]] == [1] * (cause == "Xid 79")
    assert classes(slurm) == [("1", "lost", cause)]


def test_a_fault_that_was_repaired_is_not_blamed_for_a_later_loss(slurm):
    outage(slurm, "g1", xid(3))
    slurm.start(1, g1=8)
    slurm.wait(30)
    slurm.requeue(1, BROKE)
    slurm.wait(20)
    assert (slurm.report()["faults"][0]["jobs_ended"], classes(slurm)) == (0, [("1", "lost", "repair")])


def test_of_three_faults_the_one_that_stood_at_a_runs_end_is_blamed(slurm):
    slurm.start(1, g1=8)
    slurm.wait(5)
    outage(slurm, "g1", xid(2))
    slurm.requeue(1, BROKE)
    outage(slurm, "g1", xid(3))
    outage(slurm, "g1", xid(4))
    assert [each["jobs_ended"] for each in slurm.report()["faults"]] == [0, 1, 0]


def test_the_kernels_lines_name_no_process(monkeypatch):
    said = (
        "[ 1.0] NVRM: API mismatch: the client 'secret' (pid 42)\n"
        "[ 2.0] nvidia-secret[42]: segfault at 0 in secret.so\n"
        "[ 3.0] Out of memory: Killed process 42 (secret)\n"
        "[ 4.0] pcieport 0000:00:01.0: AER: Corrected error received\n"
    )
    monkeypatch.setattr(evidence, "run", lambda program, *_, **__: Outcome(0, said * (program == "dmesg")))
    monkeypatch.setattr(evidence, "find", lambda _: None)
    log = evidence.gather()["kernel.log"]
    assert ("secret" in log, re.findall(r"\[ (\d)", log)) == (False, ["1", "4"])


def test_a_run_on_a_machine_that_is_destroyed_is_lost(slurm):
    slurm.start(1, g0=1, g1=1)
    slurm.wait(30)
    slurm.requeue(1)
    del slurm.nodes["g1"]
    slurm.declare("g1")
    slurm.wait(30)
    slurm.report()
    assert classes(slurm) == [("1", "lost", "the machine's end")]


def test_a_board_is_known_again_in_another_machine_and_the_audit_names_it_at_the_third_fault(slurm):
    for reason in (xid(3), xid(3, 48)):
        outage(slurm, "g1", reason)
    for reason in (xid(1), xid(2)):
        outage(slurm, "g0", reason)
    assert review(slurm.history, slurm.now) == {"problem": None, "lemons": []}
    del slurm.nodes["g1"]
    slurm.add("g7", "i-7", board="i-1")
    slurm.declare("g1")
    slurm.wait(600)
    outage(slurm, "g7", xid(3))

    ranked = [
        (each["gpu_serial"], each["nodes"], each["faults"], each["causes"])
        for each in slurm.report()["lemons"]
    ]
    assert ranked == [("S-i-1-3", ["g1", "g7"], 3, ["Xid 79", "Xid 48"]), (None, ["g0"], 2, ["Xid 79"])]
    audit = join([member("g0"), member("g7")], view={"history": review(slurm.history, slurm.now)})
    assert found(audit) == [("g7", "lemon", "warning")]
    assert (audit["findings"][0]["gpu"], audit["findings"][0]["message"]) == (
        address(3),
        "GPU-i-1-3 has had 3 faults in 30 days: Xid 79, Xid 48.",
    )
    later = review(slurm.history, slurm.now + 31 * 86400)
    assert found(join([member("g7")], view={"history": later})) == [("head", "history", "warning")]


def test_one_outage_is_one_fault_through_new_reasons_and_a_gap(slurm):
    for reason in ("gpufleet:health: nvidia_smi: hangs", xid(2), "gpufleet:heal: reboot"):
        slurm.set("g0", "IDLE+DRAIN", reason)
        slurm.wait(40)
        slurm.now += 200
    assert [(each["cause"], each["gpu_address"]) for each in slurm.report()["faults"]] == [
        ("nvidia_smi", address(2))
    ]


def test_a_fault_in_the_second_of_the_look_that_found_its_node_back_is_another(slurm):
    slurm.set("g0", "IDLE+DRAIN", xid(0))
    slurm.wait(39)
    slurm.set("g0", "IDLE")
    slurm.wait(1)
    slurm.set("g0", "IDLE+DRAIN", xid(1))
    slurm.wait(5)
    assert [each["gpu_address"] for each in slurm.report()["faults"]] == [address(0), address(1)]


@pytest.mark.parametrize(
    "reason",
    [xid(0, 109), "Kill task failed", "gpufleet:health: mounts: stale", "gpufleet:heal: A reboot is pending"],
)
def test_what_a_job_or_a_server_can_cause_makes_no_lemon(slurm, reason):
    for _ in range(3):
        outage(slurm, "g0", reason)
    report = slurm.report()
    assert ([each["counts_against_it"] for each in report["faults"]], report["lemons"]) == ([False] * 3, [])


def test_what_strikes_many_machines_at_once_makes_no_lemon(slurm):
    slurm.add("g2", "i-2")
    slurm.declare()
    slurm.wait(20)
    for _ in range(2):
        for state in (("DOWN+NOT_RESPONDING", "Not responding"), ()):
            for name in slurm.nodes:
                slurm.set(name, *state)
            slurm.wait(200)
    report = slurm.report()
    assert (len(report["faults"]), report["lemons"]) == (6, [])


@pytest.mark.parametrize(("nodes", "struck", "lemons"), [(30, 3, 0), (64, 6, 0), (64, 5, 5)])
def test_an_alarm_that_reaches_the_cap_on_drains_makes_no_lemon(slurm, nodes, struck, lemons):
    for index in range(2, nodes):
        slurm.add(f"g{index}", f"i-{index}")
    slurm.declare()
    for _ in range(2):
        for state in (("IDLE+DRAIN", "gpufleet:health: nvlink: 17 of 18 links"), ()):
            slurm.wait(20)
            for index in range(struck):
                slurm.set(f"g{index}", *state)
    assert len(slurm.report()["lemons"]) == lemons


def test_a_fault_belongs_to_each_period_that_it_lasts_into(slurm):
    outage(slurm, "g0", xid(1))
    slurm.set("g1", "IDLE+DRAIN", xid(3))
    slurm.wait(160)
    faults = slurm.report(START + 100)["faults"]
    assert [(each["node"], round(3600 * each["gpu_hours"])) for each in faults] == [("g1", 800)]


def test_the_archive_for_an_earlier_period_is_of_the_machine_that_had_the_name_then(slurm):
    slurm.wait(100)
    slurm.add("g1", "i-7")
    slurm.declare()
    slurm.wait(100)
    assert support.find("g1", slurm.account(START, START + 50).ledgers).id == "i-1"


def test_the_archive_has_only_the_cause_of_a_fault_that_is_not_the_machines(slurm):
    outage(slurm, "g1", "gpufleet:health: mounts: /data/secret-project is stale")
    name = support.write(support.find("g1", slurm.account().ledgers), slurm.report(), {}, {}, slurm.folder)
    with tarfile.open(slurm.folder / name) as archive:
        text = b"".join(archive.extractfile(each).read() for each in archive)
    assert (b"Z  mounts\n" in text, b"secret" in text) == (True, False)


def test_the_firmwares_free_text_is_left_out_of_the_bug_report():
    said = "OEM Strings\n\tString 1: io.systemd.credential:secret\n\nSystem Information\n\tSerial Number: 7\n"
    kept = evidence.plain_sections(f"{'_' * 44}\n\n/usr/sbin/dmidecode\n{said}")
    assert ("credential" in kept, "Serial Number: 7" in kept) == (False, True)


def test_the_archive_has_the_boards_faults_and_nothing_of_jobs(slurm):
    slurm.start(1, name="secret-job", g1=8)
    outage(slurm, "g0", xid(1))
    outage(slurm, "g1", xid(3))
    slurm.add("g1", "i-7", board="i-1")
    slurm.declare()
    slurm.wait(20)
    report, ledgers = slurm.report(), slurm.account().ledgers
    assert [support.find(each, ledgers).id for each in ("g1", "i-1")] == ["i-7", "i-1"]
    with pytest.raises(Refusal, match="report_node is 'g9'"):
        support.find("g9", ledgers)

    files = {"kernel.log": "NVRM\n", "missing.txt": "a diagnostic."}
    name = support.write(support.find("g1", ledgers), report, {"Zone": "z-1"}, files, slurm.folder)
    with tarfile.open(slurm.folder / name) as archive:
        texts = {each.name: archive.extractfile(each).read().decode() for each in archive}
    assert sorted(texts) == [f"support-g1/{each}" for each in ("faults.json", "kernel.log", "summary.txt")]
    assert [each["gpu_uuid"] for each in json.loads(texts["support-g1/faults.json"])["faults"]] == [
        "GPU-i-1-3"
    ]
    for part in (
        "Machine id: i-7",
        "Zone: z-1",
        "GPU-i-1-3  serial number S-i-1-3",
        "(then in i-1)",
        "Not included: a",
    ):
        assert part in texts["support-g1/summary.txt"]
    assert [word for word in ("secret", "ada", "vision") if word in "".join(texts.values())] == []


@pytest.mark.parametrize("name", ["python3", "a, b", "my secret model"])
@pytest.mark.parametrize("rest", ["", ", Ch 00000008, intr 1"])
def test_a_processs_name_is_taken_out_of_an_xid(name, rest):
    line = "NVRM: Xid (PCI:0000:9b:00): 119, pid=20, name={}" + rest
    assert evidence.without_processes(line.format(name)) == line.format("(withheld)")


def test_only_the_bug_reports_sections_on_hardware_are_kept():
    titles = (
        "*** /proc/cmdline",
        "*** /home/ada/.nvidia-settings-rc",
        "/usr/bin/dmesg",
        "/usr/bin/lspci -nn",
        "*** /proc/driver/nvidia/./params",
    )
    kept = evidence.plain_sections("".join(f"{'_' * 44}\n\n{title}\ntext\n" for title in titles))
    assert [title in kept for title in titles] == [False, False, False, True, True]


def test_no_process_of_a_real_capture_is_left(corpus):
    texts = [path.read_text(errors="replace") for path in (corpus / "nvidia/smi-text").iterdir()]
    with_processes = [text for text in texts if "Process ID  " in text]
    assert with_processes
    for text in map(evidence.without_processes, with_processes):
        assert ("Process ID  " in text, "Product Name" in text) == (False, True)
