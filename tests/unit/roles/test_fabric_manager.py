import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver import fabric
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.driver import Driver
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.fabric_manager.role import ROLE

from tests.unit.builders import B200, H100, KERNEL, L4, driver, offline, workload
from tests.unit.roles.gpu_stack import fingerprints, package_change, run_with

GB200 = "2941"
BOARDS = {
    "h100": {"gpus": [H100] * 8, "switches": 4},
    "b200": {"gpus": [B200] * 8, "switch_ports": 4, "programs": ["ibstat"]},
    "gb200": {"gpus": [GB200] * 4},
}
DEBS = {
    "nvidia-fabricmanager-535": ["535.309.01-1"],
    "nvidia-fabricmanager-575": ["575.57.08-1"],
    "nvidia-fabricmanager": ["580.65.06-1", "590.48.01-1", "620-1"],
    "nvidia-fabricmanager-direct": ["2.0.0.rel99-1", "2.0.0.rel106-1"],
    "libnvidia-fmdrv1": ["620.70.06-1", "700.10.01-1"],
    "nvidia-imex-575": ["575.57.08-1"],
    "nvidia-imex": ["580.65.06-1", "590.48.01-1"],
    "nvidia-imex-direct": ["2.0.0.rel49-1"],
    "libnvidia-imex1": ["620.70.06-1"],
    "nvlsm": ["2025.10.14-1", "2025.12.211-1", "2025.03.1-1"],
}
RPMS = {
    "nvidia-fabric-manager": ["575.57.08-1"],
    "nvidia-fabricmanager": ["580.65.06-1", "595.112.07-1.el9"],
    "nvidia-fabricmanager-direct": ["2.0.0.rel106-1"],
    "libnvidia-fmdrv": ["3:620.70.06-1.el9"],
    "nvidia-imex-direct": ["2.0.0.rel49-1"],
    "libnvidia-imex": ["3:620.70.06-1.el9"],
    "nvlsm": ["2025.12.211-1"],
}
UBUNTUS = "580.65.06-0ubuntu0.24.04.1"
PEERS_FILE = "/etc/nvidia-imex/nodes_config.cfg"
NO_MODULES = {"mlx5_ib": "missing", "ib_umad": "available"}


def install(board="h100", version="580.65.06", states=1, **given):
    listing = RPMS if given.get("os", "").startswith(("rocky", "amzn")) else DEBS
    node = {**BOARDS[board], "listing": listing, "driver": driver(version, version)}
    return run_with(ROLE, states=states, **node | given)


@pytest.mark.parametrize(
    ("os", "board", "version", "packages"),
    [
        ("ubuntu 22.04", "h100", "535.309.01", "nvidia-fabricmanager-535=535.309.01-1"),
        ("debian 12", "h100", "575.57.08", "nvidia-fabricmanager-575=575.57.08-1"),
        # Not nvidia-fabricmanager-580, which has no such version, and not the newest, which is 590's.
        ("ubuntu 24.04", "h100", "580.65.06", "nvidia-fabricmanager=580.65.06-1"),
        (
            "debian 13",
            "h100",
            "620.70.06",
            "libnvidia-fmdrv1=620.70.06-1 nvidia-fabricmanager-direct=2.0.0.rel106-1",
        ),
        (
            "debian 13",
            "h100",
            "700.10.01",
            "libnvidia-fmdrv1=700.10.01-1 nvidia-fabricmanager-direct=2.0.0.rel106-1",
        ),
        ("debian 12", "b200", "580.65.06", "nvidia-fabricmanager=580.65.06-1 nvlsm=2025.12.211-1"),
        ("debian 12", "gb200", "575.57.08", "nvidia-imex-575=575.57.08-1"),
        ("debian 12", "gb200", "580.65.06", "nvidia-imex=580.65.06-1"),
        ("debian 13", "gb200", "620.70.06", "libnvidia-imex1=620.70.06-1 nvidia-imex-direct=2.0.0.rel49-1"),
        ("rocky 8.10", "h100", "575.57.08", "nvidia-fabric-manager=575.57.08-1"),
        ("rocky 9.6", "b200", "595.112.07", "nvidia-fabricmanager=595.112.07-1.el9 nvlsm=2025.12.211-1"),
        (
            "rocky 9.6",
            "h100",
            "620.70.06",
            "libnvidia-fmdrv=3:620.70.06-1.el9 nvidia-fabricmanager-direct=2.0.0.rel106-1",
        ),
        (
            "amzn 2023",
            "gb200",
            "620.70.06",
            "libnvidia-imex=3:620.70.06-1.el9 nvidia-imex-direct=2.0.0.rel49-1",
        ),
    ],
)
def test_the_daemon_matches_the_driver_and_is_held(os, board, version, packages):
    work = install(board, version, os=os)
    assert work.packages == packages.split()

    installed = dict(each.split("=") for each in work.packages)
    node = {"os": os, "packages": installed, "fingerprints": fingerprints(work), "listing": offline}
    assert package_change(install(board, version, **node)).hold == package_change(work).hold is not None
    assert not any(install(board, version, held_packages=list(installed), **node).differences)


