import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import hostlist, topology
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.slurm.members import head, lines, member, merged


def cluster(paths, version="24.11", **requested):
    nodes = (member(f"n{index}", switches=path, version=version) for index, path in enumerate(paths))
    return merged(
        head(version=version, **requested), member("login", computes=False, version=version), *nodes
    )


def test_the_tree_has_one_root_and_a_place_for_a_node_without_switches():
    found = cluster([["spine", "s1"], ["spine", "s1"], ["spine", "s2"], []])
    assert lines(found, start="Topology") == ["TopologyPlugin=topology/tree"]
    assert lines(found, "topology.conf") == [
        "SwitchName=s1 Nodes=n[0-1]",
        "SwitchName=s2 Nodes=n2",
        "SwitchName=unplaced Nodes=n3",
        "SwitchName=spine Switches=s[1-2]",
        "SwitchName=fleet Switches=spine,unplaced",
    ]


@pytest.mark.parametrize("found", [cluster([[], []]), cluster([["s1"]], topology="none")])
def test_without_switches_or_the_request_there_is_no_topology(found):
    assert lines(found, start="Topology") == lines(found, "topology.conf") == []


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(["a", "fleet", "unplaced", "x" * 63]), max_size=3), max_size=8).filter(
        any
    )
)
def test_any_switches_give_a_tree_that_holds_each_node_once(paths):
    rows = [
        re.fullmatch(r"SwitchName=(\S{1,64}) \w+=(\S+)", row)
        for row in lines(cluster(paths), "topology.conf")
    ]
    children = {row[1]: hostlist.expand(row[2]) for row in rows}

    def below(name):
        return [node for child in children[name] for node in below(child)] if name in children else [name]

    assert len(children) == len(rows)
    assert sorted(below("fleet")) == [f"n{index}" for index in range(len(paths))]


def test_blocks_have_the_keys_that_the_release_knows():
    paths = [["hall", "r1"], ["hall", "r1"], ["hall", "r2"]]
    blocks = ["BlockName=r1 Nodes=n[0-1]", "BlockName=r2 Nodes=n2"]
    assert lines(cluster(paths, topology="block"), "topology.conf") == [*blocks, "BlockSizes=1"]
    assert (
        lines(cluster(paths, topology="block", block_sizes=[1, 2]), "topology.conf")[-1] == "BlockSizes=1,2"
    )
    assert lines(cluster(paths, "23.11", topology="block"), "topology.conf") == blocks
    with pytest.raises(NodeError, match=r"23\.02 has no blocks"):
        lines(cluster(paths, "23.02", topology="block"))


def test_a_block_that_is_too_small_lowers_the_size_with_a_warning():
    found = cluster([["r1"], ["r1"], ["r2"]], topology="block", block_sizes=[2, 4])
    assert lines(found, "topology.conf")[-1] == "BlockSizes=1"
    assert [each[:29] for each in topology.notices(found)] == ["The block r2 has 1 of 2 nodes"]
