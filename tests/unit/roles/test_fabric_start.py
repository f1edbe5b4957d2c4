import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.fabric_manager.role import ROLE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.baseline import scope_of

from tests.unit.builders import B200, H100, driver, host, offline, unit
from tests.unit.roles.gpu_stack import DRAINED, IDLE, JOB, VERSION, WORKING, held_back, run_with

MANAGER, IMEX = "nvidia-fabricmanager", "nvidia-imex"
PEERS_FILE, CHANNEL = "/etc/nvidia-imex/nodes_config.cfg", "/dev/nvidia-caps-imex-channels/channel0"
BOARDS = {
    "h100": {"gpus": [H100] * 8, "switches": 4},
    "b200": {"gpus": [B200] * 8, "switch_ports": 4},
    "gb200": {"gpus": ["2941"] * 4},
    "guest": {"gpus": [H100] * 8},
}
PEERS = ["192.0.2.20", "192.0.2.21"]
NEW = unit(active=False, has_run=False, enabled=False)
PACKAGES = dict.fromkeys((MANAGER, IMEX, "nvlsm"), f"{VERSION}-1")


def smi(state, status):
    return {
        "status": "ok",
        "gpus": [{"address": "0000:00:00.0", "fabric_state": state, "fabric_status": status}],
    }


def start(board="h100", peers=None, **given):
    node = {
        "packages": PACKAGES,
        "programs": ["ibstat"],
        "listing": offline,
        "driver": WORKING,
        "changed_at": {CHANNEL: 1.0},
        **BOARDS[board],
    }
    return run_with(ROLE, fabric_manager_imex_peers=peers, **node | given)


def modules(work):
    return [each.name for each in work.of("kernel_modules")]


def test_a_fabric_that_is_up_is_not_waited_for():
    work = start(smi=smi("Completed", "Success"), **JOB)
    assert (work.units, work.fault) == ({}, None)


def test_another_is_waited_for_as_long_as_the_user_says():
    work = start(smi=smi("In Progress", None), fabric_manager_timeout="600")
    assert (bool(work.fault), work.states[-1].wait.seconds) == (True, 600)


def test_a_running_fabric_manager_is_never_restarted():
    assert start(units={MANAGER: unit(needs_reload=True)}, **JOB).units == {MANAGER: "started"}
    assert ROLE.configured(host()).query["units"][MANAGER] == []  # No file can make it stale.


def test_the_first_start_is_not_held_up_by_a_program_that_watches_the_gpus():
    work = start(units={MANAGER: NEW}, smi=smi("In Progress", None), **JOB)
    assert (work.units, work.events) == ({MANAGER: "started"}, [])


@pytest.mark.parametrize(
    "was_up",
    [{"units": {MANAGER: unit(active=False)}}, {"units": {MANAGER: NEW}, "smi": smi("Completed", "Success")}],
)
def test_once_the_fabric_was_up_it_is_started_only_on_a_drained_node(was_up):
    for busy in (JOB, IDLE):
        with pytest.raises(Refusal, match="Starting it could kill jobs"):
            start(**was_up, **busy)
    work = start(**was_up, **DRAINED)
    assert (work.units, work.events) == ({MANAGER: "started"}, ["reset"])
    assert work.states[-1].event is None  # The reset comes before the start.


def test_ib_umad_is_loaded_before_a_b200s_fabric_manager():
    node = {"units": {MANAGER: NEW}, "kernel_modules": {"mlx5_ib": "loaded", "ib_umad": "available"}}
    assert modules(start("b200", **node)) == ["ib_umad"]
    assert modules(start("h100", **node)) == []


def test_before_a_pending_reboot_it_is_only_enabled():
    work = start(driver=driver(None, VERSION, nouveau=True), units={MANAGER: NEW})
    assert (work.units, work.fault) == ({MANAGER: None}, None)
    assert "next boot" in work.notices[0]


@pytest.mark.parametrize(("board", "daemon"), [("h100", MANAGER), ("b200", MANAGER), ("gb200", IMEX)])
def test_in_an_image_it_is_only_enabled(board, daemon):
    unloaded = {"mlx5_ib": "available", "ib_umad": "available"}
    work = start(
        board, baking=True, driver=driver(None, VERSION), units={daemon: NEW}, kernel_modules=unloaded
    )
    assert work.units == {daemon: None}
    assert (modules(work), work.notices, work.fault) == ([], [], None)


