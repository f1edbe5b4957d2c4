"""Against programs on PATH. The bus and the kernel module are made up, so the host's play no part."""

import threading
import time

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import driver, pci
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import (
    checkup,
    kernel_log,
    observation,
    resets,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import commands
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError

from tests.unit.health import boards

RUNNING = ("nvidia-persistenced", "nvidia-fabricmanager", "nvidia-dcgm")
STOPS = [f"stop {name}" for name in reversed(RUNNING)]
STARTS = [
    "start nvidia-persistenced",
    "start nvidia-fabricmanager",
    "restart gpufleet-gpu-settings",
    "start nvidia-dcgm",
]


@pytest.fixture
def program(tmp_path, monkeypatch):
    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(commands, "_ADMIN_PATH", ())
    monkeypatch.setattr(pci, "scan", lambda: boards.bus(0))
    monkeypatch.setattr(driver, "observe", lambda: boards.driver(None, None))
    monkeypatch.setattr(observation, "rdma_ports", list)
    for function in (kernel_log.noted_resets, kernel_log.note_reset):
        monkeypatch.setattr(function, "__defaults__", (tmp_path / "note",))
    (tmp_path / "report").write_text(boards.report())
    install("nvidia-smi", '[ "$*" = "-q -x" ] && exec /bin/cat report; exit 2')
    install("dmesg", "")
    return install


def test_an_nvidia_smi_that_knows_only_its_report_is_enough(program):
    health = checkup.examine()
    assert (health["verdict"], len(health["gpus"]), health["topology"]) == ("healthy", 8, None)
    assert [(each["check"], each["severity"]) for each in health["findings"]] == [("nvlink", "info")]


@pytest.mark.parametrize("script", ["", '[ "$1" = -q ] && /bin/sleep 1 && exec /bin/cat report'])
def test_one_deadline_holds_for_all_that_hangs(program, monkeypatch, script):
    for name in ("nvidia-smi", "dmesg", "journalctl"):
        program(name, f"{script if name == 'nvidia-smi' else ''}\nexec /bin/sleep 20")
    monkeypatch.setattr(driver, "observe", lambda: threading.Event().wait(20))
    start = time.monotonic()
    health = checkup.examine(timeout=2)
    assert time.monotonic() - start < 2.8
    assert (health["verdict"], health["findings"][0]["check"]) == ("unknown", "nvidia_smi")


def test_the_journal_remembers_what_the_buffer_has_dropped(program):
    program("journalctl", f"""echo '{{"MESSAGE": "{boards.xid(79)}", "_SOURCE_MONOTONIC_TIMESTAMP": "5"}}'""")
    assert checkup.examine()["findings"][0]["subject"] == "79"


@pytest.mark.parametrize(
    "options",
    [{"ignore": ["nvlinks"]}, {"ignore": ["ecc:1"]}, {"ignore": [-1]}, {"timeout": 0}, {"expected_gpus": -1}],
)
def test_bad_options_are_refused(program, options):
    with pytest.raises(NodeError, match=next(iter(options))):
        checkup.examine(**options)


def test_rdma_ports_are_read_from_the_bus(tmp_path):
    for number, downed in ((1, 3), (2, 0)):
        port = tmp_path / f"0000:06:00.0/infiniband/mlx5_0/ports/{number}"
        (port / "counters").mkdir(parents=True)
        for name, text in {
            "state": "1: DOWN",
            "phys_state": "2: Polling",
            "counters/link_downed": downed,
        }.items():
            (port / name).write_text(f"{text}\n")
    assert observation.rdma_ports(tmp_path) == [
        ("mlx5_0/1", "0000:06:00.0", "DOWN", "Polling", True),
        ("mlx5_0/2", "0000:06:00.0", "DOWN", "Polling", False),
    ]


@pytest.fixture
def steps(program, tmp_path, monkeypatch):
    """A node with an Xid. A step fails where the file `failing` names it."""
    monkeypatch.setattr(pci, "scan", boards.bus)
    monkeypatch.setattr(commands, "_PAUSES", ())
    monkeypatch.setattr(resets, "_RESTARTS", tmp_path / "restarts")
    program("systemd-run", "")
    program("dmesg", f"echo '[ 5.000000] {boards.xid(119)}'")
    step = 'echo "$step" >>steps; [ "$step" != "$(/bin/cat failing)" ] || { echo In use >&2; exit 1; }'
    program("nvidia-smi", f'[ "$1" = --gpu-reset ] || exec /bin/cat report; step="$*"; {step}')
    program(
        "systemctl",
        f"""case "$1 ${{2%.service}}" in
        {"|".join(f"'is-active {name}'" for name in RUNNING)}) echo active ;;
        is-active*) echo inactive ;;
        show*) [ "$4" = gpufleet-gpu-settings.service ] && echo LoadState=loaded ;;
        *) step="$1 ${{2%.service}}"; {step} ;;
        esac""",
    )
    (tmp_path / "failing").touch()
    return lambda: (tmp_path / "steps").read_text().splitlines()


def test_a_reset_stops_and_restores_what_ran_and_ends_the_xid(steps):
    assert checkup.examine()["checks"]["xid"] == "failed"
    resets.reset([boards.address(0)])
    assert steps() == [*STOPS, f"--gpu-reset -i {boards.address(0)}", *STARTS]
    assert checkup.examine()["checks"]["xid"] == "passed"


@pytest.mark.parametrize(
    ("failing", "before", "message", "xid"),
    [
        ("--gpu-reset", [*STOPS, "--gpu-reset"], "reset failed: In use. End what", "failed"),
        (STOPS[1], STOPS[:2], "No GPU was reset", "failed"),
        (STARTS[1], [*STOPS, "--gpu-reset"], "nvidia-fabricmanager did not start", "passed"),
    ],
)
def test_units_come_back_whatever_fails(steps, tmp_path, failing, before, message, xid):
    (tmp_path / "failing").write_text(failing)
    with pytest.raises(NodeError, match=message):
        resets.reset([])
    assert steps() == [*before, *STARTS]
    assert checkup.examine()["checks"]["xid"] == xid


@pytest.mark.parametrize("bus", [boards.bus(switches=4), boards.bus(ports=4), boards.bus(8, "1db1")])
def test_some_boards_are_reset_only_whole(bus):
    assert resets.targets([boards.address(0)], bus) == []


def test_a_gpu_that_is_gone_needs_a_reboot():
    with pytest.raises(NodeError, match="Reboot"):
        resets.targets([boards.address(7)], boards.bus(7))


@pytest.mark.parametrize(
    ("ignore", "left_out"), [("ecc", {"ecc"}), ("ecc, xid", {"ecc", "xid"}), ("", set()), (None, set())]
)
def test_the_checks_to_ignore_may_come_as_the_role_takes_them(program, ignore, left_out):
    checks = checkup.examine(ignore=ignore)["checks"]
    assert {name for name in ("ecc", "xid") if checks[name] == "not_applicable"} == left_out


@pytest.mark.parametrize(
    ("ignore", "critical"),
    [
        ([], {"xid 109", "xid 79", "sxid 109"}),
        ([109], {"xid 79", "sxid 109"}),
        (109, {"xid 79", "sxid 109"}),
        ("pcie,xid:109,79", {"sxid 109"}),
        (["sxid:109"], {"xid 109", "xid 79"}),
    ],
)
def test_one_code_can_be_lowered_and_stays_in_sight(program, ignore, critical):
    lines = (boards.xid(109), boards.xid(79, gpu=1), "nvidia-nvswitch0: SXid (PCI:0000:c0:00.0): 109, Fatal")
    program("dmesg", "\n".join(f"echo '[1.0] {line}'" for line in lines))
    logged = [each for each in checkup.examine(ignore=ignore)["findings"] if "xid" in each["check"]]
    lowered = [each for each in logged if (each["severity"], each["action"]) == ("info", "none")]
    assert {f"{each['check']} {each['subject']}" for each in logged if each not in lowered} == critical
    assert len(logged) == 3
