import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import munge
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.backup import keeper
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import OPTIONS_FILE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.builders import Work, driver, slurm_setup, slurm_state, unit
from tests.unit.roles.outcomes import fingerprints_after, is_idle
from tests.unit.roles.slurm_nodes import BACKUP_CONTROLLER, DESCRIBED, PRIMARY, member

ANSWER = {
    "speaker": "head",
    "conf_servers": "head:6817",
    "restart_digest": "0123",
    "revision": "7",
    "host_table": "192.0.2.10 head\n192.0.2.20 node-0",
    "refused": {},
    "retired": [],
    "changed": False,
    "keepers": [],
    "backup_key": "ecdsa-sha2-nistp256 AAAA",
    "is_backed_up": True,
    "is_restoring": False,
}
HOSTS, CLOUD_INIT = "/etc/hosts", "/etc/cloud/templates/hosts.debian.tmpl"
DROP_IN = "/etc/systemd/system/slurmd.service.d/gpufleet.conf"
NAMES = f"127.0.0.1 localhost\n# BEGIN gpufleet.cluster\n{ANSWER['host_table']}\n# END gpufleet.cluster\n"


def join(answer=None, **given):
    """The work that follows from the controller's answer, on a new member."""
    work = member(None, done={"controller": ANSWER | (answer or {})}, **given)
    return Work(work.states[DESCRIBED:], work.differences[DESCRIBED:], work.fault)


def rejoin(answer=None, *, texts=(), fingerprints=(), **given):
    """The same on a member that has joined."""
    joined = {
        "texts": {HOSTS: NAMES, **dict(texts)},
        "fingerprints": fingerprints_after(join()) | dict(fingerprints),
        "changed_at": {str(munge.KEY): 1.0},
        "slurm_setup": slurm_setup(fetched_conf={"is_ours": True, "cluster": "atlas", "revision": "7"}),
        "slurm_state": slurm_state("IDLE"),
    }
    return join(answer, **joined | given)


def test_a_new_member_gets_the_key_and_is_pointed_at_its_controller():
    work = join()
    assert work.events == ["share"]
    assert work.texts[OPTIONS_FILE] == (
        "# Managed by gpufleet.cluster\n"
        "# A slurmd that is older than this file is restarted. Settings that need that: 0123\n"
        'SLURMD_OPTIONS="--conf-server head:6817 -N node-0"\n'
    )


@pytest.mark.parametrize("part", [{}, PRIMARY | {"slurm_state": None}])
def test_a_member_that_has_joined_does_not_join_again(part):
    work = rejoin(**part)
    assert is_idle(work)
    assert (work.events, work.fault, work.notices, work.details["is_backup_due"]) == ([], None, [], False)


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"texts": {HOSTS: "127.0.0.1 localhost\n"}}, HOSTS),
        ({"texts": {HOSTS: None}}, HOSTS),
        ({"texts": {HOSTS: f"127.0.1.1 ip-192-0-2-20\n{NAMES}"}}, HOSTS),
        ({"texts": {CLOUD_INIT: "127.0.0.1 localhost\n"}}, CLOUD_INIT),
        ({"fingerprints": {OPTIONS_FILE: "edited"}}, OPTIONS_FILE),
        ({"fingerprints": {DROP_IN: None}}, DROP_IN),
        ({"answer": {"host_table": "192.0.2.10 head"}}, HOSTS),
        ({"answer": {"host_table": "192.0.2.20 node-0"}}, HOSTS),
        ({"answer": {"conf_servers": "head:6817,spare:6817"}}, OPTIONS_FILE),
        ({"answer": {"restart_digest": "4567"}}, OPTIONS_FILE),
    ],
)
def test_a_file_that_is_damaged_or_behind_the_cluster_is_written(change, path):
    assert list(rejoin(**change).texts) == [path]


@pytest.mark.parametrize(
    "change",
    [
        {"changed_at": {str(munge.KEY): None}},  # munged still has it in memory
        {"units": {"munge": unit(stale=True)}},
        {"units": {"munge": unit(active=False)}},
        {"slurm_state": {"flags": [], "reason": "Protocol authentication error", "registered": False}},
        {"answer": {"changed": True}},  # as by a new munge key
        BACKUP_CONTROLLER | {"groups": ["slurm_controller", "slurm_compute"]},
        {"driver": driver(None, "580.95.05")},  # Without slurmd nothing proves its key.
    ],
)
def test_a_member_whose_key_is_in_doubt_takes_the_controllers(change):
    assert rejoin(**change).events == ["share"]


