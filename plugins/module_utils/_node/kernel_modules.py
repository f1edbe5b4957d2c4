"""Whether the running kernel has a module, and loading one."""

from __future__ import annotations

from pathlib import Path

from .commands import NodeError, run

_LOAD_SECONDS = 300  # The driver brings up every GPU before modprobe returns.


def module_state(name: str, loaded: Path = Path("/sys/module")) -> str:
    """loaded, available or missing."""
    if (loaded / name).is_dir():
        return "loaded"
    return "available" if run("modinfo", name).ok else "missing"


def load(name: str) -> str:
    """modprobe's complaint, which is empty if it has worked."""
    outcome = run("modprobe", name, timeout=_LOAD_SECONDS)
    if outcome.timed_out:
        raise NodeError(
            f"Loading the kernel module {name} hangs: {outcome.complaint}. "
            "`dmesg` gives the cause. Drain and reboot the node."
        )
    return "" if outcome.ok else outcome.complaint or f"modprobe {name} ended with status {outcome.status}"
