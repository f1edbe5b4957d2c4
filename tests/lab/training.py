"""The example training job on a lab cluster: once undisturbed, and once with a GPU lost in the middle."""

import re
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .daemons import SHARED
from .host import REPOSITORY, LabError, cached, run, say, write
from .nodes import Node

FOLDER = Path("/srv/shared/training")
SUBMIT = "sbatch --parsable --gpus-per-node=1 train.sbatch"
WAITING = 11
# Each needs a whole H100 node, so it waits for the training job, and fails on a node that has lost a GPU.
SUBMIT_WAITING = (
    f"sbatch --parsable --array=1-{WAITING} --gpus-per-node=8 --wrap='nvidia-smi -L | grep -c H100'"
)

_REQUIREMENTS = REPOSITORY / "tests/requirements-training.txt"
_PYTHON = "3.11"  # Debian 12's
_PATIENCE = 600
_OWN_LINES = re.compile(r"(?m)^(?:run \d|resumed from|step \d).*")


@dataclass(frozen=True)
class Outcome:
    broken: str  # the node's name
    reason: str  # of its drain
    comment: str  # on the job
    undisturbed: list[str]  # what the job wrote of its runs and steps
    disturbed: list[str]
    gpus_seen: list[str]  # by each waiting job

    def check(self) -> None:
        later = self.disturbed[[line[:5] for line in self.disturbed].index("run 2") :]
        if not later[1].startswith("resumed from step") or later[-1] != self.undisturbed[-1]:
            raise LabError("The job did not resume and end with the loss of the undisturbed run.")
        if self.gpus_seen != ["8"] * WAITING:
            raise LabError(f"The waiting jobs saw these numbers of GPUs: {self.gpus_seen}")


def pytorch() -> Path:
    """A virtual environment for the nodes' Python."""
    return cached("pytorch", _REQUIREMENTS.read_text(), _install_pytorch)


def lose_a_gpu(login: Node, nodes: Mapping[str, Node]) -> Outcome:
    """Shows the commands as a researcher would type them. Nobody acts after the fault."""
    copy_example(login)

    def quietly(command: str) -> str:
        result = login.ssh(f"cd {FOLDER} && PATH=$PWD/venv/bin:$PATH && {command}")
        if result.returncode:
            raise LabError(f"`{command}` failed: {result.stderr}")
        return result.stdout.strip()

    def shown(command: str) -> str:
        output = quietly(command)
        print(f"{login.name}$ {command}\n{output}", flush=True)
        return output

    def finish(job: str) -> None:
        _wait(lambda: job not in quietly("squeue --noheader --format=%F").split(), f"The end of job {job}")
        states = quietly(f"squeue --noheader --states=all --jobs={job} --format=%T").split()
        if set(states) != {"COMPLETED"}:
            raise LabError(f"Job {job} ended as {', '.join(states)}:\n{_log(job)[-3000:]}")

    print("\n# An undisturbed run of examples/training")
    first = shown(SUBMIT)
    finish(first)
    undisturbed = _OWN_LINES.findall(_log(first))
    print(*undisturbed, sep="\n")

    print(f"\n# The same again, with {WAITING} jobs waiting behind it")
    job = shown(SUBMIT)
    _wait(lambda: "run 1" in _log(job), f"The start of job {job}")
    waiting = shown(SUBMIT_WAITING)
    broken = nodes[quietly(f"squeue --noheader --jobs={job} --format=%B")]
    _wait((_shared() / f"checkpoints/{job}.pt").exists, "The first checkpoint")
    print(f"\n# A GPU falls off the bus\n{broken.name}$ sudo lab-fault lost 0", flush=True)
    broken.ssh("sudo lab-fault lost 0").check_returncode()

    comment = f"squeue --noheader --jobs={job} --Format=admin_comment:"
    _wait(lambda: "requeued" in quietly(comment), f"The requeue of job {job}")
    reason, why = shown("sinfo --noheader --list-reasons --format='%N %E'"), shown(comment)
    print("\n# Slurm lets a requeued job wait for two minutes. Meanwhile the others run.", flush=True)
    finish(waiting)
    print(f"All {WAITING} waiting jobs completed.", flush=True)
    seen = [path.read_text().strip() for path in _shared().glob(f"slurm-{waiting}_*.out")]
    finish(job)
    disturbed = _OWN_LINES.findall(_log(job))
    print(*disturbed, sep="\n")
    return Outcome(broken.name, reason, why, undisturbed, disturbed, seen)


def _shared() -> Path:
    return SHARED / FOLDER.name


def _log(job: str) -> str:
    path = _shared() / f"train-{job}.log"
    return path.read_text() if path.exists() else ""


def _wait(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise LabError(f"{what} did not come in {_PATIENCE} seconds. The logs are in {_shared()}.")
        time.sleep(0.5)


def copy_example(login: Node) -> None:
    if _shared().exists():
        return
    shutil.copytree(REPOSITORY / "examples/training", _shared())
    run("cp", "--archive", "--link", pytorch(), _shared() / "venv")
    login.ssh(f"sudo chown admin: {FOLDER}").check_returncode()


def _install_pytorch(folder: Path) -> None:
    say("Installing PyTorch for the nodes, once")
    target = f"--target={folder}/lib/python{_PYTHON}/site-packages"
    wheels = (f"--python-version={_PYTHON}", "--only-binary=:all:", f"--requirement={_REQUIREMENTS}")
    run(sys.executable, "-m", "pip", "install", target, *wheels)
    write(folder / "pyvenv.cfg", "home = /usr/bin\n")
    write(
        folder / "bin/torchrun",
        f'#!/bin/sh\nexec {FOLDER}/venv/bin/python -m torch.distributed.run "$@"\n',
        0o755,
    )
    (folder / "bin/python").symlink_to(f"/usr/bin/python{_PYTHON}")