def test_imex_is_not_started_without_peers():
    unset, managed_elsewhere = (start("gb200", peers, units={IMEX: NEW}) for peers in (None, []))
    assert unset.units == managed_elsewhere.units == {}
    assert "Set fabric_manager_imex_peers" in unset.notices[0]
    assert managed_elsewhere.notices == start("gb200").notices == []


def test_imex_is_started_with_its_peers_also_beside_a_job():
    work = start("gb200", PEERS, units={IMEX: NEW}, **JOB)
    assert (work.texts[PEERS_FILE], work.units) == ("192.0.2.20\n192.0.2.21\n", {IMEX: "started"})
    rerun = start("gb200", PEERS, texts={PEERS_FILE: work.texts[PEERS_FILE]}, **JOB)
    assert (PEERS_FILE in rerun.texts, rerun.units, rerun.notices) == (False, {}, [])


@pytest.mark.parametrize(
    "outdated",
    [
        {"texts": {PEERS_FILE: "192.0.2.20\n"}},
        {"texts": {PEERS_FILE: "\n".join(PEERS)}, "units": {IMEX: unit(stale=True)}},  # a run was killed
    ],
)
def test_new_peers_wait_for_a_drained_node(outdated):
    for busy in (JOB, IDLE):
        work = start("gb200", PEERS, **outdated, **busy)
        assert (PEERS_FILE in work.texts, work.units) == (False, {})
        assert "keeps its old peers" in held_back(work)[0]
    assert start("gb200", PEERS, **outdated, **DRAINED).units == {IMEX: "restarted"}


def test_a_missing_imex_channel_is_pointed_out():
    assert "NVreg_CreateImexChannel0=1" in start("gb200", PEERS, changed_at={CHANNEL: None}).notices[0]


@pytest.mark.parametrize("board", BOARDS)
def test_a_gpu_that_has_joined_or_has_no_fabric_state_passes(board):
    assert start(board, smi=smi("Completed", "Success")).fault is None
    assert start(board, smi=smi(None, None)).fault is None


@pytest.mark.parametrize(
    ("board", "state", "status", "message"),
    [
        ("h100", "In Progress", None, "error 802. /var/log/fabricmanager.log"),
        ("b200", "Not Started", None, "error 802.*nvlsm.log"),
        ("guest", "In Progress", None, "error 802.*its host has to run fabric manager"),
        ("gb200", "Completed", "Insufficient Resources", "no NVLink. The rack's switches"),
        ("h100", "Completed", None, "status unknown"),
    ],
)
def test_a_gpu_that_has_not_joined_fails_with_where_to_look(board, state, status, message):
    assert re.search(message, start(board, smi=smi(state, status)).fault)


def test_a_good_state_does_not_make_up_for_a_stopped_daemon():
    assert (
        "is not running" in start(smi=smi("Completed", "Success"), units={MANAGER: unit(active=False)}).fault
    )


def test_a_fabric_that_cannot_be_checked_is_not_up():
    assert (
        "cannot be checked: no answer"
        in start(smi={"status": "timeout", "error": "no answer", "gpus": []}).fault
    )


def test_a_check_run_does_not_wait_for_a_daemon_that_it_has_not_started():
    assert start(units={MANAGER: NEW}, check_mode=True).fault is None


def test_unset_peers_are_reported_also_where_ansible_renders_none_as_text():
    assert "IMEX does not run" in start("gb200", "", units={IMEX: unit(active=False)}).notices[0]


@pytest.mark.parametrize("board", ["h100", "b200"])
def test_the_peers_of_a_mixed_cluster_mean_nothing_to_a_board_with_switches(board):
    work = start(board, PEERS, changed_at={CHANNEL: None})
    assert (PEERS_FILE in work.texts, work.units, work.notices) == (False, {}, [])


def test_no_gpu_is_reset_while_the_driver_waits_for_a_reboot():
    work = start(driver=driver("580.65.06", VERSION), units={MANAGER: unit(active=False)}, **JOB)
    assert (work.events, work.units) == ([], {})


@pytest.mark.parametrize(("board", "peers"), [("h100", None), ("gb200", PEERS)])
def test_heal_is_not_left_to_start_the_daemon(board, peers):
    assert scope_of(start(board, peers).states)["units"] == []
