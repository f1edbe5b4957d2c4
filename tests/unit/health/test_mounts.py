"""Against a made-up mount table. tests/slow/test_real_storage.py has real NFS and real automounts."""

import fcntl
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import pci
from ansible_collections.gpufleet.cluster.plugins.module_utils._health import checkup, mounts, observation
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import baseline, documents
from ansible_collections.gpufleet.cluster.plugins.module_utils._storage.names import unit_name

from tests.unit.health import boards


class Machine:
    """It has no GPU, and one mount."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.path, self._monkeypatch = folder, str(folder / "data"), monkeypatch
        Path(self.path).mkdir()
        for module, name in ((mounts, "RECORD"), (mounts, "_TABLE"), (baseline, "PATH")):
            monkeypatch.setattr(module, name, folder / name)
        monkeypatch.setattr(mounts, "_LOCKS", folder)
        monkeypatch.setattr(pci, "scan", lambda: boards.bus(0))
        monkeypatch.setattr(observation, "find", lambda _: None)
        documents.save(mounts.RECORD, {"mounts": {self.path: {}}})
        documents.save(baseline.PATH, {"roles": {"shared_storage": {"units": [unit_name(self.path)]}}})
        self.show("autofs", "nfs4")

    def show(self, *types, device=50):
        rows = (f"9 1 0:{device} / {self.path} rw shared:1 - {kind} source rw\n" for kind in types)
        (self.folder / "_TABLE").write_text("1 0 8:1 / / rw - ext4 /dev/sda1 rw\n" + "".join(rows))

    def stat(self, script):
        (self.folder / "stat").write_text(f"#!/bin/sh\ncd {self.folder}\n{script}\n")
        (self.folder / "stat").chmod(0o755)
        self._monkeypatch.setattr(os, "defpath", f"{self.folder}:/bin")

    def said(self, timeout=20):
        health = checkup.examine(timeout=timeout)
        return health["verdict"], [(each["subject"], each["message"]) for each in health["findings"]]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def test_a_node_without_mounts_asks_nothing(machine):
    mounts.RECORD.unlink()
    (machine.folder / "_TABLE").unlink()
    assert mounts.observe(1) == {}
    assert checkup.examine()["checks"]["mounts"] == "not_applicable"


def test_a_mount_that_answers_passes(machine):
    assert mounts.observe(20) == {machine.path: "ok"}
    assert checkup.examine()["checks"]["mounts"] == "passed"


@pytest.mark.parametrize(("types", "cause"), [((), ""), (("autofs",), ": mounting it failed")])
def test_a_bare_folder_or_automount_is_missing(machine, types, cause):
    machine.show(*types)
    assert machine.said() == (
        "unhealthy",
        [(f"missing:{machine.path}", f"{machine.path} is not mounted{cause}")],
    )


def test_an_automount_that_the_question_starts_is_well(machine):
    machine.stat("cp mounted _TABLE")
    (machine.folder / "_TABLE").rename(machine.folder / "mounted")
    machine.show("autofs")
    assert mounts.observe(20) == {machine.path: "ok"}


def test_a_mount_that_site_is_still_setting_up_is_not_missing(machine):
    machine.show()
    documents.save(baseline.PATH, {"roles": {"shared_storage": {"units": ["other.mount"]}}})
    assert machine.said() == ("healthy", [])


def test_an_error_is_passed_on(machine):
    Path(machine.path).rmdir()
    message = f"{machine.path} gives an error: No such file or directory"
    assert machine.said() == ("unhealthy", [(f"broken:{machine.path}", message)])
    assert checkup.examine(ignore=["mounts"])["verdict"] == "healthy"


def test_a_silent_mount_leaves_no_child_and_is_asked_again(machine):
    machine.stat("echo $$ > pid; exec sleep 60")
    assert machine.said(2) == ("unhealthy", [(f"silent:{machine.path}", f"{machine.path} does not answer")])
    with suppress(ChildProcessError):  # It is collected already, unless the machine is busy.
        assert os.waitpid(int((machine.folder / "pid").read_text()), 0)[1] == signal.SIGKILL
    machine.stat("")
    assert mounts.observe(20) == {machine.path: "ok"}


def test_no_second_child_follows_one_that_cannot_be_killed(machine):
    machine.stat("sleep 60 & echo $! >> pids; wait")
    try:
        assert [mounts.observe(1) for _ in range(3)] == [{machine.path: "silent"}] * 3
        machine.stat("")
        machine.show("nfs4", device=51)
        assert mounts.observe(20) == {machine.path: "ok"}
    finally:
        pids = (machine.folder / "pids").read_text().split()
        for pid in pids:
            os.kill(int(pid), signal.SIGKILL)
    assert len(pids) == 1
    machine.show("nfs4")
    with (machine.folder / "gpufleet-mount-0:50.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)  # until it has ended
    assert mounts.observe(20) == {machine.path: "ok"}


def test_a_damaged_list_is_no_pass_and_no_fault(machine):
    mounts.RECORD.write_text("{")
    health = checkup.examine()
    assert (health["verdict"], health["checks"]["mounts"]) == ("healthy", "unknown")
    assert "is damaged" in health["findings"][0]["message"]


def test_a_check_outwaits_the_child_of_a_less_patient_one(machine):
    with (machine.folder / "gpufleet-mount-0:50.lock").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        threading.Timer(0.2, fcntl.flock, (held, fcntl.LOCK_UN)).start()
        assert mounts.observe(20) == {machine.path: "ok"}
