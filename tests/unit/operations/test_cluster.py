from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster import stack_record
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.agreement import (
    Cluster,
    describe,
    name_of,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.cluster_versions import (
    Choice,
    ClusterVersion,
)

FORMATS = Path(__file__).parents[2] / "fixtures/formats"
STACK = {
    "container_toolkit": "1.20.2",
    "cuda": "13.0",
    "cudnn": "9.13.0.50",
    "driver": "580.196.07",
    "nccl": "2.28.9",
}


def has(version):
    return {"cuda": Choice(version)}


def would_take(version, *possible, narrowed=False):
    return {"cuda": Choice(version, False, possible, narrowed)}


def test_machines_outside_a_cluster_share_versions_by_source_and_workspace():
    assert name_of({"fleet_cluster": "a", "fleet_source": "s3://b/k"}) == "a"
    assert (
        name_of({"fleet_cluster": None, "fleet_source": "s3://b/k", "fleet_workspace": "w"}) == "s3://b/k#w"
    )
    assert name_of({}) == "default"


def test_the_record_comes_before_the_peers():
    cluster = Cluster(
        "a", {"new": would_take("13.0")}, {"old": has("12.9")}, record={"cuda": "12.8"}, controller="c"
    )
    assert cluster.cluster_versions("cuda") == [
        ClusterVersion("the record on c", ["12.8"]),
        ClusterVersion("old", ["12.9"]),
    ]
    assert cluster.disagreements() == [
        "Cluster a differs in CUDA: 12.8 (the record on c); 12.9 (old); 13.0 (new)."
    ]


def test_unlike_new_nodes_take_what_all_of_them_can_have():
    members = {"a": would_take("13.0", "12.9", "13.0"), "b": would_take("12.9", "12.9")}
    assert Cluster("a", members).cluster_versions("cuda")[0].versions == ["12.9"]
    assert Cluster("a", {**members, "c": would_take("13.0", "13.0")}).cluster_versions("cuda") == []


def test_one_nodes_request_does_not_move_the_others():
    members = {"a": would_take("13.0", "12.9", "13.0"), "canary": would_take("12.9", "12.9", narrowed=True)}
    assert Cluster("a", members).cluster_versions("cuda")[0].versions == ["13.0"]


@pytest.mark.parametrize(
    ("members", "asks"),
    [
        ([would_take("13.0")], True),
        ([would_take("13.0"), has("12.9")], False),
        ([{"cuda": Choice("13.0", False)}], False),
    ],
)
def test_others_are_asked_only_where_a_choice_is_open(members, asks):
    assert Cluster("a", dict(zip("ab", members, strict=False))).lacks_a_version() == asks


@pytest.mark.parametrize(
    ("versions", "before", "is_whole", "after"),
    [
        (["13.0"], None, False, "13.0"),
        (["13.0"], "12.9", False, "12.9"),
        (["13.0"], "12.9", True, "13.0"),
        (["13.0", "13.2"], "12.9", True, "12.9"),
    ],
)
def test_only_a_whole_cluster_that_agrees_changes_what_is_written(versions, before, is_whole, after):
    cluster = Cluster("a", {version: has(version) for version in versions})
    assert cluster.to_record({"cuda": before} if before else {}, is_whole=is_whole) == {"cuda": after}


def test_nodes_that_are_alike_share_an_entry_of_the_plan():
    plans = {f"n{index}": ("8 h100", ["install: x"]) for index in range(8)} | {
        "odd": ("8 h100", ["install: y"])
    }
    assert describe(plans) == {
        "n0, n1, n2, n3, n4, n5 and 2 more (8 h100)": ["install: x"],
        "odd (8 h100)": ["install: y"],
    }


def test_format_1_is_read_and_written_as_released():
    lock, record = ((FORMATS / name).read_text() for name in ("lock-1.yml", "stack-record-1.json"))
    assert stack_record.read_lock(yaml.safe_load(lock)["fleet_lock"]) == {"research": STACK}
    assert stack_record.read_record(record, "c") == STACK
    assert (stack_record.lock_text({"research": STACK}), stack_record.record_text(STACK)) == (lock, record)


@pytest.mark.parametrize("written", ['"1"', "'1'", "1.0"])
def test_a_lock_whose_format_is_spelt_otherwise(written):
    lock = stack_record.lock_text({"research": STACK}).replace("format: 1", f"format: {written}")
    assert stack_record.read_lock(yaml.safe_load(lock)["fleet_lock"]) == {"research": STACK}


@pytest.mark.parametrize("name", ["s3://b/k#w", 'a"b: {c}', "no", "é\n"])
def test_any_cluster_name_survives_the_lock_file(name):
    assert stack_record.read_lock(yaml.safe_load(stack_record.lock_text({name: STACK}))["fleet_lock"]) == {
        name: STACK
    }


@pytest.mark.parametrize(
    ("lock", "message"),
    [
        ("580", "damaged.* Correct or restore it"),
        ({"format": "one", "clusters": {}}, "damaged"),
        ({"format": "2"}, "format 2, and this release reads 1"),
        ({"format": 2}, "format 2, and this release reads 1"),
        ({"format": 1, "clusters": {"a": None}}, "Cluster a in fleet_lock is no mapping"),
        ({"format": 1, "clusters": {"a": {"drivr": "580.1"}}}, "unknown key 'drivr'"),
        ({"format": 1, "clusters": {"a": {"driver": 580}}}, "'580', which is no whole version"),
        ({"format": 1, "clusters": {"a": {"driver": 550.120}}}, "Put it in quotes"),
    ],
)
def test_a_damaged_lock_is_refused(lock, message):
    with pytest.raises(Refusal, match=message):
        stack_record.read_lock(lock)


@pytest.mark.parametrize(
    ("existing", "group"),
    [
        ([], "gpu"),
        (["gpu.yml"], "all"),
        (["gpu/mine.yml", "all/gpufleet_lock.yml"], "all"),
        (["gpu", "all.yaml"], None),
    ],
)
def test_the_lock_file_hides_none_of_the_users_variables(tmp_path, existing, group):
    for path in (tmp_path / "group_vars" / name for name in existing):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    if group:
        assert stack_record.lock_path(tmp_path) == tmp_path / "group_vars" / group / "gpufleet_lock.yml"
    else:
        with pytest.raises(Refusal, match="would hide"):
            stack_record.lock_path(tmp_path)
