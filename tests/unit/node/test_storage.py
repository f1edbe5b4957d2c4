import os
import random
import shutil
import subprocess

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError, Outcome
from ansible_collections.gpufleet.cluster.plugins.module_utils._storage import disks, mounts, names

MIB = 2**20


def disk(**state):
    blank = {"device": "/dev/nvme1n1", "type": None, "label": "", "uuid": "", "holders": []}
    return {**blank, "is_busy": False, "content": "zeros", **state}


def test_only_the_models_of_local_disks_count(tmp_path):
    local = ["Amazon EC2 NVMe Instance Storage", "nvme_card", "nvme_card11", "Microsoft NVMe Direct Disk v2"]
    others = ["Amazon Elastic Block Store", "nvme_card-pd", "MSFT NVMe Accelerator v1.0", "SAMSUNG MZQL2"]
    names = {f"nvme{index}n1": model for index, model in enumerate(local + others)}
    for name, model in {**names, "nvme0c0n1": local[0]}.items():
        (tmp_path / name / "device").mkdir(parents=True)
        (tmp_path / name / "device/model").write_text(f"{model:40}\n")
    assert [names[name] for name in disks.instance_store(tmp_path)] == local


@pytest.mark.parametrize(
    ("offset", "data", "expected"),
    [
        (0, b"", "zeros"),
        (5 * MIB + 1, b"x", "data"),
        (1024 * MIB - 1, b"x", "data"),
        (500 * MIB + 9, b"x" * MIB, "data"),
        (0, random.randbytes(MIB), "data"),
    ],
    ids=["blank", "start", "end", "middle", "some-noise"],
)
def test_data_without_a_signature_is_seen(tmp_path, offset, data, expected):
    with (tmp_path / "disk").open("wb") as file:
        file.truncate(1024 * MIB)
        os.pwrite(file.fileno(), data, offset)
    assert disks.content(str(tmp_path / "disk")) == expected


def test_noise_is_blank_only_if_the_user_says_so(tmp_path):
    (tmp_path / "disk").write_bytes(random.randbytes(8 * MIB))
    noisy = [disk(content=disks.content(str(tmp_path / "disk")))]
    assert disks.choose(noisy, noise_is_blank=True) == noisy
    with pytest.raises(NodeError, match="shared_storage_noise_is_blank"):
        disks.choose(noisy, noise_is_blank=False)


@pytest.mark.parametrize(
    "state",
    [
        {"type": "LVM2_member"},
        {"type": "xfs", "label": disks.LABEL},
        {"type": "ext4", "label": "gpufleet"},
        {"holders": ["dm-0"]},
        {"is_busy": True},
        {"content": "data"},
        {"content": None},
    ],
)
def test_one_taken_disk_stops_all(state):
    with pytest.raises(NodeError, match="no disk was touched: /dev/nvme2n1 "):
        disks.choose([disk(), disk(device="/dev/nvme2n1", **state)], noise_is_blank=True)


def test_its_own_disks_are_kept_and_others_left_out():
    own = disk(type="linux_raid_member", label=f"host:{disks.LABEL}", uuid="a")
    assert disks.choose([own, disk(), disk(type="xfs"), own], noise_is_blank=False) == [own, own]
    with pytest.raises(NodeError, match="more than one scratch space"):
        disks.choose([own, {**own, "uuid": "b"}], noise_is_blank=False)


@pytest.mark.parametrize("outcome", [Outcome(8), Outcome(None), Outcome(2, stderr="Input/output error")])
def test_a_probe_that_fails_is_not_a_blank_disk(monkeypatch, outcome):
    monkeypatch.setattr(disks, "run", lambda *_: outcome)
    with pytest.raises(NodeError, match="left alone"):
        disks.signature("disk")


@pytest.mark.skipif(not shutil.which("systemd-escape"), reason="needs systemd-escape")
@pytest.mark.parametrize("path", ["/data", "/mnt/base-models/v1.2_a"])
def test_unit_names_are_systemds(path):
    command = ["systemd-escape", "--path", "--suffix=mount", path]
    assert names.unit_name(path) == subprocess.check_output(command, text=True).strip()


def test_nothing_beneath_a_remote_mount_is_looked_at(tmp_path):
    (tmp_path / "link").symlink_to("/")
    path = f"{tmp_path}/link/data"
    assert mounts.obstacle(path, {str(tmp_path): "nfs4"}) == f"it lies within the nfs4 mount {tmp_path}"
    assert mounts.obstacle(path, {str(tmp_path): "xfs"}) == f"{tmp_path}/link is a symbolic link"
    assert mounts.obstacle(f"{tmp_path}/link", {f"{tmp_path}/link": "nfs4"}) is None


def test_fstab_is_read_without_its_comments():
    assert mounts.rows(" # a:/ /old nfs\n\na:/\t/data/ nfs ro 0 0\n") == [("a:/", "/data", "nfs")]


def test_users_are_found_by_their_links(tmp_path):
    for pid, (link, target) in enumerate([("cwd", "/data"), ("fd/3", "/data/a"), ("cwd", "/data2")]):
        (tmp_path / f"{pid}/fd").mkdir(parents=True)
        (tmp_path / f"{pid}/comm").write_text("train\n")
        (tmp_path / f"{pid}/{link}").symlink_to(target)
    assert mounts.users("/data", tmp_path) == ["train (pid 0)", "train (pid 1)"]