@pytest.mark.parametrize(
    ("change", "units"),
    [
        ({"units": {"munge": unit(stale=True)}}, {"munge": "restarted"}),
        ({"units": {"slurmd": unit(stale=True)}}, {"slurmd": "restarted"}),
        ({"units": {"systemd-logind": unit(stale=True)}}, {"systemd-logind": "restarted"}),
        ({"units": {"slurmd": unit(enabled=False)}}, {"slurmd": "started"}),
        ({"units": {"slurmctld": unit(enabled=False)}, **PRIMARY}, {"slurmctld": "started"}),
        ({"answer": {"revision": "8"}}, {"slurmd": "restarted"}),  # It has missed the new files.
        ({"answer": {"retired": ["node-0"]}}, {"slurmd": "stopped"}),
        ({"units": {"slurmd": unit(active=False)}, "driver": driver(None, "580.95.05")}, {}),
    ],
)
def test_the_daemons_follow_their_files_and_the_cluster(change, units):
    assert rejoin(**change).units == units


def test_slurmd_stays_off_on_a_retired_machine_after_a_reboot():
    work = rejoin({"retired": ["node-0"]}, units={"slurmd": unit(active=False)})
    assert [(each.name, each.enabled) for each in work.of("units")] == [("slurmd", False)]


def test_only_the_primary_controller_runs_the_backup():
    stopped = {"gpufleet-backup.timer": unit(active=False)}
    assert rejoin(**PRIMARY, units=stopped).units == {"gpufleet-backup.timer": "started"}
    assert rejoin(**BACKUP_CONTROLLER, units=stopped).units == {}


def test_a_keeper_differs_until_it_takes_the_controllers_key_and_only_for_sending():
    def differs(answer=None, **node):
        details = rejoin(answer, **node).details
        assert details["is_backup_due"] == details["keeper_differs"]
        return details["keeper_differs"]

    keeps, key = {"keepers": ["node-0"]}, ANSWER["backup_key"]
    assert (differs(), differs(keeps, texts=keeper.texts(key))) == (False, False)
    assert differs(keeps)
    assert differs(texts=keeper.texts(key))
    assert differs(keeps, texts=keeper.texts(key, lends=True))
    assert differs(keeps, texts=keeper.texts(key), units={keeper.SOCKET: unit(enabled=False)})


@pytest.mark.parametrize("answer", [{"changed": True}, {"is_restoring": True}, {"is_backed_up": False}])
def test_a_controller_that_has_changed_or_has_no_copy_is_backed_up(answer):
    assert rejoin(answer).details["is_backup_due"]


@pytest.mark.parametrize(
    "state",
    [
        slurm_state("IDLE", registered=False),
        slurm_state("IDLE+DRAIN+INVALID_REG", "Low RealMemory"),
        slurm_state("IDLE+NOT_RESPONDING"),
    ],
)
def test_a_node_that_the_controller_has_not_accepted_fails(state):
    assert "has not accepted this node" in rejoin(slurm_state=state).fault


def test_a_dead_slurmd_fails_though_its_jobs_run_and_the_controller_has_not_noticed():
    work = rejoin(slurm_state=slurm_state("MIXED"), units={"slurmd": unit(active=False)})
    assert "slurmd is not running" in work.fault


def test_a_check_run_waits_for_no_daemon():
    assert join(check_mode=True).fault is None


def test_somebodys_drain_is_only_reported():
    work = rejoin(slurm_state=slurm_state("IDLE+DRAIN", "bad fan"))
    assert is_idle(work)
    assert (work.fault, work.notices) == (None, ["Slurm gives this node no jobs: IDLE+DRAIN (bad fan)."])


def test_a_pyxis_that_does_not_load_fails_the_node():
    with pytest.raises(Refusal, match="Pyxis was left off, since Slurm cannot load it: undefined symbol"):
        rejoin(pyxis={"is_installed": True, "problem": "undefined symbol"})


def test_a_member_fails_with_its_controllers_refusal_or_failure():
    with pytest.raises(Refusal, match="Its name is taken"):
        join({"refused": {"node-0": "Its name is taken."}})
    with pytest.raises(Refusal, match=r"head could not be configured\. The error of node-1 says why"):
        member(None, done={"controller": {"speaker": "node-1"}})
