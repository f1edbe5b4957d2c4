import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.inventory_checks import (
    check_groups,
    unread_variables,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"all": []}, "The inventory is empty"),
        ({"all": ["web"]}, "No host is in any of the groups gpu"),
        ({"all": ["a"], "gpu": ["a"], "fleet_offline": ["a"]}, "Every host is stopped"),
    ],
)
def test_a_run_that_would_reach_nobody_is_refused(groups, message):
    with pytest.raises(Refusal, match=message):
        check_groups(groups, ["gpu"])


def test_only_offline_hosts_that_would_be_served_are_reported():
    groups = {"all": ["a", "b", "web"], "gpu": ["a", "b"], "fleet_offline": ["b", "web"]}
    assert check_groups(groups, ["gpu"]) == ["Skipped as stopped, gone or without an address: b."]


def test_variables_beside_the_playbook_are_reported_unless_the_inventory_is_there_too(tmp_path):
    (tmp_path / "group_vars").mkdir()
    playbook = tmp_path / "site.yml"
    playbook.touch()
    assert unread_variables([playbook], [tmp_path / "hosts.yml"]) == []
    [notice] = unread_variables([playbook], [tmp_path / "inventory/hosts.yml"])
    assert notice.startswith(f"{tmp_path}/group_vars does not apply")
