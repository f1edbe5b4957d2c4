import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._plans import image
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._plans.precedents import LOCK_FILE, Precedent

from tests.unit.plans.builders import decide

LOCK = {"format": 1, "clusters": {"serve": {"cuda": "12.9"}, "research": {"cuda": "13.0"}}}


def notices(lock, cuda=()):
    wishes = {"with_slurm": False, "repository": {}, "lock": lock}
    return decide(image.install, wishes, baking=True, precedents={"driver": [], "cuda": cuda}).notices


def test_a_lock_file_that_is_not_followed_is_reported_with_its_clusters():
    [notice] = notices(LOCK)
    assert "research, serve" in notice
    assert "-e fleet_cluster=NAME" in notice


@pytest.mark.parametrize(("lock", "cuda"), [({}, []), (LOCK, [Precedent(LOCK_FILE, ["13.0"])])])
def test_nothing_is_said_without_a_lock_file_or_where_it_is_followed(lock, cuda):
    assert notices(lock, cuda) == []
