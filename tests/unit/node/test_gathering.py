import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import docker
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import facts, units
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import Outcome


@pytest.mark.parametrize(("loaded", "status"), [(None, "absent"), ("580.95.05", "ok")])
def test_gathering_leaves_a_module_unloaded(loaded, status, monkeypatch):
    monkeypatch.setattr(facts.driver, "observe", lambda: {"loaded_version": loaded})
    monkeypatch.setattr(facts.smi, "query", lambda: {"status": "ok"})
    assert facts.gather("node", {"smi": True})["smi"]["status"] == status


def test_a_runtimes_unreadable_settings_do_not_fail_the_gathering(monkeypatch, tmp_path):
    edit = docker.edit
    monkeypatch.setattr(docker, "edit", lambda: edit(tmp_path))
    monkeypatch.setattr(facts, "find", lambda program: program == "dockerd")
    assert facts.gather("node", {"unedited_runtimes": True})["unedited_runtimes"] == ["docker"]


@pytest.mark.parametrize(
    ("shown", "active"),
    [("LoadState=not-found\n\nLoadState=loaded\nActiveState=active\n", [False, True]), ("", [False, False])],
)
def test_one_call_shows_each_unit_in_its_order(shown, active, monkeypatch):
    monkeypatch.setattr(units, "run", lambda *arguments: Outcome(0, shown))
    assert [each["active"] for each in units.observe({"a": [], "b": []}).values()] == active
