"""Compiling a small CUDA program with the node's own nvcc, and running it on every GPU."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .._node.commands import Outcome, find
from .._node.files import read
from .._node.text import counted
from . import programs
from .cuda_source import SOURCE
from .results import Failed, NotRun, some

_PROFILE = Path("/etc/profile.d/gpufleet-cuda.sh")
_MEANINGS = {
    35: "no driver is installed, or it is too old for this toolkit",
    46: "the GPU is taken by another process, or its compute mode forbids work",
    100: "no driver is loaded, or no GPU may be opened",
    209: "this toolkit cannot compile for the GPU",
    214: "the GPU's memory has an uncorrectable error",
    222: "the driver is too old for this toolkit",
    802: "the NVLink fabric is not up; see nvidia-fabricmanager",
    803: "the loaded driver and its libraries differ in version; reboot",
    804: "the loaded driver is older than its libraries; reboot, or remove cuda-compat",
    999: "the driver failed; see nvidia-uvm and the kernel's log",
}


def find_nvcc(profile: Path = _PROFILE, local: Path = Path("/usr/local")) -> str:
    """The one that users get. A login shell puts it on PATH, and Ansible has none."""
    homes = [
        *map(Path, re.findall(r"CUDA_HOME=(\S+)", read(profile) or "")),
        local / "cuda",
        *sorted(local.glob("cuda-*"), key=lambda home: list(map(int, re.findall(r"\d+", home.name))))[::-1],
    ]
    candidates = [str(home / "bin/nvcc") for home in homes]
    nvcc = next(filter(None, map(find, [*candidates, "nvcc"])), None)
    if nvcc is None:
        raise NotRun("nvcc is not installed. Run site with cuda_enabled=true")
    return nvcc


def build(nvcc: str, folder: Path, seconds: int) -> str:
    source, program = folder / "gpufleet-cuda.cu", folder / "gpufleet-cuda"
    source.write_text(SOURCE)
    # Machine code for every generation: a driver older than the toolkit cannot translate its PTX.
    outcome = programs.launch([nvcc, "-arch=all-major", "-o", str(program), str(source)], seconds)
    if not outcome.ok:
        raise Failed(f"{nvcc} cannot compile: {programs.complaint(outcome)}")
    return str(program)


def check(program: str, gpus: int, uuids: Sequence[str], seconds: int, through: Sequence[str]) -> str:
    """`gpus` are on the bus, and `uuids` are what the driver lists."""
    if not programs.is_mig(uuids):
        judge(programs.launch([program], seconds, through), gpus)
        return f"{counted(gpus, 'GPU')} computed the right result"
    # CUDA shows a process only one MIG device.
    for uuid in uuids:
        try:
            judge(programs.launch(["env", f"CUDA_VISIBLE_DEVICES={uuid}", program], seconds, through), 1)
        except Failed as fault:
            raise Failed(f"{uuid}: {fault}") from None
    return f"{counted(len(uuids), 'device')} computed the right result, under MIG"


def judge(outcome: Outcome, gpus: int) -> None:
    places: dict[str, list[str]] = {}
    for who, code, name, text in re.findall(r"(?m)^(\S+) error (\d+) (\w+): (.*)", outcome.stdout):
        places.setdefault(f"CUDA error {code} ({name}): {_MEANINGS.get(int(code), text)}", []).append(who)
    answers = re.findall(r"(?m)^(\S+) wrong (\d+)$", outcome.stdout)
    for who, wrong in answers:
        if wrong != "0":
            places.setdefault(f"{counted(int(wrong), 'value')} came back wrong", []).append(who)
    causes = [
        cause if where == ["all"] else f"GPU {', '.join(where).lower()}: {cause}"
        for cause, where in places.items()
    ]
    if causes:
        raise Failed(some(causes))
    if not outcome.ok:
        raise Failed(f"after {len(answers)} of {counted(gpus, 'GPU')}: {programs.complaint(outcome)}")
    if len(answers) != gpus:
        raise Failed(f"CUDA sees {len(answers)} of {counted(gpus, 'GPU')}")
