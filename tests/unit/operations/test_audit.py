import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.audit import examination as audit

from tests.unit.builders import KERNEL, boot, kernel, unit
from tests.unit.operations.installed import OLD, health, note, on_a_converged_node

NO_DRIFT = {kind: {} for kind in ("edited", "missing", "stopped", "disabled", "loose")}


def examine(seen=None, **node):
    usual = {"drift": NO_DRIFT, "also_observed": {"health": seen or health()}}
    return on_a_converged_node(audit.examine, **{**usual, **node})


def test_a_converged_node_has_its_traits_and_no_finding():
    examination = examine(lock={"cuda": "12.9"})
    assert examination.findings == []
    assert examination.traits == {
        "driver": OLD,
        "fabric_manager": OLD,
        "cuda": "13.0",
        "container_toolkit": "1.19.1",
        "kernel": KERNEL,
        "vbios": "96.00",
        "mig": "off",
        "topology": "NV18",
    }


@pytest.mark.parametrize(
    ("node", "check", "action"),
    [
        ({"drift": None}, "baseline", "converge"),
        ({"drift": {**NO_DRIFT, "missing": {"/x": "cuda"}}}, "file", "converge"),
        ({"drift": {**NO_DRIFT, "disabled": {"munge": "slurm"}}}, "service", "converge"),
        ({"drift": {**NO_DRIFT, "loose": {"libcuda1": "nvidia_driver"}}}, "pin", "converge"),
        ({"changed_at": {"/run/reboot-required": 1.0}}, "reboot", "reboot"),
        ({"changed_at": {"/run/gpufleet-module-options-changed": 1.0}}, "reboot", "reboot"),
        ({"boot": boot(newest=kernel("9.0.0-1", module=OLD))}, "reboot", "reboot"),
        ({"boot": boot(newest=kernel("9.0.0-1"))}, "reboot", "converge"),
        ({"units": {"slurmd": unit(stale=True)}}, "old_daemon", "converge"),
        ({"maintenance": note("rolled back")}, "maintenance", "investigate"),
    ],
)
def test_drift_is_a_finding(node, check, action):
    assert [(each["check"], each["action"]) for each in examine(**node).findings] == [(check, action)]


def test_a_hung_nvidia_smi_is_one_finding_and_its_checks_are_unchecked():
    findings = [
        finding("nvidia_smi", "warning", "It hangs.", "investigate"),
        finding("ecc", "info", "?", "none"),
    ]
    examination = examine(health(*findings, nvidia_smi="unknown", ecc="unknown"))
    assert (examination.findings, examination.unchecked) == (findings[:1], ["nvidia_smi", "ecc"])


@pytest.mark.parametrize(("had", "action"), [(2, "reboot"), (1, "investigate")])
def test_only_a_gpu_that_the_node_has_had_is_worth_a_reboot(had, action):
    missing = finding("gpu_count", "critical", "1 of 2 missing", "reboot", subject="expected")
    texts = {"/etc/gpufleet/health.json": f'{{"format": 1, "expected_gpus": {had}}}'}
    assert examine(health(missing), texts=texts).findings[0]["action"] == action


HANGS = finding("nvidia_smi", "critical", "It hangs.", "reboot", subject="hangs")


@pytest.mark.parametrize(
    ("status", "outcome", "checks"),
    [
        ({"faults": [], "standing": "withheld"}, "passed", ["drain_cap"]),
        ({"faults": [HANGS], "standing": "drained"}, "unknown", ["nvidia_smi"]),
        ({"faults": [HANGS], "standing": "drained"}, "passed", []),
        ({"damaged": True}, "unknown", []),
    ],
)
def test_the_nodes_own_check_tells_of_the_cap_and_of_a_hang_that_lasts(status, outcome, checks):
    texts = {"/run/gpufleet/health-status.json": json.dumps({"format": 1, **status})}
    assert [each["check"] for each in examine(health(nvidia_smi=outcome), texts=texts).findings] == checks
