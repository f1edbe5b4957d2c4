import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.upgrade import rollout
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.upgrade.rollout import (
    Candidate,
    Progress,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

FLEET = [
    *(Candidate(f"a{index}", "large", 2 if index < 3 else 1, False) for index in range(6)),
    *(Candidate(f"b{index}", "small", 1, False) for index in range(2)),
    Candidate("head", "small", 1, True),
]


def test_the_first_canaries_are_an_idle_node_of_each_kind_and_then_the_controller():
    assert rollout.canary_order(FLEET)[:5] == ["a3", "b0", "head", "a4", "b1"]


def test_batches_take_each_kind_evenly_and_no_controller():
    assert rollout.batch_order(FLEET) == ["a3", "b0", "a4", "a5", "a0", "b1", "a1", "a2"]


@pytest.mark.parametrize(
    ("given", "due", "size"), [("10%", 35, 3), ("10%", 3, 1), (4, 100, 4), (" 7 ", 1, 7)]
)
def test_a_batch_is_a_number_or_a_share(given, due, size):
    assert rollout.batch_size(given, due) == size


@pytest.mark.parametrize("given", [0, "0%", "101%", -1, "1.5", "ten", [1], True])
def test_any_other_size_is_refused(given):
    with pytest.raises(Refusal, match="upgrade_batch_size"):
        rollout.batch_size(given, 10)


def test_a_node_that_was_lost_counts_as_failed_and_one_under_way_does_not():
    progress = Progress(9, started=["done", "late", "lost", "busy"], done=["done"], put_off=["late"])
    assert progress.failed(but=["busy"]) == ["lost"]


def test_a_cause_is_one_short_line_also_from_a_loop():
    result = {
        "msg": "One or more items failed",
        "results": [{}, {"failed": True, "msg": "a\n\x1bb " + "c" * 999}],
    }
    cause = rollout.cause_of(result)
    assert (cause[:5], len(cause)) == ("a b c", 200)


def test_a_run_succeeds_only_if_no_node_is_left():
    assert rollout.verdict([], []) == ""
    assert "has not finished with g1" in rollout.verdict([], ["g1"])
    assert "failed on g0" in rollout.verdict(["g0"], ["g1"])
