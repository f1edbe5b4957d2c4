"""From the user's variables, through the playbooks' expression, to the count that a check expects."""

from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import checkup
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import facts
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError
from jinja2.nativetypes import NativeEnvironment

VARIABLES = Path(__file__).resolve().parents[3] / "playbooks/vars/health.yml"


@pytest.fixture(params=["native", "as text, like ansible-core 2.16"])
def expected(request, monkeypatch):
    monkeypatch.setattr(checkup, "examine", lambda count, ignore: count)
    expression = yaml.safe_load(VARIABLES.read_text())["_health_to_observe"]["expected_gpus"]

    def of(**variables):
        count = NativeEnvironment().from_string(expression).render(variables)
        if request.param != "native":
            count = "" if count is None else str(count)
        return facts.gather("node", {"health": {"expected_gpus": count, "ignore": []}})["health"]

    return of


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, None),
        ({"fleet_gpu_count": 0}, None),
        ({"fleet_gpu_count": 8}, 8),
        *(({"fleet_gpu_count": 8, "node_health_expected_gpus": unset}, 8) for unset in (None, "")),
        *(({"fleet_gpu_count": 8, "node_health_expected_gpus": own}, int(own)) for own in (0, "0", 7)),
    ],
)
def test_the_roles_variable_comes_before_the_inventorys_count_even_as_0(expected, variables, count):
    assert expected(**variables) == count


@pytest.mark.parametrize("count", ["eight", -1, [8]])
def test_what_is_no_count_is_refused_by_the_variables_name(expected, count):
    with pytest.raises(NodeError, match="node_health_expected_gpus"):
        expected(node_health_expected_gpus=count)
