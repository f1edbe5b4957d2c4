"""Adding the NVIDIA runtime, CDI and a cgroup driver that keeps GPUs to Docker's daemon.json."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from .._node.commands import NodeError, find, run
from .._node.files import read
from .edit import NVIDIA_RUNTIME, Edit

CONFIG = Path("/etc/docker/daemon.json")

_WANTED: dict[str, dict[str, Any]] = {
    "runtimes": {"nvidia": {"path": NVIDIA_RUNTIME}},
    "features": {"cdi": True},
}
_DRIVER_OPTION = "native.cgroupdriver"


def edit(path: Path = CONFIG) -> Edit | None:
    """Only missing keys are added. Whatever the user has set stays, their own `nvidia` runtime included."""
    try:
        settings = json.loads((read(path) or "").strip() or "{}")
    except ValueError as error:
        raise NodeError(f"{path} is not valid JSON ({error}). Correct it and run again.") from error
    if not isinstance(settings, dict) or not all(
        isinstance(settings.get(key) or {}, dict) for key in _WANTED
    ):
        raise NodeError(f"{path}, and `runtimes` and `features` in it, must be JSON objects. Correct it.")

    added: dict[str, Any] = {}
    for section, wanted in _WANTED.items():
        present = settings.get(section) or {}
        missing = {key: value for key, value in wanted.items() if key not in present}
        if missing:
            added[section] = missing
            settings[section] = {**present, **missing}
    # `--gpus` grants devices behind systemd's back, so under its driver, the default on cgroup v2, each
    # daemon-reload takes them away again.
    if not isinstance(options := settings.get("exec-opts") or [], list):
        raise NodeError(f"`exec-opts` in {path} must be a JSON array. Correct it.")
    if not _has_chosen_a_driver(settings, options):
        added["exec-opts"] = [f"{_DRIVER_OPTION}=cgroupfs"]
        settings["exec-opts"] = options + added["exec-opts"]
    return Edit(path, _dumps(settings), _dumps(added)) if added else None


def _has_chosen_a_driver(settings: dict[str, Any], options: list[Any]) -> bool:
    return (
        any(_DRIVER_OPTION in str(each).lower() for each in options)
        or str(settings.get("cgroup-parent")).endswith(".slice")
        or bool(find("cri-dockerd"))  # A kubelet must have the same driver as its runtime.
        # dockerd does not start with one option both as a flag and in the file.
        or bool(re.search(r"--exec-opt|--cgroup-parent[= \0]\S*\.slice", _command_line()))
    )


def _command_line() -> str:
    """The unit's, and that of the process, in which the unit's variables are expanded."""
    shown = run("systemctl", "show", "--property=ExecStart,MainPID", "docker.service").stdout
    pid = re.search(r"(?m)^MainPID=([1-9]\d*)", shown)
    return shown + ((pid and read(Path("/proc", pid[1], "cmdline"))) or "")


def _dumps(settings: dict[str, Any]) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
