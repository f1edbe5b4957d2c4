"""The device files of MIG instances, which the fake NVML creates and destroys."""

import os
import re
import stat
import sys
from pathlib import Path

from . import kernel

MINORS = Path("/proc/driver/nvidia-caps/mig-minors")
_MAJOR = 121  # for local use, like the GPUs'


def minors_table() -> str:
    lines = ["config 1", "monitor 2"] + [
        f"gpu{minor}/gi{gi}/{'' if ci is None else f'ci{ci}/'}access {_minor(minor, gi, ci)}"
        for minor in range(32)
        for gi in range(15)
        for ci in (None, *range(8))
    ]
    return "\n".join(lines) + "\n"


def capability_files(gpu_minor: int, instance: int) -> list[str]:
    return [_capability_file(_minor(gpu_minor, instance, ci)) for ci in (None, 0)]


def create_capability_file(path: str) -> None:
    """`nvidia-modprobe -f`, which fails without a word for an instance that does not exist."""
    match = re.fullmatch(r"/proc/driver/nvidia/capabilities/gpu(\d+)/mig/gi(\d+)(/ci0)?/access", path)
    if not match or not (kernel.STATE / f"instance.{match[1]}.{match[2]}").exists():
        sys.exit(1)
    minor = _minor(int(match[1]), int(match[2]), 0 if match[3] else None)
    file = Path(_capability_file(minor))
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        os.mknod(file, stat.S_IFCHR, os.makedev(_MAJOR, minor))
        file.chmod(0o444)


def _minor(gpu_minor: int, gi: int, ci: int | None) -> int:
    return 3 + gpu_minor * 135 + gi * 9 + (0 if ci is None else 1 + ci)


def _capability_file(minor: int) -> str:
    return f"/dev/nvidia-caps/nvidia-cap{minor}"
