"""The faults that a node has, and its kernel log. Each is kept where the same things clear it as in life."""

import os
import sys
import time
from pathlib import Path

_IN_MEMORY = Path("/run/lab-faults")
_IN_HARDWARE = Path("/var/lib/lab-faults")
_LOG = Path("/run/lab-kernel-log")

_ENDED_BY_A_RESET = ("ecc", "remap-pending")
_ENDED_BY_A_REBOOT = (*_ENDED_BY_A_RESET, "lost", "hang", "slow")


def add(kind: str, gpu: int | None = None, value: str = "") -> None:
    path = _path(kind, gpu)
    path.parent.mkdir(exist_ok=True)
    path.write_text(value)


def has(kind: str, gpu: int | None = None) -> bool:
    return _path(kind, gpu).exists()


def value_of(kind: str, gpu: int) -> str | None:
    return _path(kind, gpu).read_text() if has(kind, gpu) else None


def reset(gpu: int) -> None:
    for kind in _ENDED_BY_A_RESET:
        _path(kind, gpu).unlink(missing_ok=True)


def clear() -> None:
    for path in (*_IN_MEMORY.glob("*"), *_IN_HARDWARE.glob("*"), _LOG):
        path.unlink(missing_ok=True)


def log(message: str) -> None:
    """As dmesg does, it indents a message's further lines."""
    stamp = f"[{time.monotonic():12.6f}] "
    with _LOG.open("a") as stream:
        print(stamp + message.replace("\n", "\n" + " " * len(stamp)), file=stream)


def dmesg() -> None:
    """In place of the real one, which would read the host's log."""
    if sys.argv[1:] not in ([], ["--follow"]):
        sys.exit("dmesg: the lab's stand-in takes only --follow")
    if os.geteuid():
        sys.exit("dmesg: read kernel buffer failed: Operation not permitted")
    print(f"[    0.000000] Linux version {os.uname().release}", flush=True)
    if sys.argv[1:]:
        _LOG.touch()
        os.execvp("tail", ["tail", "--lines=+1", "--follow=name", "--retry", str(_LOG)])
    print(_LOG.read_text() if _LOG.exists() else "", end="")


def _path(kind: str, gpu: int | None) -> Path:
    folder = _IN_MEMORY if kind in _ENDED_BY_A_REBOOT else _IN_HARDWARE
    return folder / (kind if gpu is None else f"{kind}.{gpu}")
