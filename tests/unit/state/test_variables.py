"""Python reads a switch as the roles' `| bool` does."""

import pytest
from ansible.plugins.filter.core import to_bool
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.inventory import Inventory
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.monitoring import (
    targets as monitoring_targets,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state import variables

SPELLINGS = [True, 1, "1", "yes", "On", "TRUE", False, 0, "0", "no", "Off", "FALSE"]
WITH_EMPTY = [*((each, to_bool(each)) for each in SPELLINGS), (None, False), ("", False)]


@pytest.mark.parametrize("value", SPELLINGS)
def test_a_switch_may_be_spelt_in_any_of_ansibles_ways(value):
    assert variables.switch(value, "drain_wait") is to_bool(value)


@pytest.mark.parametrize("value", ["flase", 2, None])
def test_any_other_value_is_refused(value):
    with pytest.raises(Refusal, match=r"^drain_wait is .*true or false"):
        variables.switch(value, "drain_wait")


@pytest.mark.parametrize(("value", "is_on"), WITH_EMPTY)
def test_a_node_has_a_controller_only_where_the_role_slurm_runs(value, is_on):
    inventory = Inventory({"head": {}}, {"slurm_controller": ["head"]})
    node = {"group_names": ["slurm_compute"], "slurm_enabled": value}
    assert inventory.controller_of(node) == ("head" if is_on else None)


@pytest.mark.parametrize(("value", "is_on"), WITH_EMPTY)
def test_a_node_is_scraped_only_where_the_role_monitoring_runs(value, is_on):
    inventory = Inventory({"a": {"monitoring_enabled": value}}, {"gpu": ["a"]})
    settings = {monitoring_targets.HOST: "watcher", monitoring_targets.FOLDER: "/p"}
    assert bool(monitoring_targets.of(inventory, ["gpu"], ["a"], settings).servers) is is_on
