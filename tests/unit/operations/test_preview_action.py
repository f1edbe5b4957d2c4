from types import SimpleNamespace

import pytest
from ansible import constants
from ansible_collections.gpufleet.cluster.plugins.action import _preview
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.builders import host, node_with

# Its key is a credential that only AWX has.
SERVER = {"model_server_model": "Qwen/Qwen3-0.6B", "model_server_address": "192.0.2.20"}


@pytest.fixture
def preview(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))

    def preview(variables, tags=("all",), skipped=(), refused=()):
        action, warnings = object.__new__(_preview.ActionModule), []
        action._name, action._variables, action._result = "a", host(variables, ["gpu", "model_server"]), {}
        action._task_vars = {"ansible_run_tags": tags, "ansible_skip_tags": skipped}
        action._task_vars["_preflight"] = {"refused": dict(refused)}
        action._task, action._display = (
            SimpleNamespace(check_mode=False),
            SimpleNamespace(warning=warnings.append),
        )
        action._prepare, action._gather = lambda **_: None, lambda query: node_with(query, gpus=()).facts
        action._act(tentative=False)
        return action._result["roles"], warnings

    return preview


def test_a_run_refuses_a_wrong_variable_of_any_role_before_the_first_starts(preview):
    with pytest.raises(Refusal, match="Set model_server_api_key"):
        preview(SERVER)
    with pytest.raises(Refusal, match=r"role fabric_manager is wrong.*fabric_manager_timeout"):
        preview({"fabric_manager_timeout": "soon"})


def test_the_lock_file_needs_no_secret_of_an_optional_role(preview):
    [warning] = preview(SERVER, tags=["lock"])[1]
    assert "leaves out the role model_server" in warning
    with pytest.raises(Refusal, match="cuda_version"):
        preview(SERVER | {"cuda_version": "newest"}, tags=["lock"])


@pytest.mark.parametrize("choice", [{"tags": ["cuda"]}, {"skipped": ["model_server"]}])
def test_a_role_that_the_tags_leave_out_is_not_checked_and_is_left_to_them(preview, choice):
    roles, warnings = preview(SERVER, **choice)
    assert ("model_server" in roles, "cuda" in roles, warnings) == (True, False, [])


def test_what_the_controller_has_refused_stops_the_node(preview):
    with pytest.raises(Refusal, match="Another run"):
        preview(SERVER, refused={"a": "Another run is under way."})
