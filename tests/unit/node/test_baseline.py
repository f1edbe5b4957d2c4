import json
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import (
    baseline,
    documents,
    ledger,
    package_manager,
    units,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.files import fingerprint

from tests.unit.builders import unit


@pytest.fixture
def node(monkeypatch, tmp_path):
    node = SimpleNamespace(packages={"fm": "1"}, held=["fm"], units={"a": unit(), "b": unit(enabled=False)})
    manager = SimpleNamespace(installed=lambda patterns: (dict(node.packages), {}), held=lambda: node.held)
    monkeypatch.setattr(package_manager, "of_this_node", lambda: manager)
    monkeypatch.setattr(units, "unit", lambda name: node.units[name])
    monkeypatch.setattr(baseline, "PATH", tmp_path / "baseline.json")
    monkeypatch.setattr(baseline, "OVERWRITTEN", tmp_path / "overwritten")
    node.own, node.watched = tmp_path / "own", tmp_path / "watched"
    node.own.write_bytes(b"ours \xff\n")
    node.watched.write_text("the package's")
    files = [str(node.own), str(tmp_path / "absent")]
    scope = {"files": files, "watched": {str(node.watched): "fm"}, "units": ["a", "b"], "held": "fm"}
    node.record = lambda accepts_edits=False: baseline.record(
        "role", {**scope, "accepts_edits": accepts_edits}
    )
    assert node.record()
    return node


def drift():
    return {kind: sorted(found) for kind, found in baseline.drift(baseline.load()).items() if found}


def test_an_unchanged_node_has_no_drift_and_is_not_recorded_again(node):
    assert (drift(), node.record()) == ({}, False)


def test_each_kind_of_drift_is_found(node):
    node.own.chmod(0o666)
    node.watched.unlink()
    node.held, node.units["a"] = [], unit(active=False)
    assert drift() == {
        "edited": [str(node.own)],
        "missing": [str(node.watched)],
        "stopped": ["a"],
        "loose": ["fm"],
    }


def test_a_run_of_the_role_does_not_bless_an_edit_of_a_watched_file(node):
    node.watched.write_text("debugging")
    node.record()
    assert drift() == {"edited": [str(node.watched)]}
    node.record(accepts_edits=True)
    assert drift() == {}


def test_a_summary_has_what_was_recorded_but_for_a_file_of_an_older_package(node):
    recorded = {str(path): fingerprint(path) for path in (node.own, node.watched)}
    node.own.write_text("mine")
    assert baseline.summaries({"fm": "1"}) == {"role": {"files": recorded, "units": ["a"], "held": "fm"}}
    assert list(baseline.summaries({"fm": "2"})["role"]["files"]) == [str(node.own)]


@pytest.mark.parametrize("text", [None, "{", '{"format": 2}'])
def test_there_is_no_summary_where_the_record_cannot_be_read(node, text):
    baseline.PATH.unlink()
    if text:
        baseline.PATH.write_text(text)
    assert baseline.summaries({}) == {}


def test_the_first_releases_entry_for_the_gpus_settings_joins_the_drivers(node):
    def entry(path, *units):
        return {
            "files": {path: {"text": "", "mode": 0o644, "packages": None}},
            "units": [*units],
            "held": None,
        }

    stored = {"nvidia_driver": entry("/a", "daemon"), "nvidia_driver (settings)": entry("/b")}
    documents.save(baseline.PATH, {"roles": stored})
    [(role, merged)] = baseline.load().items()
    assert (role, list(merged["files"]), merged["units"]) == ("nvidia_driver", ["/a", "/b"], ["daemon"])


def test_a_file_whose_change_is_withheld_keeps_its_entry(node):
    before = baseline.load()["role"]["files"][str(node.own)]
    node.own.write_text("mine")
    scope = {
        "files": [],
        "kept": [str(node.own), "/never/recorded"],
        "watched": {},
        "units": [],
        "held": None,
    }
    baseline.record("role", scope)
    assert baseline.load()["role"] == {"files": {str(node.own): before}, "units": [], "held": None}
    assert drift() == {"edited": [str(node.own)]}


def test_a_new_package_brings_its_own_file(node):
    node.packages["fm"] = "2"
    node.watched.write_text("the new package's")
    assert (drift(), node.record()) == ({}, True)


def test_restoring_keeps_a_copy_and_writes_only_what_was_recorded(node, tmp_path):
    node.own.write_text("mine")
    baseline.restore([str(node.own), str(tmp_path / "stranger")], baseline.load())
    assert node.own.read_bytes() == b"ours \xff\n"
    assert [each.read_text() for each in baseline.OVERWRITTEN.rglob("own")] == ["mine"]
    assert not (tmp_path / "stranger").exists()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "damaged"),
        ("[1]", "damaged"),
        ('{"format": 1}', "damaged"),
        ('{"format": 2}', "Upgrade gpufleet"),
    ],
)
def test_a_document_that_cannot_be_read_says_so(text, error):
    with pytest.raises(NodeError, match=f"^here .*{error}"):
        documents.loads(text, "here", "roles")


def test_the_ledger_keeps_what_another_run_has_written(tmp_path):
    path = tmp_path / "new/alerts.json"
    ledger.amend(path, {"pager": {"a": {"node": "x"}, "b": {"node": "y"}}, "hook": {"a": {"node": "x"}}})
    assert ledger.amend(path, {"pager": {"a": {}, "c": {"node": "z"}}, "hook": {"a": {}}})
    assert json.loads(path.read_text()) == {
        "format": 1,
        "open": {"pager": {"b": {"node": "y"}, "c": {"node": "z"}}},
    }
    assert not ledger.amend(path, {"pager": {"a": {}}})
