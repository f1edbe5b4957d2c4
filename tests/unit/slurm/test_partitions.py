"""tests/slow/test_job_shares.py has what Slurm makes of these settings."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import config, partitions, record

from tests.unit.slurm.members import MEMBERS, backup, head, lines, member, merged


def partition(cluster, name):
    [line] = lines(cluster, start=f"PartitionName={name} ")
    return dict(word.split("=") for word in line.split()[1:])


@pytest.mark.parametrize("given", [{"Nodes": "ALL"}, {"nodes": "all"}])
def test_all_is_every_compute_node(given):
    [key] = given
    assert partition(merged(head(partitions={"long": given}), *MEMBERS), "long")[key] == "big,mixed"
    assert key not in partition(merged(head(partitions={"long": given}), MEMBERS[2]), "long")


def test_a_partition_that_inherits_all_has_its_defaults():
    cluster = merged(head(partitions={"DEFAULT": {"Nodes": "ALL"}, "long": {"MaxTime": "5"}}), *MEMBERS)
    assert partition(cluster, "long")["DefMemPerCPU"] == "4000"


def test_a_job_without_gpus_has_a_default_for_memory_beside_the_users_for_gpus():
    cluster = merged(head(config={"DefMemPerGPU": "9"}), *MEMBERS)
    assert partition(cluster, "all")["DefMemPerCPU"] == "4000"


def test_no_partition_overrides_the_users_defaults_for_all_partitions():
    given = {"DEFAULT": {"DefMemPerNode": "9", "DefCpuPerGPU": "1"}}
    cluster = merged(head(has_lua=False, partitions=given), *MEMBERS)
    assert partition(cluster, "train") == {"Default": "NO", "Nodes": "big"}


def test_mig_devices_divide_their_gpus_share():
    node = member("cut", gpus=["h100"])["node"]
    node["gpus"] += [{"type": kind, "minor": 1} for kind in ("3g.40gb", "1g.10gb", "1g.10gb", "1g.10gb")]
    assert [(each.type, each.cpus, each.memory_mib) for each in partitions.shares(node)] == [
        ("1g.10gb", 2, 8000),
        ("3g.40gb", 2, 8000),
        ("h100", 8, 32000),
    ]


def test_the_script_joins_the_users_plugins_and_is_the_same_from_a_stored_record():
    cluster = merged(head(config={"JobSubmitPlugins": "require_timelimit"}), backup(), *MEMBERS)
    assert "JobSubmitPlugins=lua,require_timelimit" in lines(cluster)
    assert config.render(cluster)["job_submit.lua"]
    assert config.render(record.loads(record.dumps(cluster))) == config.render(cluster)


@pytest.mark.parametrize(
    "controller",
    [head(has_lua=False), head(config={"jobsubmitplugins": "lua"}), head(config={"JobSubmitPlugins": None})],
)
def test_without_the_script_a_partition_has_its_least_share(controller):
    cluster = merged(controller, *MEMBERS, member("cpu", 50), member("dense", 60, "dense", ["l4"] * 16))
    assert "job_submit.lua" not in config.render(cluster)
    assert {"DefCpuPerGPU": "4", "DefMemPerGPU": "16000"}.items() < partition(cluster, "infer").items()
    # It has fewer cores than GPUs.
    assert "DefCpuPerGPU" not in partition(cluster, "all")
    assert partition(cluster, "all")["DefMemPerGPU"] == "4000"


def test_another_select_plugin_gets_no_share():
    files = config.render(merged(head(config={"SelectType": "select/linear"}), *MEMBERS))
    assert "job_submit.lua" not in files
    assert "PerGPU" not in files["slurm.conf"]
