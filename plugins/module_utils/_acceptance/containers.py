"""Having each container runtime start `nvidia-smi`, which the toolkit must bring in with the GPUs."""

from __future__ import annotations

import re
import shutil
import tarfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._node.commands import find, run
from .._node.text import counted
from . import programs
from .results import Failed, NotApplicable, NotRun

PULL_SECONDS = 600

_LIST = ("nvidia-smi", "-L")
_BY_CDI = "--device=nvidia.com/gpu=all"
_BY_RUNTIME = ("--env=NVIDIA_VISIBLE_DEVICES=all", "--env=NVIDIA_DRIVER_CAPABILITIES=utility")
# What nvidia-smi and NVML are linked with, besides libc.
_LIBRARIES = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")


@dataclass(frozen=True)
class Trial:
    start: Sequence[str]
    before: Sequence[str] = ()
    after: Sequence[Sequence[str]] = field(
        default_factory=list
    )  # a container outlives a client that is killed


def find_runtimes() -> list[str]:
    """By their daemons: `docker` may be Podman, and Docker has a containerd of its own."""
    has_docker = find("dockerd") and find("docker")
    present = {
        "Podman": find("podman"),
        "Docker": has_docker,
        "containerd": not has_docker and find("containerd") and find("ctr"),
    }
    runtimes = [name for name, is_there in present.items() if is_there]
    if not runtimes:
        raise NotApplicable("no container runtime is installed")
    if not find("nvidia-ctk"):
        raise NotRun(
            "NVIDIA's container toolkit is not installed. Run site with container_toolkit_enabled=true"
        )
    return runtimes


def check(runtimes: Sequence[str], image: str | None, folder: Path, gpus: int, seconds: int) -> str:
    root, name = folder / "root", f"gpufleet-verify-{uuid.uuid4().hex[:8]}"
    if not image:
        make_root(root)
    faults = []
    for runtime in runtimes:
        trial = {"Podman": _podman, "Docker": _docker, "containerd": _containerd}[runtime](name, image, root)
        if fault := _attempt(trial, gpus, seconds):
            faults.append(f"{runtime}: {fault.replace(name, 'gpufleet-verify')}")
    if faults:
        raise Failed("; ".join(faults))
    return f"a container of {' and of '.join(runtimes)} sees {counted(gpus, 'GPU')}"


def make_root(root: Path) -> None:
    """The node's C library and nothing else, so that no registry is needed."""
    linked = [Path(path) for path in re.findall(r"(/\S+) \(0x", run("ldd", "/bin/sh").stdout)]
    libc = next((path for path in linked if path.name.startswith("libc.so")), None)
    if libc is None:
        raise NotRun("the C library was not found, to make a container of. Set verify_container_image")
    for folder in ("dev", "etc", "proc", "sys", "tmp", "usr/bin"):
        (root / folder).mkdir(parents=True)
    for path in filter(Path.exists, [*linked, *map(libc.with_name, _LIBRARIES)]):
        copy = root / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def _attempt(trial: Trial, gpus: int, seconds: int) -> str | None:
    try:
        outcome = programs.launch(trial.before, PULL_SECONDS) if trial.before else None
        if outcome is None or outcome.ok:
            outcome = programs.launch([*trial.start, *_LIST], seconds)
    finally:
        for command in trial.after:
            run(*command, timeout=30)
    if not outcome.ok:
        return programs.complaint(outcome)
    seen = len(programs.devices(outcome.stdout))
    return None if seen == gpus else f"a container sees {seen} of {counted(gpus, 'GPU')}"


def _pull(client: str, image: str) -> list[str]:
    return [] if run(client, "image", "inspect", image).ok else [client, "pull", "--quiet", image]


def _options(name: str) -> list[str]:
    return ["run", "--rm", f"--name={name}", "--network=none", "--entrypoint="]


def _podman(name: str, image: str | None, root: Path) -> Trial:
    # SELinux lets no labelled container open a GPU.
    start = ["podman", *_options(name), "--security-opt=label=disable", _BY_CDI]
    after = [["podman", "rm", "--force", name]]
    if image:
        return Trial([*start, image], _pull("podman", image), after)
    return Trial([*start, "--rootfs", str(root)], (), after)


def _docker(name: str, image: str | None, root: Path) -> Trial:
    has_runtime = '"nvidia"' in run("docker", "info", "--format={{json .Runtimes}}").stdout
    start = ["docker", *_options(name), *(("--runtime=nvidia", *_BY_RUNTIME) if has_runtime else (_BY_CDI,))]
    after = [["docker", "rm", "--force", name]]
    if image:
        return Trial([*start, image], _pull("docker", image), after)
    archive = root.with_suffix(".tar")
    with tarfile.open(archive, "w") as packed:
        packed.add(root, arcname=".")
    return Trial([*start, name], ["docker", "import", str(archive), name], [*after, ["docker", "rmi", name]])


def _containerd(name: str, image: str | None, root: Path) -> Trial:
    ctr = ["ctr", "--namespace=gpufleet"]
    # By default ctr asks for a share of the CPU, which not every node's cgroups offer.
    start = [*ctr, "run", "--rm", "--cpu-shares=0", "--runc-binary=nvidia-container-runtime", *_BY_RUNTIME]
    after = [[*ctr, "tasks", "delete", "--force", name], [*ctr, "containers", "delete", name]]
    if image:
        is_there = image in run(*ctr, "images", "list", "--quiet").stdout.split()
        return Trial([*start, image, name], () if is_there else [*ctr, "images", "pull", image], after)
    return Trial([*start, "--env=PATH=/usr/bin", "--rootfs", str(root), name], (), after)
