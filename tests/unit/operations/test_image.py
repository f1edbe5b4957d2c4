import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.image import builder as image
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.cluster_versions import (
    LOCK_FILE,
    ClusterVersion,
)

from tests.unit.builders import decide

LOCK = {"format": 1, "clusters": {"serve": {"cuda": "12.9"}, "research": {"cuda": "13.0"}}}


def notices(lock, cuda=()):
    return decide(
        image.check, {"locked": lock}, baking=True, cluster_versions={"driver": [], "cuda": cuda}
    ).notices


def test_a_lock_file_that_is_not_followed_is_reported_with_its_clusters():
    [notice] = notices(LOCK)
    assert "research, serve" in notice
    assert "-e fleet_cluster=NAME" in notice


@pytest.mark.parametrize(("lock", "cuda"), [({}, []), (LOCK, [ClusterVersion(LOCK_FILE, ["13.0"])])])
def test_nothing_is_said_without_a_lock_file_or_where_it_is_followed(lock, cuda):
    assert notices(lock, cuda) == []


@pytest.mark.parametrize(
    ("clusters", "builder", "expected"),
    [
        ({"a": "13.0"}, {}, "a"),
        ({"a": "13.0", "b": "13.0"}, {"fleet_source": "builder.tfstate"}, "a"),
        ({"a": "13.0", "b": "12.9"}, {"fleet_cluster": "b"}, "b"),
        ({"a": "13.0", "infra": "12.9"}, {"fleet_source": "infra"}, "infra"),
        ({"a": "13.0"}, {"fleet_cluster": "new"}, "new"),
    ],
)
def test_a_builder_takes_the_named_clusters_versions_or_the_only_ones(clusters, builder, expected):
    lock = {"format": 1, "clusters": {name: {"cuda": version} for name, version in clusters.items()}}
    assert image.locked_cluster(lock, {"fleet_cluster": None} | builder) == expected


def test_a_builder_does_not_guess_between_clusters():
    with pytest.raises(Refusal, match="different versions for research, serve"):
        image.locked_cluster(LOCK, {"fleet_cluster": None})


def test_epels_sample_conf_does_not_make_a_builder_a_member():
    def bake(conf):
        prints = {"/etc/slurm/slurm.conf": conf, "/etc/slurm/slurm.conf.example": "sample"}
        return decide(
            image.check, {"locked": {}}, changed_at={"/etc/slurm/slurm.conf": 1.0}, fingerprints=prints
        )

    assert bake("sample").notices == []
    with pytest.raises(Refusal, match="a cluster's member"):
        bake("edited")
