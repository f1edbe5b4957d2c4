import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import hostlist
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("gpu-3 gpu-0 gpu-1 gpu-10 gpu-9", "gpu-[0-1,3,9-10]"),
        ("n08 n09 n10 n8", "n[8,08-10]"),
        ("a100 a100-1 a100-2 login", "a100,a100-[1-2],login"),
        ("7 8", "7,8"),
        ("i-12345678901234567890 i-12345678901234567891", "i-12345678901234567890,i-12345678901234567891"),
    ],
)
def test_folding(names, folded):
    assert hostlist.fold(names.split()) == folded


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.from_regex(r"(a|b-|a1\.)?[0189]{0,3}", fullmatch=True).filter(bool), max_size=40))
def test_a_folded_list_expands_to_its_names_in_the_stated_order(names):
    assert hostlist.expand(hostlist.fold(names)) == hostlist.ordered(names)
