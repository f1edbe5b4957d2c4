"""Who holds a GPU open for the node's sake."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.workload import workload


@pytest.mark.parametrize(
    ("name", "is_a_users"), [("slurmd", False), ("nvidia-smi", False), ("slurm_script", True)]
)
def test_slurmd_and_a_health_check_are_no_users_process(tmp_path, name, is_a_users):
    (tmp_path / "10/fd").mkdir(parents=True)
    (tmp_path / "10/comm").write_text(f"{name}\n")
    (tmp_path / "10/fd/3").symlink_to("/dev/nvidia0")
    assert workload(tmp_path)["gpu_processes"] == [f"{name} (pid 10)"] * is_a_users
