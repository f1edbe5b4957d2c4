import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import pci
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import checkup
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.observation import FabricManager, Port
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import Outcome

from tests.unit.health.boards import (
    B200,
    GB200,
    VERSION,
    address,
    bus,
    driver,
    log,
    node,
    outcome,
    report,
    said,
    xid,
)

NO_DRIVER = Outcome(9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
MISMATCH = Outcome(18, "Failed to initialize NVML: Driver/library version mismatch")
NO_HANDLE = Outcome(255, "Unable to determine the device handle for GPU3: 0000:A3:00.0: Unknown Error")
HUNG, SEVEN = Outcome(None, timed_out=True), Outcome(0, report(7))
BROKEN, LOST = "nvidia_smi unknown warning investigate", "gpu_count lost critical reboot"
NOTHING = {"bus": bus(0), "driver": driver(None, None)}
WITH_A_DISPLAY = bus() | {"gpus": [*bus()["gpus"], pci.describe_gpu("0000:f0:00.0", "128b")]}


@pytest.mark.parametrize(
    ("changes", "verdict", "expected"),
    [
        ({"expected_gpus": 9}, "unhealthy", ["gpu_count expected critical reboot"]),
        ({"expected_gpus": 4}, "degraded", ["gpu_count expected warning investigate"]),
        ({"bus": bus(7, switches=4), "smi": SEVEN}, "degraded", ["gpu_count expected warning investigate"]),
        ({"smi": SEVEN}, "unhealthy", [LOST]),
        ({"smi": SEVEN, "is_confined": True}, "healthy", []),
        ({"smi": SEVEN, "passed_through": [address(7)]}, "healthy", []),
        ({"bus": WITH_A_DISPLAY}, "healthy", ["gpu_count None info none"]),
        ({"smi": NO_HANDLE}, "unhealthy", [LOST]),
        ({"smi": Outcome(6, "No devices were found")}, "unhealthy", [LOST] * 8),
        ({"smi": HUNG}, "unknown", [BROKEN]),
        ({"links": HUNG}, "unknown", [BROKEN]),
        ({"smi": HUNG, "log": log(xid(119))}, "unhealthy", ["xid 119 critical reset_gpu", BROKEN]),
        ({"smi": Outcome(255, "Failed to initialize NVML: Unknown Error")}, "unknown", [BROKEN]),
        ({"smi": Outcome(0, report()[:-200])}, "unknown", [BROKEN]),
        ({"smi": None}, "unknown", ["nvidia_smi unknown warning converge"]),
        ({"smi": MISMATCH, "driver": driver("575.1")}, "unhealthy", ["driver version critical reboot"]),
        ({"driver": driver("575.1")}, "degraded", ["driver version warning reboot"]),
        ({"smi": MISMATCH}, "unhealthy", ["driver libraries critical converge"]),
        ({"driver": driver(installed=None)}, "degraded", ["driver missing warning converge"]),
        ({"smi": None, "driver": driver(None, None)}, "unhealthy", ["driver missing critical converge"]),
        ({"smi": NO_DRIVER, "driver": driver(None)}, "unhealthy", ["driver unloaded critical converge"]),
        (
            {"smi": NO_DRIVER, "driver": driver(None, nouveau=True)},
            "unhealthy",
            ["driver unloaded critical reboot"],
        ),
        # A container, whose bus is empty.
        (NOTHING | {"expected_gpus": 8}, "healthy", []),
        (NOTHING | {"expected_gpus": 8, "smi": HUNG}, "unknown", [BROKEN]),
        (NOTHING | {"expected_gpus": 8, "smi": None}, "unhealthy", ["gpu_count expected critical reboot"]),
    ],
)
def test_gpus_driver_and_nvidia_smi(changes, verdict, expected):
    assert (checkup.judge(node(**changes))["verdict"], said(node(**changes))) == (verdict, expected)


def test_a_lost_gpu_is_named():
    assert checkup.judge(node(smi=NO_HANDLE))["findings"][0]["gpu"] == address(3)


@pytest.mark.parametrize("smi", [None, NO_DRIVER])
def test_nothing_applies_to_a_cpu_node(smi):
    health = checkup.judge(node(**NOTHING, smi=smi))
    assert (health["verdict"], set(health["checks"].values())) == ("healthy", {"not_applicable"})


def test_every_check_that_could_not_run_says_why():
    health = checkup.judge(
        node(smi=HUNG, log=None, ports=None, driver=None, fabric_manager=None, mounts=None)
    )
    assert set(health["checks"].values()) == {"unknown"}
    assert sorted(each["check"] for each in health["findings"]) == sorted(checkup.CHECKS)


def test_an_ignored_check_gives_no_finding_and_no_false_pass():
    assert checkup.judge(node(expected_gpus=9), ["gpu_count"])["verdict"] == "healthy"
    assert checkup.judge(node(smi=HUNG), ["nvidia_smi"])["verdict"] == "unknown"


STOPPED = "fabric_manager stopped critical converge"
SPLIT = {"nvidia-fabricmanager": "620-1", "nvidia-fabricmanager-direct": "2.0.0.rel106-1"}


@pytest.mark.parametrize(
    ("state", "packages", "expected"),
    [
        ("inactive", {}, [STOPPED]),
        ("absent", {}, [STOPPED]),
        ("activating", {}, []),
        (None, {}, []),
        (
            "active",
            {"nvidia-fabricmanager-575": "575.57.08-1"},
            ["fabric_manager version warning investigate"],
        ),
        (
            "failed",
            {"nvidia-fabric-manager": "575.57.08"},
            ["fabric_manager version critical investigate", STOPPED],
        ),
        ("active", SPLIT | {"libnvidia-fmdrv1": f"1:{VERSION}-1"}, []),
        ("active", SPLIT | {"libnvidia-fmdrv": "620.70.06"}, ["fabric_manager version warning investigate"]),
    ],
)
def test_fabric_manager(state, packages, expected):
    assert said(node(fabric_manager=FabricManager(state, packages))) == expected


@pytest.mark.parametrize(
    ("device_id", "changes", "expected"),
    [
        (B200, {"bus": bus(8, B200, ports=4)}, "failed"),
        (B200, {"is_root": False}, "unknown"),
        (B200, {}, "not_applicable"),
        (GB200, {"bus": bus(8, GB200, ports=1)}, "not_applicable"),
    ],
)
def test_only_a_node_that_manages_switches_needs_fabric_manager(device_id, changes, expected):
    seen = node(8, device_id, fabric_manager=FabricManager("inactive", {}), **changes)
    assert outcome(seen, "fabric_manager") == expected


def test_registration_is_judged_with_fabric_managers_state():
    waiting = {"fabric/state": "In Progress"}
    assert said(node(first=waiting, fabric_manager=FabricManager("activating", {}))) == []
    stopped = node(first=waiting, fabric_manager=FabricManager("failed", {}))
    assert said(stopped) == [STOPPED, "fabric unregistered critical converge"]


@pytest.mark.parametrize(
    ("at", "was_used", "is_root", "expected"),
    [
        ("0000:06:00.0", True, True, ["rdma mlx5_0/1 warning investigate"]),
        ("0000:06:00.0", False, True, []),
        ("0000:05:00.1", True, True, []),
        ("0000:06:00.0", True, False, []),
    ],
)
def test_only_a_network_port_that_was_in_use_can_be_down(at, was_used, is_root, expected):
    ports = [Port("mlx5_0/1", at, "DOWN", "Polling", was_used)]
    assert said(node(8, B200, bus=bus(8, B200, ports=4 * is_root), ports=ports, is_root=is_root)) == expected
