import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.container_toolkit import PACKAGES
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.container_toolkit.role import ROLE

from tests.unit.builders import LISTINGS, driver, offline, unit, workload
from tests.unit.roles.gpu_stack import (
    IDLE,
    VERSION,
    WORKING,
    fingerprints,
    held_back,
    package_change,
    run_with,
)

REFRESH, TRIGGER = "nvidia-cdi-refresh.service", "nvidia-cdi-refresh.path"
SPEC, PROGRAM = "/var/run/cdi/nvidia.yaml", "/usr/bin/nvidia-ctk"
DROP_IN = f"/etc/systemd/system/{REFRESH}.d/gpufleet.conf"
INSTALLED = dict.fromkeys(PACKAGES, "1.19.1-1")
ALL_RUNTIMES = ["containerd", "dockerd", "podman"]


def install(**given):
    return run_with(ROLE, unedited_runtimes=["containerd", "docker"], **given)


def start(**given):
    node = {
        "packages": INSTALLED,
        "held_packages": list(INSTALLED),
        "listing": offline,
        "programs": ["dockerd"],
        "driver": WORKING,
        "changed_at": {SPEC: 1.0},
    }
    return run_with(ROLE, **node | given)


def test_all_four_packages_are_pinned_to_the_newest_release_that_has_them():
    work = install(listing={**LISTINGS["debian12"], "libnvidia-container1": ["1.9.0-1", "1.19.1-1"]})
    assert work.packages == [f"{name}=1.19.1-1" for name in PACKAGES]
    assert all(re.fullmatch(package_change(work).hold, name) for name in PACKAGES)


@pytest.mark.parametrize(("release", "warns"), [("1.9.0", True), ("1.19.1", False)])
def test_a_release_with_known_flaws_is_installed_with_a_warning(release, warns):
    assert (
        any("vulnerabilities" in notice for notice in install(container_toolkit_version=release).notices)
        == warns
    )


def test_an_installed_release_stays():
    work = install(container_toolkit_version="1.20.2", packages=INSTALLED, listing=offline)
    assert work.packages == []
    assert "1.19.1 stays" in held_back(work)[0]


def test_an_unknown_release_is_refused():
    with pytest.raises(Refusal, match=r"nearest possible is 1\.19\.1"):
        install(container_toolkit_version="1.18.0")


def test_runtimes_are_those_installed_or_those_named():
    assert install(programs=ALL_RUNTIMES).of("runtimes") == ["containerd", "docker"]
    assert install(container_toolkit_runtimes=["docker"], programs=ALL_RUNTIMES).of("runtimes") == ["docker"]
    with pytest.raises(Refusal, match="names podman, which this node does not have"):
        install(container_toolkit_runtimes=["podman"])


@pytest.mark.parametrize(
    ("packages", "older"),
    [
        ({"podman": "4.3.1+ds1-8"}, True),
        ({"podman": "5.4.2+ds1-2"}, False),
        ({"docker-ce": "5:28.2.2-1"}, False),
    ],
)
def test_an_old_runtime_gets_a_specification_that_it_can_read(packages, older):
    assert ("no-additional-gids" in install(packages=packages).texts[DROP_IN]) is older


@pytest.mark.parametrize("source", [PROGRAM, DROP_IN])
@pytest.mark.parametrize(("written", "refreshed"), [(None, True), (1.0, True), (3.0, False)])
def test_a_missing_or_old_specification_is_written_again(source, written, refreshed):
    work = start(changed_at={SPEC: written, source: 2.0}, states=3)
    assert work.units == ({REFRESH: "restarted"} if refreshed else {})


def test_a_runtime_is_restarted_only_on_a_node_without_work():
    stale = {"docker": unit(stale=True, enabled=False)}
    work = start(units=stale)
    assert ([(each.name, each.state, each.enabled) for each in work.of("units")], work.notices) == (
        [("docker", "restarted", None)],
        [],
    )
    for busy in ({"workload": workload(containers=1)}, IDLE):
        work = start(units=stale, **busy)
        assert work.units == {}
        assert "A restart of docker is pending" in held_back(work)[0]


