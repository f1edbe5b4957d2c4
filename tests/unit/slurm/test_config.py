import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import (
    config,
    names,
    node,
    record,
    settings,
)

from tests.unit.builders import hardware
from tests.unit.slurm.members import MEMBERS, backup, head, lines, member, merged


def test_nodes_have_typed_gpus_and_their_device_files():
    cluster = merged(head(), *MEMBERS)
    assert lines(cluster, "slurm.conf", "NodeName=mixed") == [
        "NodeName=mixed CPUs=16 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=64000 "
        "Gres=gpu:l4:3,gpu:t4:1 NodeAddr=192.0.2.30"
    ]
    assert lines(cluster, "gres.conf") == [
        "NodeName=big Name=gpu Type=h100 File=/dev/nvidia[0-7]",
        "NodeName=mixed Name=gpu Type=l4 File=/dev/nvidia[0-1,3]",
        "NodeName=mixed Name=gpu Type=t4 File=/dev/nvidia2",
    ]


def test_each_mig_device_is_a_gpu_of_its_profiles_type():
    node = member("cut", 40, gpus=["h100"])
    node["node"]["gpus"] += [
        {"type": "3g.40gb", "minor": 1, "capabilities": [147, 148]},
        {"type": "1g.10gb", "minor": 1, "capabilities": [237, 238]},
        {"type": "1g.10gb", "minor": 2, "capabilities": [336, 337]},
    ]
    cluster = record.loads(record.dumps(merged(head(), node)))
    caps = "/dev/nvidia-caps/nvidia-cap"
    assert (
        lines(cluster, "slurm.conf", "NodeName")[0].split()[-2]
        == "Gres=gpu:h100:1,gpu:3g.40gb:1,gpu:1g.10gb:2"
    )
    assert lines(cluster, "gres.conf") == [
        "NodeName=cut Name=gpu Type=h100 File=/dev/nvidia0",
        f"NodeName=cut Name=gpu Type=3g.40gb MultipleFiles=/dev/nvidia1,{caps}147,{caps}148",
        f"NodeName=cut Name=gpu Type=1g.10gb MultipleFiles=/dev/nvidia1,{caps}237,{caps}238",
        f"NodeName=cut Name=gpu Type=1g.10gb MultipleFiles=/dev/nvidia2,{caps}336,{caps}337",
    ]


def test_partitions_come_from_tags_and_hold_no_login_node():
    assert lines(merged(head(), *MEMBERS), "slurm.conf", "PartitionName") == [
        "PartitionName=all Default=YES DefMemPerCPU=4000 Nodes=big,mixed",
        "PartitionName=infer Default=NO DefMemPerCPU=4000 Nodes=mixed",
        "PartitionName=train Default=NO DefMemPerCPU=4000 Nodes=big",
    ]


def test_with_another_default_partition_no_job_strays_onto_other_nodes():
    cluster = merged(head(default_partition="train"), *MEMBERS, member("plain", 40))
    assert [
        line.split(" DefMem")[0] + line.split("=4000")[1] for line in lines(cluster, "slurm.conf", "Part")
    ] == [
        "PartitionName=all Default=NO Nodes=big,mixed,plain",
        "PartitionName=infer Default=NO Nodes=mixed",
        "PartitionName=train Default=YES Nodes=big",
    ]
    assert not lines(merged(head(default_partition="train"), *MEMBERS), "slurm.conf", "PartitionName=all")


@pytest.mark.parametrize("key", ["DefMemPerCPU", "defmempernode"])
def test_no_partition_overrides_the_users_default_memory(key):
    cluster = merged(head(config={key: "1000"}), MEMBERS[0])
    assert lines(cluster, "slurm.conf", "PartitionName=all") == ["PartitionName=all Default=YES Nodes=big"]


def test_a_controller_without_compute_nodes_has_what_slurmctld_needs_to_start():
    alone, with_login = merged(head()), merged(head(), MEMBERS[2])
    assert "State=FUTURE" in lines(alone, "slurm.conf", "NodeName")[0]
    assert "FUTURE" not in config.render(with_login)["slurm.conf"]
    for cluster in (alone, with_login):
        assert lines(cluster, "slurm.conf", "PartitionName") == ["PartitionName=all Default=YES"]
    assert not config.dropped(
        "NodeName", *(config.render(each)["slurm.conf"] for each in (alone, with_login))
    )


