"""Changing the GPUs, by NVIDIA's own nvidia-smi over the fake NVML."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import enforce, mig, settings, smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu.settings import Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import commands
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError, Outcome

from tests.lab.guest.mig import minors_table

HALVES = ["3g.40gb", "3g.40gb"]


@pytest.fixture
def node(board, tmp_path, monkeypatch):
    """Two GPUs. `changes` are the commands that changed them, and one that holds `rejects` fails."""
    state = SimpleNamespace(changes=[], rejects=None, device_files=[])
    board.become("h100", gpus=2)

    def run(program, *arguments, **options):
        command = " ".join(arguments)
        if program == "nvidia-modprobe":
            state.device_files += arguments[1::2]
            return Outcome(0)
        if {"-pl", "-mig", "-cgi", "-dci", "-dgi"} & set(arguments):
            state.changes.append(command)
        if state.rejects and state.rejects in command:
            return Outcome(23, "Insufficient Resources")
        return commands.run(program, *arguments, **options)

    minors = tmp_path / "mig-minors"
    minors.write_text(minors_table())
    for owner, name, value in (
        *((module, "run", run) for module in (mig, enforce)),
        (mig, "_MINORS", minors),
        (mig, "capability_file", lambda minor: str(tmp_path / f"cap{minor}")),
        (enforce, "_LOCK", tmp_path / "lock"),
        (enforce, "MIG_CHANGED", tmp_path / "mig-changed"),
        (settings, "PATH", tmp_path / "settings.json"),
    ):
        monkeypatch.setattr(owner, name, value)
    return state


def shown(field):
    return [gpu[field] for gpu in smi.query()["gpus"]]


def layouts():
    found = mig.observe(smi.query())["gpus"].values()
    names = ([device["name"] for device in each["devices"]] for each in found)
    return [each if is_on else None for each, is_on in zip(names, shown("mig_mode"), strict=True)]


def test_gpus_get_their_settings_once(node):
    wanted = Settings(450.5, {"1": ["1g.10gb", "2g.20gb", "1g.10gb+me", "3g.40gb"]})
    assert enforce.enforce(wanted) == []
    assert layouts() == [None, ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb+me"]]
    assert shown("power_limit_watts") == [450.5, 450.5]
    assert node.device_files[:2] == [
        "/proc/driver/nvidia/capabilities/gpu1/mig/gi2/access",
        "/proc/driver/nvidia/capabilities/gpu1/mig/gi2/ci0/access",
    ]

    node.changes.clear()
    enforce.MIG_CHANGED.unlink()
    enforce.enforce(wanted)
    assert (node.changes, enforce.MIG_CHANGED.exists()) == ([], False)


def test_only_the_gpu_that_differs_is_touched(node):
    enforce.enforce(Settings(mig=HALVES))
    node.changes.clear()
    enforce.enforce(Settings(mig={"0": HALVES}))
    assert layouts() == [HALVES, None]
    assert all(command.endswith("0000:64:00.0") for command in node.changes)


def test_a_power_limit_alone_leaves_mig_alone(node):
    enforce.enforce(Settings(mig=HALVES))
    enforce.enforce(Settings(power_limit=300))
    assert layouts() == [HALVES, HALVES]


@pytest.mark.parametrize("interrupted_after", [["-dci"], ["-dci", "-dgi"]])
def test_an_interrupted_change_is_finished(node, interrupted_after):
    enforce.enforce(Settings(mig=HALVES))
    for step in interrupted_after:
        smi.run("nvidia-smi", "mig", step, "-i", "0")
    enforce.enforce(Settings(mig=HALVES))
    assert layouts() == [HALVES, HALVES]


def test_a_layout_that_one_gpu_rejects_is_undone_on_all_and_the_limit_holds(node):
    enforce.enforce(Settings(mig={"0": HALVES}))
    node.rejects = "-cgi 0:0 -C -i 0000:64:00.0"
    with pytest.raises(NodeError, match=r"Insufficient Resources\. The previous layout is back"):
        enforce.enforce(Settings(300, ["7g.80gb"]))
    assert layouts() == [HALVES, None]
    assert shown("power_limit_watts")[1] == 300


def test_a_failure_to_undo_is_not_hidden(node):
    enforce.enforce(Settings(mig=HALVES))
    node.rejects = "-cgi"
    with pytest.raises(NodeError, match="could not be put back"):
        enforce.enforce(Settings(mig=["7g.80gb"]))


def test_an_a100_keeps_its_limit_through_the_reset_and_waits_while_it_is_open(node, board):
    board.become("a100", gpus=2)
    board.hold(1)
    assert enforce.enforce(Settings(250, HALVES)) == [1]
    assert layouts() == [HALVES, None]
    assert (shown("power_limit_watts")[0], shown("mig_mode_pending")[1]) == (250, True)

    assert enforce.enforce(Settings(mig={"0": HALVES})) == []
    assert not shown("mig_mode_pending")[1]


def test_an_unknown_profile_leaves_mig_off_where_only_mig_mode_lists_them(node, board):
    board.become("a100", gpus=2)
    with pytest.raises(NodeError, match=r"3g\.20gb, .* only the profiles 1g\.10gb, .* layout is back"):
        enforce.enforce(Settings(mig=["3g.20gb"]))
    assert layouts() == [None, None]


def test_the_boot_unit_reads_the_first_format_and_fails_while_a_mode_is_pending(node, board):
    settings.PATH.write_text((Path(__file__).parents[2] / "fixtures/formats/gpu-settings-1.json").read_text())
    board.become("a100", gpus=2)
    board.hold(0)
    with pytest.raises(SystemExit, match="GPU 0 cannot be reset"):
        enforce.main()
    assert (layouts(), shown("power_limit_watts")[0]) == ([None, ["7g.80gb"]], 300)
