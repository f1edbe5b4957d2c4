"""What jobs on other machines need of a controller or a login node."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from .._slurm.drains import may_have_jobs
from .commands import run
from .files import read


class Clients(TypedDict):
    interactive: list[str]  # the processes whose end is that of their job
    need_this_controller: bool  # jobs run, and no other controller would answer them


def observe(proc: Path = Path("/proc")) -> Clients:
    names = {path.name: (read(path / "comm") or "").strip() for path in sorted(proc.glob("[0-9]*"))}
    is_alone = "slurmctld" in names.values() and _controllers_up() < 2
    return {
        "interactive": [f"{name} (pid {pid})" for pid, name in names.items() if _has_job(name, proc / pid)],
        "need_this_controller": is_alone and may_have_jobs("--states=RUNNING,CONFIGURING"),
    }


def _has_job(name: str, process: Path) -> bool:
    """A partition may name a login node, which then runs steps."""
    if name == "slurmstepd":
        return (read(process / "cmdline") or "").startswith("slurmstepd: [")
    return name in ("srun", "salloc")


def _controllers_up() -> int:
    return len(re.findall(r"(?m)^Slurmctld\(\w+\) at \S+ is UP", run("scontrol", "ping").stdout))
