"""Whether the mounts of the role shared_storage work. Only a child ever touches one."""

from __future__ import annotations

import fcntl
import os
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from .._node import documents
from .._node.commands import NodeError
from .._storage.names import RECORD, unit_name

_TABLE = Path("/proc/self/mountinfo")
_LOCKS = Path("/run")
_GRACE = 0.03  # seconds to collect a child that has ended


class State(NamedTuple):
    word: str
    cause: str = ""


class _Mount(NamedTuple):
    device: str
    type: str


def observe(timeout: float) -> dict[str, str]:
    """By mount point: `ok`, `missing`, `broken`, `silent`, or `unknown` where it could not be asked."""
    return {path: state.word for path, state in states(timeout).items()}


def states(timeout: float) -> dict[str, State]:
    """An automount is asked like a mount, which starts it as a job's first access would."""
    try:
        paths = (documents.load(RECORD, "mounts") or {"mounts": {}})["mounts"]
        if not paths:
            return {}
        deadline, table = time.monotonic() + timeout, _table()
        found = {path: State("missing") for path in paths if path not in table and _was_set_up(path)}
        with ExitStack() as stack:
            asked = {path: _Question(path, table[path].device, stack) for path in paths if path in table}
            found |= {path: question.answer(deadline) for path, question in asked.items()}
    except (NodeError, OSError) as error:
        return {str(RECORD): State("unknown", str(error))}
    return dict(sorted(found.items()))


class _Question:
    """statfs, which no client answers from its cache and which needs no right to the files."""

    def __init__(self, path: str, device: str, stack: ExitStack) -> None:
        self._path, self._stack = path, stack
        self._lock = _open_lock(device)
        stack.callback(os.close, self._lock)
        self._child: subprocess.Popen[str] | None = None
        self._ask()

    def _ask(self) -> None:
        if _try_lock(self._lock, fcntl.LOCK_SH):
            fcntl.flock(self._lock, fcntl.LOCK_UN)
            self._child = subprocess.Popen(
                ["stat", "--file-system", self._path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
                cwd="/",
                env={"PATH": os.defpath},  # The caller's may name a folder on the mount.
                pass_fds=[self._lock],
            )
            self._stack.callback(_end, self._child)

    def answer(self, deadline: float) -> State:
        # An earlier check may have had less patience than this one.
        while self._child is None and time.monotonic() < deadline:
            time.sleep(_GRACE)
            self._ask()
        if self._child is None:
            return State("silent", "an earlier check still waits for it")
        try:
            complaint = self._child.communicate(timeout=max(deadline - time.monotonic(), _GRACE))[1]
        except subprocess.TimeoutExpired:
            # A child that outlives SIGKILL keeps this lock, and no second one is sent after it.
            _try_lock(self._lock, fcntl.LOCK_EX)
            return State("silent")
        cause, mount = complaint.strip().rpartition(": ")[2], _table().get(self._path)
        if mount is None or mount.type == "autofs":
            return State("missing", "mounting it failed" if mount else "")
        if cause == "Permission denied" and os.geteuid():
            return State("unknown", f"only root may reach {self._path}")
        return State("broken", cause) if self._child.returncode else State("ok")


def _end(child: subprocess.Popen[str]) -> None:
    child.kill()
    with suppress(subprocess.TimeoutExpired):
        child.communicate(timeout=_GRACE)


def _open_lock(device: str) -> int:
    """By device, since a new mount at the same path is not the one that hangs. Only root has one."""
    with suppress(OSError):
        return os.open(_LOCKS / f"gpufleet-mount-{device}.lock", os.O_CREAT | os.O_RDONLY, 0o600)
    return os.memfd_create("lock")


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _table() -> dict[str, _Mount]:
    """The topmost mount at each path."""
    rows = (line.split() for line in _TABLE.read_text(errors="replace").split("\n") if line)
    return {row[4]: _Mount(row[2], row[row.index("-") + 1]) for row in rows}


def _was_set_up(path: str) -> bool:
    """The role lists a new mount first and records its baseline last. In between, it is not missing."""
    from .._node import baseline

    entry = (baseline.load() or {}).get("shared_storage")
    return entry is not None and unit_name(path) in entry["units"]
