import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.audit import compare

from tests.unit.builders import host, offline, unit
from tests.unit.operations.converged import VARIABLES, converged


def found(damage=None, **variables):
    given = host(VARIABLES | variables)
    node = converged(damage, compare.query, compare.query_of(given), listing=offline)
    return {each["subject"]: each["message"] for each in compare.decide(node, variables=given).findings}


def test_a_node_that_has_what_its_variables_ask_for_has_no_finding():
    assert found() == {}


@pytest.mark.parametrize(
    ("variables", "role", "work"),
    [
        ({"node_health_interval": 60}, "node_health", "write /etc/systemd/system/gpufleet-health.timer"),
        ({"nvidia_driver_power_limit": 500}, "nvidia_driver", "write /etc/gpufleet/gpu-settings.json"),
        ({"nvidia_driver_power_limit": None}, "nvidia_driver", "remove /etc/gpufleet/gpu-settings.json"),
        ({"nvidia_driver_branch": 620}, "nvidia_driver", "It needs an upgrade"),
        ({"cuda_version": "12.9"}, "cuda", "install packages"),
        ({"monitoring_enabled": True}, "monitoring", "install packages"),
    ],
)
def test_a_changed_variable_is_found_without_a_repository(variables, role, work):
    [(subject, message)] = found(**variables).items()
    assert (subject, work in message) == (role, True)


def test_an_edit_by_hand_and_a_stopped_service_are_left_to_their_own_checks():
    edited = {"/etc/profile.d/gpufleet-cuda.sh": "644 edited"}
    assert found({"fingerprints": edited, "units": {"gpufleet-health.timer": unit(active=False)}}) == {}


def test_a_role_that_has_never_run_here_counts_only_if_it_is_asked_for():
    node = converged()
    del node.facts["baseline"]["node_health"]
    asked = VARIABLES | {"node_health_interval": 60}
    node.facts["texts"]["/var/lib/gpufleet/slurm-cluster.json"] = None
    assert compare.decide(node, variables=host(asked)).findings == []
    assert compare.decide(node, variables=host(asked | {"node_health_enabled": True})).findings


def test_a_variable_that_site_would_refuse_costs_no_other_roles_finding():
    assert list(found(cuda_version="newest", node_health_interval=60)) == ["node_health"]