def test_ubuntus_driver_gets_ubuntus_fabric_manager_and_no_second_source():
    own = {"nvidia-fabricmanager-580": [UBUNTUS], "nvidia-fabricmanager-570": [UBUNTUS]}
    node = {"os": "ubuntu 24.04", "own": own, "packages": {"nvidia-dkms-580-server-open": UBUNTUS}}
    work = install(**node)
    assert work.packages == [f"nvidia-fabricmanager-580={UBUNTUS}"]
    assert not [path for path in work.texts if path.startswith("/etc/apt/sources")]

    with pytest.raises(Refusal, match="The distribution has no nvlsm"):
        install("b200", **node)
    node["packages"]["nvlsm"] = "2025.10.14-1"
    assert install("b200", **node).packages == work.packages


def test_a_check_run_follows_the_driver_that_would_be_installed():
    planned = Driver("580.65.06", "open", "distribution")
    own = {"nvidia-fabricmanager-580": [UBUNTUS]}
    assert install(version=None, planned_driver=planned, check_mode=True, own=own).packages == [
        f"nvidia-fabricmanager-580={UBUNTUS}"
    ]


def test_dnf_is_shown_the_branch_of_a_driver_that_came_with_the_image():
    adopted = {"kmod-nvidia-open-dkms": "3:580.65.06-1.el9"}
    work = install(os="rocky 9.6", packages=adopted, streams=["580-open", "open-dkms"])
    assert "stream=580-open" in work.texts["/etc/dnf/modules.d/nvidia-driver.module"]


def test_a_library_that_came_with_the_driver_is_no_daemon():
    installed = {"libnvidia-fmdrv1": "620.70.06-1"}
    assert (
        "nvidia-fabricmanager-direct=2.0.0.rel106-1"
        in install(version="620.70.06", packages=installed).packages
    )

    installed |= {"nvidia-fabricmanager-direct": "2.0.0.rel99-1", "nvidia-fabricmanager": "620-1"}
    assert install(version="620.70.06", packages=installed, listing=offline).packages == []


