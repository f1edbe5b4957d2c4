"""The action that applies a role, over a node that is a few facts and a list of calls."""

from base64 import b64decode
from copy import deepcopy
from types import SimpleNamespace

import pytest
from ansible import constants
from ansible_collections.gpufleet.cluster.plugins.action import _converge
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.files import fingerprint_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions import journal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions.node import ModuleFailed
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.items import (
    Command,
    Event,
    File,
    Service,
    Wait,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.options import RoleOptions, Variables
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.role import Role
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.state import State

from tests.unit.builders import node_with, unit

QUERY = {"units": {"daemon": ["/conf"]}, "baseline": True}
DAEMON = State(files=[File("/conf", "new")], services=[Service("daemon")])


class Machine:
    def __init__(self, name="a"):
        self.name, self.facts, self.calls, self.said = name, node_with(QUERY).facts, [], []

    def converge(self, *states, done=None, check_mode=False, **variables):
        """A state may be a function of the node."""

        def desired(node, options):
            yield from (state(node) if callable(state) else state for state in states)

        _converge.ROLES["example"] = Role("example", "Example", RoleOptions, desired, QUERY)
        action = object.__new__(_converge.ActionModule)
        action._name, action._variables, action._task_vars = self.name, Variables(variables), {}
        action._task = SimpleNamespace(check_mode=check_mode, diff=True, _uuid=len(self.calls))
        action._display = SimpleNamespace(warning=self.said.append, display=self.said.append)
        action._result, action._prepare, action._call = {"changed": False}, lambda **_: None, self._call
        action._act("example", done)
        return action._result

    def _call(self, module, arguments):
        name = module.rpartition(".")[2]
        self.calls.append(name + (f" {arguments['state']}" if "state" in arguments else ""))
        if name == "command":
            raise ModuleFailed({"msg": "It failed.", "stderr": "no compiler"})
        for file in arguments.get("files", ()):
            self.facts["fingerprints"][file["path"]] = fingerprint_of(b64decode(file["content"]))
            self.facts["units"]["daemon"] = unit(stale=True)
        if name == "systemd_service":
            self.facts["units"]["daemon"] = unit()
        if name == "_baseline":
            self.facts["baseline"]["example"] = arguments["scope"] | {"files": self.facts["fingerprints"]}
        return {"changed": True, "facts": deepcopy(self.facts), "diff": {"prepared": name}}

    @property
    def changes(self):
        return [call for call in self.calls if call != "_node_facts"]


@pytest.fixture(autouse=True)
def run(monkeypatch, tmp_path):
    clock = SimpleNamespace(now=0)
    clock.monotonic, clock.sleep = (
        lambda: clock.now,
        lambda seconds: setattr(clock, "now", clock.now + seconds),
    )
    monkeypatch.setattr(_converge, "time", clock)
    monkeypatch.setattr(_converge, "ROLES", {})
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))


def test_a_new_file_restarts_its_service_and_is_recorded_and_a_rerun_only_looks():
    machine = Machine()
    assert machine.converge(DAEMON)["changed"]
    assert machine.changes == ["_files", "systemd_service restarted", "_baseline"]
    assert journal.read("a").changed == ["Example"]
    machine.calls.clear()
    assert (machine.converge(DAEMON)["changed"], machine.calls) == (False, ["_node_facts"])


def test_it_stops_at_an_event_and_records_nothing_until_that_is_done():
    machine, reboot = Machine(), State(event=Event("reboot", "reboot"), details={"why": "nouveau"})
    result = machine.converge(reboot, DAEMON)
    assert (result["event"], result["why"], machine.changes) == ("reboot", "nouveau", [])
    assert machine.converge(reboot, DAEMON, done={"reboot": {}})["event"] == ""
    assert machine.changes[-1] == "_baseline"


def test_a_check_run_records_no_baseline():
    machine = Machine()
    machine.converge(DAEMON, check_mode=True)
    assert "_baseline" not in machine.calls


def test_a_role_that_no_longer_applies_leaves_its_baseline():
    machine = Machine()
    machine.converge(DAEMON)
    assert not machine.converge()["changed"]


def test_a_role_that_is_off_contacts_no_node():
    machine = Machine()
    assert (machine.converge(DAEMON, example_enabled=False)["skipped"], machine.calls) == (True, [])


def test_a_command_ends_the_role_unless_it_may_fail():
    with pytest.raises(ModuleFailed):
        Machine().converge(State(commands=[Command("make")]))
    explained = Machine().converge(
        State(commands=[Command("make", may_fail=True)]), lambda node: State(details=node.complaints)
    )
    assert explained["make"] == "no compiler"


def test_a_long_wait_says_once_what_it_waits_for_and_then_fails_with_that():
    machine = Machine()
    with pytest.raises(Refusal, match="It is not up"):
        machine.converge(State(wait=Wait(lambda node: "It is not up.", 60)))
    assert machine.said == ["a waits up to 60 seconds: It is not up."]


def test_a_diff_is_shown_for_the_first_node_alone():
    assert len(Machine("a").converge(DAEMON)["diff"]) == 3
    assert Machine("b").converge(DAEMON)["diff"] == [{"prepared": "b: changes as shown for a\n"}]


@pytest.mark.parametrize(
    ("variables", "another_has_changed", "state", "looks"),
    [
        ({"_site_roles": []}, False, State(), False),
        ({}, False, State(), True),
        ({"_site_roles": []}, True, State(), True),
        ({"_site_roles": []}, False, State(event=Event("reboot", "reboot")), True),
    ],
)
def test_the_previews_facts_serve_only_in_site_and_only_to_do_nothing(
    variables, another_has_changed, state, looks
):
    machine = Machine()
    journal.remember("a", QUERY, machine.facts)
    if another_has_changed:
        Machine("b").converge(DAEMON)
    machine.converge(state, **variables)
    assert bool(machine.calls) == looks


def test_a_wait_outlasts_a_gathering_that_fails():
    machine = Machine()
    answer = machine._call

    def fail_the_second_call(module, arguments):
        result = answer(module, arguments)
        if len(machine.calls) == 2:
            raise ModuleFailed({"msg": "The controller is restarting."})
        return result

    machine._call = fail_the_second_call
    machine.converge(State(wait=Wait(lambda node: "Not yet." if len(machine.calls) < 3 else None, 60)))
    assert machine.calls == ["_node_facts"] * 3