def test_a_service_that_left_no_specification_is_a_failure():
    with pytest.raises(Refusal, match="No CDI specification was written"):
        start(changed_at={})


def test_an_unknown_runtime_is_refused_with_the_known_ones():
    with pytest.raises(Refusal, match=r"has 'crio'\. Use containerd, docker, podman"):
        install(container_toolkit_runtimes=["crio"])


def test_a_node_without_a_gpu_is_left_alone():
    assert install(gpus=[], listing=offline).states == []


@pytest.mark.parametrize("spec", [SPEC, "/etc/cdi/nvidia.yaml"])
def test_a_converged_node_has_nothing_restarted_and_nothing_to_report(spec):
    work = start(fingerprints=fingerprints(start()), changed_at={spec: 1.0})
    assert (any(work.differences), work.notices) == (False, [])


def test_a_stopped_trigger_is_started_and_a_toolkit_without_one_is_reported():
    assert start(units={TRIGGER: unit(active=False)}).units == {TRIGGER: "started"}
    assert "older than 1.18" in start(units={REFRESH: unit(exists=False)}, changed_at={}).notices[0]


def test_runtimes_may_be_written_as_ansible_accepts_a_list():
    assert install(container_toolkit_runtimes="docker", programs=ALL_RUNTIMES).of("runtimes") == ["docker"]
    assert install(container_toolkit_runtimes="podman, containerd", programs=ALL_RUNTIMES).of("runtimes") == [
        "containerd"
    ]


@pytest.mark.parametrize("runtimes", [True, {"docker": False}, [{"name": "docker"}]])
def test_runtimes_that_are_no_list_of_names_are_refused(runtimes):
    with pytest.raises(Refusal, match="container_toolkit_runtimes"):
        install(container_toolkit_runtimes=runtimes, programs=["dockerd"])


def test_containers_are_guarded_until_docker_has_been_restarted():
    work = start(
        units={"docker": unit(stale=True)}, workload=workload(containers=1), exposed_containers=["abc"]
    )
    assert work.differences[0].exposed_containers == ["abc"]


@pytest.mark.parametrize("none", [[], ""])
def test_an_empty_list_of_runtimes_leaves_them_all_alone(none):
    assert install(container_toolkit_runtimes=none, programs=ALL_RUNTIMES).of("runtimes") == []


def test_containerd_may_be_named_before_kubernetes_agent_has_installed_it():
    assert install(container_toolkit_runtimes=["containerd"], groups=["kubernetes_node"]).of("runtimes") == []


def test_an_upgrade_replaces_all_four_packages():
    work = install(container_toolkit_version="1.20.2", packages=INSTALLED, upgrading=True)
    assert work.packages == [f"{name}=1.20.2-1" for name in PACKAGES]
    assert set(package_change(work).replaced) == set(PACKAGES)


def test_no_specification_is_written_while_the_driver_waits_for_a_reboot():
    assert start(driver=driver(None, VERSION, nouveau=True), changed_at={PROGRAM: 2.0}).units == {}


@pytest.mark.parametrize("module", [WORKING, driver(None, VERSION)])
def test_an_image_enables_the_services_and_needs_no_specification(module):
    units = dict.fromkeys((REFRESH, TRIGGER), unit(active=False, enabled=False))
    assert start(baking=True, driver=module, units=units, changed_at={}).units == {
        REFRESH: None,
        TRIGGER: None,
    }


def test_a_missing_package_comes_in_the_installed_release():
    *present, missing = PACKAGES
    assert install(packages=dict.fromkeys(present, "1.19.1-1")).packages == [f"{missing}=1.19.1-1"]


def test_the_specification_is_written_at_every_boot():
    assert [
        (each.name, each.enabled) for each in start(units={REFRESH: unit(enabled=False)}).of("units")
    ] == [(REFRESH, True)]


def test_a_runtime_that_is_not_named_is_not_restarted():
    assert start(container_toolkit_runtimes=[], units={"docker": unit(stale=True)}).units == {}


def test_a_check_run_expects_no_specification():
    assert start(check_mode=True, changed_at={PROGRAM: 2.0}).units == {REFRESH: "restarted"}