@pytest.mark.parametrize(
    ("gpus", "node", "may_be_guest"),
    [
        ([H100] * 8, {}, True),
        ([B200] * 8, {}, True),
        ([L4], {}, False),
        ([], {}, False),
        ([H100] * 8, {"baking": True}, False),
        ([H100] * 8, {"driver": driver(None, "580.65.06")}, False),
    ],
)
def test_without_a_switch_nothing_is_installed_or_said(gpus, node, may_be_guest):
    work = install(gpus=gpus, switches=0, listing=offline, **node)
    assert (any(work.differences), work.notices) == (False, [])
    assert any(state.wait for state in work.states) == may_be_guest


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"version": None}, "Run nvidia_driver first"),
        ({"version": "580.95.05"}, "no fabric manager for driver 580.95.05"),
        ({"version": "535.309.01", "board": "gb200"}, "no IMEX for driver 535.309.01"),
        (
            {"packages": {"nvidia-fabricmanager": "590.48.01-1"}},
            "for driver 590.48.01, but the driver is 580",
        ),
        ({"packages": {"nvidia-imex": "590.48.01-1"}, "board": "gb200"}, "so IMEX cannot start"),
        ({"board": "b200", "kernel_modules": NO_MODULES}, f"mlx5_ib, which kernel {KERNEL} lacks"),
    ],
)
def test_what_cannot_work_is_refused(node, message):
    with pytest.raises(Refusal, match=message):
        install(**node)


@pytest.mark.parametrize("permission", ["nvidia_driver_replace", "upgrading"])
def test_one_for_another_driver_is_replaced_when_asked_and_the_node_is_free(permission):
    moved = {"nvidia-fabricmanager": "590.48.01-1", "nvidia-fabricmanager-dev": "590.48.01-1"}
    node = {permission: True, "packages": {**moved, "nvlsm": "1.0-1"}}
    work = install(**node)
    assert (package_change(work).replaced, work.packages) == (
        list(moved),
        ["nvidia-fabricmanager=580.65.06-1"],
    )
    with pytest.raises(Refusal, match="stays because its GPUs are used"):
        install(workload=workload(gpu_processes=["python (pid 7)"]), **node)


@pytest.mark.parametrize(("os", "library"), [("debian 12", "libibumad3"), ("rocky 9.6", "libibumad")])
def test_a_b200_gets_the_infiniband_tools_and_loads_the_modules_at_boot(os, library):
    work = install("b200", os=os, programs=[], packages={"nvidia-fabricmanager": "580.65.06-1"})
    assert work.packages == ["nvlsm=2025.12.211-1", "infiniband-diags", library]
    assert work.texts["/etc/modules-load.d/gpufleet-nvlsm.conf"].splitlines()[1:] == ["mlx5_ib", "ib_umad"]


@pytest.mark.parametrize(("available", "is_taken"), [("6.1.0.40", True), ("6.1.0.41", False)])
def test_ubuntus_extra_modules_follow_its_kernel_and_bring_no_new_one(available, is_taken):
    own = {f"linux-modules-extra-{KERNEL}": ["1"], "linux-modules-extra-aws": [available]}
    installed = {"linux-image-aws": "6.1.0.40"}
    work = install("b200", os="ubuntu 24.04", kernel_modules=NO_MODULES, own=own, packages=installed)
    assert work.packages[2:] == [
        f"linux-modules-extra-{KERNEL}",
        *["linux-modules-extra-aws=6.1.0.40"] * is_taken,
    ]
    assert bool(work.notices) != is_taken


@pytest.mark.parametrize(
    ("os", "kernel", "package"),
    [
        ("rocky 9.6", "5.14.0-570.el9.x86_64", "kernel-modules=5.14.0-570.el9"),
        ("rocky 9.6", "5.14.0-570.el9.aarch64+64k", "kernel-64k-modules=5.14.0-570.el9"),
        ("amzn 2023", "6.12.40-63.amzn2023.x86_64", "kernel6.12-modules-extra=1:6.12.40-63.amzn2023"),
    ],
)
def test_an_rpm_kernel_gets_its_own_modules(os, kernel, package, monkeypatch):
    monkeypatch.setattr("tests.unit.builders.KERNEL", kernel)
    names = ("kernel-modules", "kernel-modules-extra", "kernel-64k-modules")
    own = {name: ["5.14.0-570.el9", "5.14.0-611.el9"] for name in names}
    own["kernel6.12-modules-extra"] = ["1:6.12.40-63.amzn2023"]
    work = install("b200", os=os, kernel_modules=NO_MODULES, own=own)
    assert (work.packages[2:], work.notices) == ([package], [])


