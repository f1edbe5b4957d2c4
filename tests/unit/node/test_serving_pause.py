from contextlib import suppress
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import baseline, units
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError, Outcome
from ansible_collections.gpufleet.cluster.plugins.module_utils._serving import engine_log, server


@pytest.fixture
def unit(monkeypatch, tmp_path):
    """A systemd with one unit, whose engine answers if it `works`."""
    unit = SimpleNamespace(state="active", works=True)

    def run(_program, verb, *arguments, **_):
        if verb == "stop":
            unit.state = "inactive"
        elif verb == "start" and not server.PAUSED.exists():
            unit.state = "active" if unit.works else "activating"
            return Outcome(0 if unit.works or "--no-block" in arguments else 1)
        shown = f"ActiveState={unit.state}\nUnitFileState=enabled"
        return Outcome(0, shown if verb == "show" else unit.state)

    for module in (server, units, engine_log):
        monkeypatch.setattr(module, "run", run)
    for name in ("UNIT_FILE", "ENVIRONMENT_FILE", "PAUSED", "PROVEN"):
        monkeypatch.setattr(server, name, tmp_path / getattr(server, name).name)
    monkeypatch.setitem(server.SCOPE, "files", [str(server.UNIT_FILE)])
    monkeypatch.setattr(baseline, "PATH", tmp_path / "baseline.json")
    server.UNIT_FILE.write_text("old")
    return unit


def test_a_pause_is_neither_overwritten_nor_lifted_by_another(unit):
    server.pause("admin")
    server.pause("upgrade")
    server.unpause("upgrade", is_trial=True)
    server.unpause("upgrade", is_trial=False)
    assert (server.paused_by(), unit.state) == ("admin", "inactive")

    server.unpause("admin", is_trial=False)
    assert (server.paused_by(), unit.state) == (None, "active")


@pytest.mark.parametrize("state", ["inactive", "activating"])
def test_a_server_that_was_not_active_is_left_as_it_was_and_need_not_answer(unit, state):
    unit.state, unit.works = state, False
    server.pause("upgrade")
    server.unpause("upgrade", is_trial=True)
    server.unpause("upgrade", is_trial=False)
    assert (server.paused_by(), unit.state) == (None, state)


def test_a_rollback_and_a_repeated_run_still_know_that_it_was_active(unit):
    unit.works = False
    for _ in range(2):
        server.pause("upgrade")
        server.pause("upgrade")
        with pytest.raises(NodeError, match="did not start"):
            server.unpause("upgrade", is_trial=True)


@pytest.mark.parametrize("works", [True, False])
def test_the_next_pause_looks_afresh(unit, works):
    unit.works = works
    server.pause("upgrade")
    for is_trial in (True, False):
        with suppress(NodeError):
            server.unpause("upgrade", is_trial=is_trial)

    unit.state = "inactive"
    server.pause("upgrade")
    server.unpause("upgrade", is_trial=False)
    assert unit.state == "inactive"


@pytest.mark.parametrize(("killed_in", "recorded"), [("_systemctl", []), ("_start", ["new"])])
def test_a_killed_change_leaves_heal_no_old_unit(unit, monkeypatch, killed_in, recorded):
    baseline.record("model_server", server.SCOPE)
    unit.state = "inactive"

    def kill(*_):
        raise SystemExit

    monkeypatch.setattr(server, killed_in, kill)
    with pytest.raises(SystemExit):
        server.switch(server.Settings("new", "A=new"))
    assert [file["text"] for file in baseline.load()["model_server"]["files"].values()] == recorded


def test_a_first_start_that_fails_leaves_heal_nothing(unit):
    unit.state, unit.works = "inactive", False
    with pytest.raises(NodeError, match="removed again"):
        server.switch(server.Settings("new", "A=new"))
    assert baseline.load()["model_server"] == {"files": {}, "units": [], "held": None}
