import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import drain, metrics
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.findings import finding
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import maintenance
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import Outcome
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import drains

from tests.unit.builders import slurm_state
from tests.unit.operations.installed import health

XID = finding("xid", "critical", 'Xid 79 "\n\x1b', "reboot", gpu="0000:53:00.0")
LINK = finding("nvlink", "critical", "Link 3 is down", "investigate", gpu="0000:53:00.0", subject="down")
OURS = "gpufleet:health: xid: Xid 79"


class Slurm:
    """Ten nodes. `rival` is drained by its own check at the moment when n0 is."""

    resumed = f"idle {OURS}"  # as 24.11 leaves it

    def __init__(self):
        self.reasons, self.rival = dict.fromkeys(f"n{index}" for index in range(10)), None

    def observe(self, names):
        known = {name: self.reasons[name] for name in names if name in self.reasons}
        return {name: slurm_state("IDLE+DRAIN" if why else "IDLE", why) for name, why in known.items()}

    def drain(self, reasons):
        self.reasons |= reasons | ({self.rival: OURS} if self.rival else {})

    def resume(self, states, owner):
        self.reasons |= dict.fromkeys(drains.to_resume(states, owner))

    def sinfo(self, *arguments, timeout):
        shown = {name: f"drained {why}" if why else self.resumed for name, why in self.reasons.items()}
        return Outcome(0, "".join(f"{name} {each}\n" * 2 for name, each in shown.items()))


@pytest.fixture
def slurm(monkeypatch, tmp_path):
    slurm = Slurm()
    for name in ("observe", "drain", "resume"):
        monkeypatch.setattr(drains, name, getattr(slurm, name))
    monkeypatch.setattr(drain, "run", slurm.sinfo)
    monkeypatch.setattr(drain.time, "sleep", lambda seconds: None)
    monkeypatch.setattr(maintenance, "PATH", tmp_path / "maintenance.json")
    return slurm


def test_only_a_critical_finding_drains_and_its_reason_is_one_line(slurm):
    assert drain.settle("n0", health({**XID, "severity": "warning"}), "10%") == "free"
    assert drain.settle("n0", health(XID, XID), "10%") == "drained"
    assert slurm.reasons["n0"] == "gpufleet:health: xid (+1): Xid 79"


@pytest.mark.parametrize(
    ("limit", "drained"), [("10%", 1), ("1%", 1), ("30%", 3), ("2", 2), ("0", 0), ("0%", 0)]
)
def test_the_cap_counts_only_its_own_drains(slurm, limit, drained):
    slurm.reasons["n9"] = "gpufleet:admin: cables"
    standings = [drain.settle(f"n{index}", health(LINK), limit) for index in range(9)]
    assert standings == ["drained"] * drained + ["withheld"] * (9 - drained)


@pytest.mark.parametrize(("limit", "standing"), [("10%", "drained"), ("1", "drained"), ("0", "withheld")])
def test_no_cap_keeps_a_node_that_fails_jobs_unless_the_check_only_reports(slurm, limit, standing):
    assert [drain.settle(f"n{index}", health(LINK, XID), limit) for index in range(10)] == [standing] * 10


def test_it_steps_back_when_another_has_drained_at_the_same_moment(slurm):
    slurm.rival = "n5"
    assert (drain.settle("n0", health(LINK), "1"), slurm.reasons["n0"]) == ("withheld", None)


@pytest.mark.parametrize(
    ("reason", "checks", "standing"),
    [
        (OURS, {"xid": "passed", "rdma": "unknown"}, "free"),
        (OURS, {"xid": "unknown"}, "drained"),
        (OURS, {"xid": "passed", "nvidia_smi": "unknown"}, "drained"),
        ("gpufleet:upgrade: being upgraded", {}, "held by others"),
        ("fan", {}, "held by others"),
    ],
)
def test_it_lifts_its_own_drain_once_the_check_has_passed(slurm, reason, checks, standing):
    slurm.reasons["n0"] = reason
    assert drain.settle("n0", health(**checks), "1") == standing
    assert slurm.reasons["n0"] == (None if standing == "free" else reason)


def test_it_gives_no_node_back_that_a_playbook_is_working_on(slurm):
    slurm.reasons["n0"] = OURS
    maintenance.PATH.touch()
    assert (drain.settle("n0", health(), "1"), slurm.reasons["n0"]) == ("drained", OURS)


def test_the_metrics_say_what_was_found_and_done():
    text = metrics.render(health(XID, XID, xid="failed", rdma="not_applicable"), "withheld", 5.5)
    assert [line for line in text.splitlines() if not line.startswith("#") and not line.endswith(" 0")] == [
        "gpufleet_health_timestamp_seconds 5",
        'gpufleet_health_verdict{verdict="healthy"} 1',
        'gpufleet_health_check{check="xid",outcome="failed"} 1',
        'gpufleet_health_findings{action="reboot",check="xid",gpu="0000:53:00.0",severity="critical"} 2',
        "gpufleet_health_drain_withheld 1",
    ]