def test_a_kernel_that_is_too_old_for_a_b200_is_pointed_out(monkeypatch):
    monkeypatch.setattr("tests.unit.builders.KERNEL", "5.15.0-130-generic")
    assert "kernel 5.17" in install("b200", os="ubuntu 22.04").notices[0]


def test_the_peers_are_the_same_however_they_are_written():
    peers = ["2001:DB8:0::1", "192.0.2.100", " 192.0.2.20", "192.0.2.100"]
    for written in (peers, peers[::-1]):
        work = install("gb200", fabric_manager_imex_peers=written, states=None)
        assert work.texts[PEERS_FILE] == "192.0.2.20\n192.0.2.100\n2001:db8::1\n"


@pytest.mark.parametrize(
    ("peers", "message"),
    [
        ("192.0.2.20", "must be a list"),
        ({"a": "192.0.2.20"}, "must be a list"),
        (["192.0.2.21"], "lacks this node, which has 192.0.2.20. "),
        *(
            (["192.0.2.20", entry], "Give each node by an IP address")
            for entry in (
                "tray-2",
                None,
                5,
                "192.0.2.21\n192.0.2.22",
                "127.0.0.1",
                "0.0.0.0",
                "2001:db8::1%\nx",
            )
        ),
    ],
)
def test_a_wrong_list_of_peers_is_refused(peers, message):
    with pytest.raises(Refusal, match=message):
        install("gb200", fabric_manager_imex_peers=peers, addresses=["127.0.0.1", "192.0.2.20", "fe80::1"])


def test_an_imex_that_something_else_manages_is_left_alone():
    node = {
        "texts": {"/etc/nvidia-imex/config.cfg": "# a comment\nIMEX_NODE_CONFIG_FILE=/shared/nodes.cfg\n"},
        "packages": {"nvidia-imex": "580.65.06-1"},
    }
    assert install("gb200", fabric_manager_imex_peers=[], **node).texts == {}
    with pytest.raises(Refusal, match="from /shared/nodes"):
        install("gb200", fabric_manager_imex_peers=["192.0.2.20"], **node)


def test_an_image_gets_the_gated_unit_and_no_peers():
    work = install("gb200", fabric_manager_imex_peers=["198.51.100.1"], baking=True, states=None)
    assert PEERS_FILE not in work.texts
    assert "ExecCondition=" in work.texts["/etc/systemd/system/nvidia-imex.service.d/gpufleet.conf"]


@pytest.mark.parametrize(
    ("model", "with_fabric", "kind"),
    [
        ("a100", None, "nvswitch"),
        ("h200", None, "nvswitch"),
        ("h100", False, None),
        ("v100", None, None),
        ("v100", True, "nvswitch"),
        ("b300", None, "nvlsm"),
        ("b200", False, None),
        ("gb300", None, "imex"),
        ("gh200", None, None),
    ],
)
def test_a_made_up_board(model, with_fabric, kind):
    bus = fabric.board_of(model, with_fabric=with_fabric)
    assert ({gpu["model"] for gpu in bus["gpus"]}, fabric.kind_of(bus)) == ({model}, kind)


@pytest.mark.parametrize(
    ("model", "with_fabric", "message"),
    [("h1000", None, "no known GPU model"), ("l4", True, "No board"), ("gb200", False, "Every GB200")],
)
def test_a_board_that_does_not_exist_is_refused(model, with_fabric, message):
    with pytest.raises(Refusal, match=message):
        fabric.board_of(model, with_fabric=with_fabric)


@pytest.mark.parametrize("accepts", [False, True])
def test_an_edit_of_fabric_managers_settings_is_accepted_only_on_request(accepts):
    [guard] = install(fabric_manager_accept_config=accepts).states[0].guards
    assert (guard.path, guard.accepts_edits) == ("/usr/share/nvidia/nvswitch/fabricmanager.cfg", accepts)
