"""NVIDIA's own nvidia-smi on PATH, over the lab's fake NVML and a folder of files. It needs no node."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from tests.lab import host, nvml
from tests.lab.guest.hardware import PROFILES


class Board:
    def __init__(self, root, holders):
        self.root, self._holders = root, holders
        self.write("etc/machine-id", "0123456789abcdef" * 2)
        self.write("usr/share/nvidia/cuda-version", "13.0")
        for path in ("usr/share/nvidia/nvml-version", "sys/module/nvidia/version"):
            self.write(path, "580.95.05")
        for name in ("ctl", *range(8)):
            self.write(f"dev/nvidia{name}")
        (root / "var/lib").mkdir(parents=True)

    def write(self, path, text=""):
        host.write(self.root / path, text)

    def become(self, hardware, **differences):
        PROFILES[hardware]._replace(**differences).publish(self.root / "run/lab-driver/hardware")

    def hold(self, minor):
        """Another process has the GPU open until the test ends."""
        with (self.root / f"dev/nvidia{minor}").open() as device:
            self._holders.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=device))


@pytest.fixture
def board(tmp_path, monkeypatch):
    if lacking := host.obstacle():
        pytest.skip(f"The fake NVML is the lab's, which needs {lacking}")
    folder = nvml.LIBRARY.path().parent
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.setenv("LAB_ROOT", str(tmp_path / "root"))
    with ExitStack() as holders:
        yield Board(tmp_path / "root", holders)