def test_users_keys_win_in_any_letter_case_and_configless_stays_on():
    keys = {"returntoservice": "1", "MpiDefault": None, "SlurmctldParameters": "idle_on_node_suspend"}
    cluster = merged(head(config={**keys, "SlurmctldPort": "7000-7003"}))
    text = config.render(cluster)["slurm.conf"]
    assert "\nreturntoservice=1\n" in text
    assert "ReturnToService" not in text
    assert "MpiDefault" not in text
    assert "\nSlurmctldParameters=enable_configless,idle_on_node_suspend" in text
    assert settings.conf_servers(cluster) == "192.0.2.10:7000"
    assert settings.changes_fatal_to_jobs(merged(head()), cluster) == ["SlurmctldPort"]


def test_cgroup_conf_asks_only_for_what_every_node_has():
    full = hardware()
    full["cgroups"]["controllers"] = ["cpuset", "devices", "memory"]
    assert lines(merged(head(), member("a", 20, hardware=full)), "cgroup.conf") == [
        "CgroupPlugin=cgroup/v2",
        "CgroupMountpoint=/sys/fs/cgroup",
        "ConstrainDevices=yes",
        "ConstrainCores=yes",
        "ConstrainRAMSpace=yes",
    ]
    mixed = merged(head(), member("a", 20, hardware=full), member("b", 21, hardware=hardware(version=1)))
    assert {"CgroupPlugin=autodetect", "ConstrainCores=no"} < set(lines(mixed, "cgroup.conf"))


def test_a_login_node_has_no_gres_and_does_not_weaken_the_confinement():
    full = hardware()
    full["cgroups"]["controllers"] = ["cpuset", "devices", "memory"]
    cluster = merged(MEMBERS[2], head(), member("a", 20, gpus=["l4"], hardware=full))
    assert "ConstrainCores=yes" in lines(cluster, "cgroup.conf")
    assert "Gres" not in lines(cluster, "slurm.conf", "NodeName=login")[0]


def test_the_host_table_has_declared_members_and_no_ambiguous_name():
    twins = [member(name, number, hostname="debian") for name, number in (("a", 20), ("b", 21))]
    cluster = merged(head(), *twins, member("192.0.2.60", 60), a="192.0.2.99", later="192.0.2.50")
    assert names.host_table(cluster).splitlines() == [
        "192.0.2.60 ip-60",
        "192.0.2.20 a",
        "192.0.2.21 b",
        "192.0.2.10 head ip-10",
        "192.0.2.50 later",
    ]


def test_nodes_that_are_alike_share_a_line_and_each_keeps_its_address():
    alike = [member(f"n{each}", 100 + each, gpus=["l4"], features=["l4", "ssd"]) for each in (10, 9, 2, 1)]
    cluster = merged(head(), *alike)
    [line] = lines(cluster, start="NodeName")
    assert line.startswith("NodeName=n[1-2,9-10] ")
    assert line.endswith("Features=l4,ssd NodeAddr=192.0.2.101,192.0.2.102,192.0.2.109,192.0.2.110")
    assert lines(cluster, "gres.conf") == ["NodeName=n[1-2,9-10] Name=gpu Type=l4 File=/dev/nvidia0"]
    smaller = config.render(merged(head(), *alike[1:]))["slurm.conf"]
    assert config.dropped("NodeName", config.render(cluster)["slurm.conf"], smaller) == ["n10"]


def test_a_gpu_has_the_cores_of_its_whole_socket():
    two = member("a", gpus=["h100"] * 4)
    for gpu in two["node"]["gpus"]:
        gpu["socket"] = gpu["minor"] // 2
    assert lines(merged(head(), two), "gres.conf") == [
        "NodeName=a Name=gpu Type=h100 Cores=0-3 File=/dev/nvidia[0-1]",
        "NodeName=a Name=gpu Type=h100 Cores=4-7 File=/dev/nvidia[2-3]",
    ]


def test_nvml_and_device_files_mix_in_one_cluster():
    cluster = merged(head(), member("a", gpus=["l4"], uses_nvml=True), member("b", gpus=["l4"]))
    assert lines(cluster, "gres.conf") == [
        "NodeName=a AutoDetect=nvml",
        "NodeName=b Name=gpu Type=l4 File=/dev/nvidia0",
    ]


def test_a_partition_takes_the_users_keys_and_can_be_wholly_theirs():
    requested = {"train": {"MaxTime": "2-0", "defmempergpu": "9"}, "debug": {"Nodes": "big"}}
    found = lines(merged(head(partitions=requested), MEMBERS[0]), start="PartitionName")
    assert found[1:] == [
        "PartitionName=debug Default=NO DefMemPerCPU=4000 Nodes=big",
        "PartitionName=train Default=NO DefMemPerCPU=4000 Nodes=big MaxTime=2-0 defmempergpu=9",
    ]


