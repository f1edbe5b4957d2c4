"""verify's own all-reduce against NVIDIA's headers and libraries, as far as they go without a GPU."""

import re
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._acceptance import all_reduce

from tests.integration.test_all_reduce import measure
from tests.lab import collectives, host
from tests.servers.programs import installed


@pytest.fixture(scope="module")
def cuda():
    return installed("nvcc").parent / "targets/x86_64-linux"


@pytest.fixture(scope="module")
def nccl():
    return installed("nccl").parent


def test_it_works_over_stand_ins_that_nvidias_headers_have_checked(tmp_path, cuda, nccl):
    collectives.build(tmp_path / "lib", "-DREAL_HEADERS", f"-I{cuda}/include", f"-I{nccl}/include")
    assert measure(tmp_path, tmp_path / "lib").bandwidth


def test_nvidias_libraries_have_every_function_that_it_calls(cuda, nccl):
    source = Path(all_reduce.__file__).read_text()
    for prefix, path in (("cu", cuda / "lib/stubs/libcuda.so"), ("nccl", nccl / "lib/libnccl.so.2")):
        # Not loaded, since this process may already have an older libstdc++ than NCCL needs.
        exported = host.run("nm", "--dynamic", "--defined-only", "--just-symbols", path).split()
        names = re.findall(rf"\b{prefix}[A-Z]\w+", source)
        assert len(names) > 5
        assert [name for name in names if name not in exported] == []


def test_the_real_nccl_makes_an_id_and_its_failure_is_given_in_its_words(tmp_path, nccl):
    collectives.build(tmp_path / "lib")
    fault = measure(tmp_path, f"{nccl}/lib:{tmp_path}/lib", NCCL_SOCKET_IFNAME="lo", NCCL_RAS_ENABLE=0).fault
    assert fault.startswith("unhandled cuda error"), fault
