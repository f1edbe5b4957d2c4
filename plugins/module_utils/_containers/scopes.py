"""Telling systemd of the GPUs that NVIDIA's hook has given to containers, so that a reload keeps them."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from .._node.commands import NodeError, run
from .._node.files import read


def keep_gpus() -> list[str]:
    """For Docker's containers under the cgroup driver systemd. Returns the scopes that were in need."""
    in_need = exposed()
    for scope, missing in in_need.items():
        outcome = run("systemctl", "set-property", "--runtime", scope, *missing)
        if not outcome.ok and scope in granted():
            raise NodeError(
                f"A reload of systemd would take the GPUs from {scope}: {outcome.complaint} "
                "Stop that container, and run again."
            )
    return list(in_need)


def exposed() -> dict[str, list[str]]:
    """The properties that each scope lacks."""
    found = {}
    for scope, devices in granted().items():
        shown = run("systemctl", "show", "--property=DevicePolicy,DeviceAllow", scope).stdout
        missing = [f"DeviceAllow={each} rw" for each in sorted(devices) if f"={each} rw" not in shown]
        # A privileged container has no list, and would lose every other device by getting one.
        if missing and "DevicePolicy=strict" in shown:
            found[scope] = missing
    return found


def granted(proc: Path = Path("/proc"), dev: Path = Path("/dev")) -> dict[str, set[str]]:
    """By scope. Only what was mounted from the host counts: a container may make any device file itself."""
    found: dict[str, set[str]] = {}
    for process in proc.glob("[0-9]*"):
        with suppress(OSError):  # The process has ended.
            if scope := re.search(r"/(docker-[0-9a-f]{64}\.scope)", read(process / "cgroup") or ""):
                mounts = re.findall(
                    r"(?m)^\d+ \d+ \S+ /(nvidia\S*) /dev/\1 ", read(process / "mountinfo") or ""
                )
                numbers = [(dev / name).stat().st_rdev for name in mounts if (dev / name).is_char_device()]
                paths = {f"/dev/char/{os.major(each)}:{os.minor(each)}" for each in numbers}
                found[scope[1]] = paths.union(found.get(scope[1], ()))
    return found