def test_cgroup_conf_takes_the_users_keys():
    found = lines(merged(head(cgroup_config={"constraindevices": "NO"}), MEMBERS[0]), "cgroup.conf")
    assert [line for line in found if "devices" in line.lower()] == ["constraindevices=NO"]


def test_what_a_feature_needs_is_added_to_the_users_list():
    keys = {"PrologFlags": "X11,contain", "AccountingStorageTRES": "license/x"}
    found = lines(merged(head(config=keys, database="db"), member("a", gpus=["l4"], adopts_ssh=True)))
    assert "PrologFlags=Alloc,DeferBatch,ForceRequeueOnFail,contain,X11" in found
    assert "AccountingStorageTRES=gres/gpu,gres/gpu:l4,license/x" in found
    assert not [line for line in found if "Enforce" in line]


@pytest.mark.parametrize(
    ("oldest", "flags"),
    [("21.08", "Alloc"), ("22.05", "Alloc,DeferBatch"), ("23.02", "Alloc,DeferBatch,ForceRequeueOnFail")],
)
def test_a_failed_prolog_requeues_the_job_as_far_as_the_oldest_member_can(oldest, flags):
    controller = head(version="23.02", config={"schedulerparameters": "bf_continue"})
    found = lines(merged(controller, member("a", version=oldest)))
    assert {f"PrologFlags={flags}", "SchedulerParameters=nohold_on_prolog_fail,bf_continue"} < set(found)


def test_shares_and_a_qos_have_weight_where_there_is_accounting():
    weights = dict(line.split("=") for line in lines(merged(head(database="db")), start="Priority"))
    assert weights.pop("PriorityType") == "priority/multifactor"
    assert sorted(weights, key=lambda key: int(weights[key])) == [
        f"PriorityWeight{factor}" for factor in ("Age", "Fairshare", "QOS")
    ]
    assert not lines(merged(head()), start="Priority")


def test_the_files_of_another_release_are_told_from_edited_ones(monkeypatch):
    monkeypatch.setitem(settings.DEFAULTS, "KillWait", "1")
    files = config.render(merged(head(), *MEMBERS))
    monkeypatch.undo()
    assert config.is_as_rendered(files)
    for name, text in files.items():
        assert not config.is_as_rendered({**files, name: text + "# mine\n"})
    assert not config.is_as_rendered({**files, "slurm.conf": None})


def test_the_primary_controller_stands_first():
    cluster = merged(head(), backup("a-backup"))
    assert lines(cluster, start="SlurmctldHost") == [
        "SlurmctldHost=ip-10(head)",
        "SlurmctldHost=ip-11(192.0.2.11)",
    ]
    assert settings.conf_servers(cluster) == "192.0.2.10:6817,192.0.2.11:6817"


def test_ipv6_is_turned_on_by_a_members_address_and_needs_a_restart():
    controller = head(config={"CommunicationParameters": "NoAddrCache"})
    before = merged(controller, member("a"))
    controller["controller"] = {**controller["controller"], "address": "2001:db8::10"}
    after = merged(controller, member("a", address="2001:db8::20"))

    assert lines(before, "slurm.conf", "Communication") == ["CommunicationParameters=NoAddrCache"]
    assert lines(after, "slurm.conf", "Communication") == ["CommunicationParameters=EnableIPv6,NoAddrCache"]
    assert settings.conf_servers(after) == "[2001:db8::10]:6817"
    assert settings.read_once(before, (24, 11)) != settings.read_once(after, (24, 11))


def test_slurm_confs_revision_follows_the_other_files():
    def revision(**node_):
        return node.parse_conf(config.render(merged(head(), member("a", **node_)))["slurm.conf"])["revision"]

    assert revision(switches=["s1"]) == revision(switches=["s1"]) != revision(switches=["s2"])


@pytest.mark.parametrize(
    ("change", "restarts_up_to"),
    [
        ({"config": {"KillWait": "1"}}, ""),
        ({"partitions": {"all": {"MaxTime": "1"}}}, ""),
        ({"config": {"schedulerparameters": "bf_continue"}}, "23.02"),
        ({"database": "db"}, "23.02"),
        ({"node": True}, "24.05"),
        ({"config": {"SlurmdPort": "7000"}}, "99"),
    ],
)
@pytest.mark.parametrize("version", ["22.05", "23.02", "23.11", "24.05", "24.11", "26.05"])
def test_a_restart_is_only_for_what_that_release_cannot_reload(change, restarts_up_to, version):
    requested = {key: value for key, value in change.items() if key != "node"}
    more = [member("b", version=version)] if "node" in change else []
    before = merged(head(version=version), member("a", version=version))
    after = merged(head(version=version, **requested), *more, before=before)
    assert (config.restart_digest(before) != config.restart_digest(after)) == (version <= restarts_up_to)
