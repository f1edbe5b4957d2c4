"""Taking turns with other processes."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def opened(path: Path) -> TextIO:
    """Whoever can read a file can hold its lock, and so hold up a job's start. This one is its owner's."""
    path.touch(0o600)
    path.chmod(0o600)
    return path.open("a+", encoding="utf-8")


@contextmanager
def held(path: Path) -> Iterator[TextIO]:
    with opened(path) as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        yield stream


@contextmanager
def held_on_folder(folder: Path) -> Iterator[None]:
    """It leaves no file behind. Only for a folder that nobody else can read."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
