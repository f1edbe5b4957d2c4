import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.modules import systemd_service
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.files import fingerprint_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.calls import calls
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.difference import difference
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.items import (
    Absent,
    Command,
    File,
    Folder,
    KernelModule,
    Service,
    User,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.queries import merged
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.state import State

from tests.unit.builders import node_with, unit

QUERY = {
    **{fact: ["/a"] for fact in ("texts", "changed_at", "owners", "fingerprints")},
    "packages": ["*"],
    "units": {"u": []},
    "logins": True,
}


def lacking(node=None, **state):
    return difference(node_with(QUERY, **(node or {})), State(**state))


@pytest.mark.parametrize(
    ("item", "facts", "differs"),
    [
        (File("/a", "x"), {"fingerprints": {"/a": fingerprint_of(b"x")}}, False),
        (File("/a", "x"), {"fingerprints": {"/a": fingerprint_of(b"x", 0o666)}}, True),
        (File("/a", "#!x"), {"fingerprints": {"/a": fingerprint_of(b"#!x")}}, True),
        (File("/a", "x"), {"texts": {"/a": "x"}}, True),
        (File("/a", "x", is_guarded=False), {"texts": {"/a": "x"}}, False),
        (File("/unobserved", "x", is_guarded=False), {}, True),
        (Folder("/a"), {}, True),
        (Folder("/a"), {"changed_at": {"/a": 1.0}, "owners": {"/a": 0}}, False),
        (Folder("/a", "slurm"), {"changed_at": {"/a": 1.0}, "owners": {"/a": 0}}, True),
        (Absent("/a"), {}, False),
        (Absent("/a"), {"changed_at": {"/a": 1.0}}, True),
        (Absent("/unobserved"), {}, True),
    ],
)
def test_a_file_is_right_only_if_the_facts_show_it(item, facts, differs):
    assert lacking(facts, files=[item]).files == [item] * differs


@pytest.mark.parametrize(
    ("service", "seen", "node", "state"),
    [
        (Service("u"), {}, {}, "right"),
        (Service("u"), {"active": False}, {}, "started"),
        (Service("u"), {"enabled": False}, {}, "started"),
        (Service("u"), {"stale": True}, {}, "restarted"),
        (Service("u", state=None), {"stale": True}, {}, "right"),
        (Service("u", state=None), {"needs_reload": True}, {}, None),
        (Service("u", "restarted", enabled=None), {"enabled": False}, {}, "restarted"),
        (Service("u", "stopped", enabled=False), {"enabled": False, "active": False}, {}, "right"),
        (Service("u", "stopped", enabled=False), {"enabled": False}, {}, "stopped"),
        (
            Service("u", "stopped", False),
            {"enabled": False, "active": False, "starting": True},
            {},
            "stopped",
        ),
        (Service("u"), {"active": False}, {"baking": True}, "right"),
        (Service("u", "restarted"), {"enabled": False}, {"baking": True}, None),
        (Service("u"), {"exists": False, "active": False}, {"check_mode": True}, "right"),
    ],
)
def test_a_service_is_touched_only_as_far_as_it_must_be(service, seen, node, state):
    changes = lacking({"units": {"u": unit(**seen)}, **node}, services=[service]).units
    assert [each.state for each in changes] == ([] if state == "right" else [state])


def test_a_hold_follows_an_installation_or_a_loose_package():
    held = {"packages": {"a": "1"}, "held_packages": ["a"]}
    assert not lacking(held, packages=["a"], held="a|b")
    assert lacking(held, packages=["b=1"], held="a|b").packages.hold == "a|b"
    assert lacking({"packages": {"a": "1"}}, held="a").packages.hold == "a"


def test_dnf_gets_its_plugin_with_the_first_hold():
    change = lacking({"os": "rocky 9"}, packages=["a=1"], held="a").packages
    assert change.prerequisites == ["python3-dnf-plugin-versionlock"]


def test_sources_come_before_packages_and_services_last():
    everything = lacking(
        {"units": {"u": unit(active=False)}},
        users=[User("ada", 2001), User("admin", 1000)],
        files=[File("/a", "x"), File("/b", "y")],
        packages=["p"],
        kernel_modules=[KernelModule("m")],
        commands=[Command("true")],
        services=[Service("u")],
    )
    modules = [call.module.rpartition(".")[2] for call in calls(everything)]
    assert modules == ["group", "user", "_files", "_packages", "_modprobe", "command", "systemd_service"]


@pytest.mark.parametrize("service", [Service("u", state=None), Service("u", "restarted", enabled=None)])
def test_the_stock_module_takes_a_units_change(service):
    [call] = calls(lacking({"units": {"u": unit(enabled=False)}}, services=[service]))
    options = yaml.safe_load(systemd_service.DOCUMENTATION)["options"]
    assert ArgumentSpecValidator(options).validate(call.arguments).error_messages == []


def test_merged_queries_ask_for_all_that_each_does():
    first = {"texts": ["a", "b"], "units": {"one": ["x"], "two": ("y",)}, "mig": True}
    second = {"texts": ("b", "c"), "units": {"one": [], "two": ["z"]}, "mig": False}
    expected = {"texts": ["a", "b", "c"], "units": {"one": ["x"], "two": ["y", "z"]}, "mig": True}
    assert merged(first, second) == expected
    assert first["units"] == {"one": ["x"], "two": ("y",)}
