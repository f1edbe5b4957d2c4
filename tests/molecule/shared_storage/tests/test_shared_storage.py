"""What the role does before it mounts. No test asks for scratch space: these nodes see the host's sysfs."""

import pytest

from tests.molecule.scenario import Scenario

lab = Scenario.of(__file__)
node = lab["debian13"]

DATA = {"path": "/data", "server": "192.0.2.120", "export": "/srv/data"}  # The node itself serves nothing.


def traces():
    return node.run("ls -d /data /etc/gpufleet/storage.json /etc/systemd/system/data.*").stdout.split()


@pytest.fixture(autouse=True)
def _tidy():
    yield
    node.check_output("umount /data; rm -rf /data /etc/fstab")


def test_a_check_run_on_a_new_node_shows_the_units_and_changes_nothing():
    run = lab.play("--check", "--diff", shared_storage_mounts=[{**DATA, "type": "efs"}])
    assert "install nfs-common" in run.text
    assert "+Options=nfsvers=4.1,rsize=1048576" in run.text
    assert traces() == []
    assert lab.packages("debian13", "nfs-common") == {}


@pytest.mark.parametrize(
    ("setup", "change", "cause"),
    [
        ("mkdir /data; touch /data/thesis", {}, "would hide what is in it (thesis)"),
        ("echo 'other:/ /data/ nfs noauto' > /etc/fstab", {}, "/etc/fstab has an entry for it"),
        ("mkdir /data; mount -t tmpfs mine /data", {}, "mine is there already"),
        ("ln -s /srv /data", {}, "/data is a symbolic link"),
        ("true", {"type": "lustre"}, "shared_storage_lustre_packages"),
        ("true", {"server": None}, "shared_storage_mounts[0].server is empty"),
    ],
)
def test_a_refusal_comes_before_any_change(setup, change, cause):
    node.check_output(setup)
    run = lab.play(fails=True, shared_storage_mounts=[{**DATA, **change}])
    assert cause in run.failures["debian13"]
    assert run.changed == set()


def test_the_client_is_installed_and_a_mount_that_fails_its_trial_leaves_nothing():
    run = lab.play(fails=True, shared_storage_mounts=[DATA])
    assert "Cannot use 192.0.2.120:/srv/data for /data: mount.nfs: " in run.failures["debian13"]
    assert list(lab.packages("debian13", "nfs-common")) == ["nfs-common"]
    assert traces() == []


def test_rpcbind_is_off_until_something_starts_it_and_then_on_few_addresses():
    def listening():
        return {line.split()[4] for line in node.check_output("ss -Hlntu sport = :111").splitlines()}

    assert lab.play(fails=True, shared_storage_mounts=[DATA]).changed == set()
    assert listening() == set()
    assert not node.service("rpcbind.socket").is_enabled
    node.check_output("systemctl start rpc-statd")  # as mount.nfs does for NFS 3
    assert listening() == {"127.0.0.1:111", "[::1]:111", "192.0.2.120:111"}
