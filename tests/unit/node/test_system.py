import json
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import docker
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import (
    apt,
    apt_listing,
    boot,
    files,
    units,
    workload,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError, Outcome


def test_work_is_seen_in_proc(tmp_path):
    processes = {
        "10": ("nvidia-persiste", "/dev/nvidia0"),
        "11": ("python", "/dev/nvidiactl"),
        "12": ("slurmstepd", "/dev/null"),
        "13": ("containerd-shim", "/dev/null"),
    }
    for pid, (name, held) in processes.items():
        (tmp_path / pid / "fd").mkdir(parents=True)
        (tmp_path / pid / "comm").write_text(f"{name}\n")
        (tmp_path / pid / "fd/3").symlink_to(held)
    (tmp_path / "14").mkdir()  # it ended while being read
    assert workload.workload(tmp_path) == {
        "gpu_processes": ["python (pid 11)"],
        "schedulers": ["slurm"],
        "containers": 1,
    }


@pytest.mark.parametrize(
    ("name", "command", "schedulers"),
    [
        ("slurmstepd", "/usr/sbin/slurmstepd\0infinity\0", []),
        ("slurmstepd", "slurmstepd: [4.batch]\0", ["slurm"]),
        ("k3s-agent", "k3s\0agent\0", ["kubernetes"]),
    ],
)
def test_a_scheduler_is_one_that_has_work_or_can_be_given_some(tmp_path, name, command, schedulers):
    (tmp_path / "10").mkdir()
    (tmp_path / "10/comm").write_text(f"{name}\n")
    (tmp_path / "10/cmdline").write_text(command)
    assert workload.workload(tmp_path)["schedulers"] == schedulers


def test_a_package_that_dpkg_left_half_done_is_not_installed(monkeypatch):
    listing = "installed a 1\nhalf-configured b 2\nunpacked c 3\nconfig-files d 4\nnot-installed e \n"
    monkeypatch.setattr(apt, "run", lambda *_: Outcome(0, listing))
    assert apt.installed(["*"]) == ({"a": "1"}, {"b": "2", "c": "3"})


@pytest.mark.parametrize(
    ("state", "age", "stale"),
    [("active", 5, True), ("active", -5, False), ("activating", 5, True), ("failed", 5, False)],
)
def test_a_unit_is_stale_if_it_was_started_before_its_file_changed(tmp_path, monkeypatch, state, age, stale):
    (tmp_path / "options").touch()
    shown = f"ActiveState={state}\nInactiveExitTimestampMonotonic={int((time.monotonic() - age) * 1e6)}\n"
    monkeypatch.setattr(units, "run", lambda *_: Outcome(0, shown))
    assert units.unit("slurmd", [str(tmp_path / "options")])["stale"] is stale


def test_apt_sources_are_those_in_force_without_their_passwords(tmp_path):
    (tmp_path / "sources.list").write_text(
        "# deb http://192.0.2.1/old /\ndeb https://u:SECRET@192.0.2.1/a /\n"
    )
    (tmp_path / "sources.list.d").mkdir()
    (tmp_path / "sources.list.d/x.sources").write_text(
        "URIs: http://192.0.2.1/b\nEnabled: no\n\nURIs: file:/c\n"
    )
    assert list(apt.sources(tmp_path).values()) == [["https://192.0.2.1/a"], ["file:/c"]]


def test_a_listing_keeps_every_version_of_the_packages_asked_for():
    stanzas = [("nvidia-open", "580.1-1"), ("nsight", "1"), ("nvidia-open", "595.1-1")]
    index = "\n".join(
        f"Package: {name}\nVersion: {version}\nDescription: x\n Version: 0\n" for name, version in stanzas
    )
    assert apt_listing.parse_listing(index, ["nvidia-*"]) == {"nvidia-open": ["580.1-1", "595.1-1"]}


@pytest.mark.parametrize(("free", "fits"), [(8.0e9, False), (11.0e9, True)])
def test_packages_that_would_fill_the_disk_are_not_begun(monkeypatch, free, fits):
    summary = (
        "Need to get 3,105 MB/3,200 MB of archives.\n"
        "After this operation, 6,811 MB of additional disk space will be used."
    )
    monkeypatch.setattr(apt.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    with (
        nullcontext()
        if fits
        else pytest.raises(NodeError, match="8,000 MB free, and the packages need 10,416 MB")
    ):
        apt._check_room(Outcome(0, summary))


def test_a_replacement_takes_no_other_software_with_it():
    simulation = Outcome(0, "Remv libcuda1 [1]\nRemv cuda-13-0 [1]\nRemv slurm-wlm-nvml-plugin:amd64 [1]\n")
    with pytest.raises(NodeError, match=r"^This change would also remove slurm-wlm-nvml-plugin\. "):
        apt._check_removals(simulation, ["libcuda1"])


def test_a_failed_build_is_told_by_its_first_errors(tmp_path):
    log = tmp_path / "nvidia-current/550.1/build/make.log"
    log.parent.mkdir(parents=True)
    log.write_text("cc -Werror=date-time x.c\nx.c:1: error: too few arguments\nCC y.o\nmake: *** Error 2\n")
    assert boot.build_error(tmp_path) == f"x.c:1: error: too few arguments (from {log})"
    assert boot.build_error(tmp_path, since=time.time() + 5) is None


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("6.1.0-9-cloud-amd64", "6.1.0-40-amd64"),
        ("5.14.0-570.9.1.el9_6.x86_64", "5.14.0-570.12.1.el9_6.x86_64"),
        ("6.12.9+deb13-amd64", "6.12.48+deb13-amd64"),
    ],
)
def test_kernels_are_ordered_by_their_numbers(older, newer):
    assert boot.kernel_numbers(older) < boot.kernel_numbers(newer)


def test_replacing_a_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "real").touch(mode=0o640)
    (tmp_path / "link").symlink_to("real")
    files.replace(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_docker_keeps_the_users_settings_and_shows_none(tmp_path, encoding):
    own = {
        "proxies": {"http-proxy": "SECRET"},
        "runtimes": {"kata": {"path": "é"}},
        "features": {"cdi": False},
        "exec-opts": ["native.cgroupdriver=systemd"],
    }
    path = tmp_path / "daemon.json"
    path.write_text(json.dumps(own, ensure_ascii=False, indent=4), encoding=encoding, newline="\r\n")
    edit = docker.edit(path)
    nvidia = {"nvidia": {"path": "/usr/bin/nvidia-container-runtime"}}
    assert json.loads(edit.text) == {**own, "runtimes": {**own["runtimes"], **nvidia}}
    assert json.loads(edit.added) == {"runtimes": nvidia}
    path.write_text(edit.text)
    assert docker.edit(path) is None


@pytest.mark.parametrize("text", ['{"debug": true,}', "[]", '{"runtimes": ["runc"]}'])
def test_a_broken_daemon_json_is_not_replaced(tmp_path, text):
    (tmp_path / "daemon.json").write_text(text)
    with pytest.raises(NodeError, match="Correct it"):
        docker.edit(tmp_path / "daemon.json")
