"""Giving a batch job another run when its node broke under it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._history import requeued
from .._node.commands import NodeError, patiently, run
from .findings import Finding
from .watch import Minors

# While the epilog runs, every job is COMPLETING, and only its reason tells how it ended. One that was
# cancelled or that succeeded has none.
_FAILED = ("NonZeroExitCode", "RaisedSignal", "JobLaunchFailure")
_FIELDS = ("JobId", "JobArrayId", "BatchFlag", "Requeue", "Reason", "admin_comment")
_OWN_COMMENT = re.compile(r" ?gpufleet: requeued (\d+) of .*")
_NOT_OF_GPUS = ("mounts",)


class Job(NamedTuple):
    name: str  # For one task of an array, its plain number may stand for all of them.
    may_requeue: bool
    reason: str
    comment: str


def causes(faults: Sequence[Finding], minors: Minors, environment: Mapping[str, str]) -> list[Finding]:
    """The faults that can have reached the job."""
    indices = {int(each) for each in re.findall(r"\d+", environment.get("SLURM_JOB_GPUS", ""))}
    others = _not_among(indices, minors)
    # What a GPU's own fault does to the whole node, such as one GPU too few, is no further cause.
    is_located = any(each["gpu"] and each["check"] == "gpu_count" for each in faults)
    return [
        each
        for each in faults
        if (indices or each["check"] in _NOT_OF_GPUS)
        and each["gpu"] not in others
        and not (is_located and (each["check"], each["gpu"]) == ("gpu_count", None))
    ]


def _not_among(indices: set[int], minors: Minors) -> set[str]:
    """The GPUs that a job with these is sure not to have had."""
    if set(minors.values()) != set(range(len(minors))):  # MIG, or a GPU that has never answered
        return set()
    # Slurm counts device files by their minor number, and what it finds through NVML by address.
    return {each for index, each in enumerate(sorted(minors)) if indices.isdisjoint((index, minors[each]))}


def after_fault(environment: Mapping[str, str], node: str, cause: Finding, limit: int) -> None:
    """Requeue the job if it failed. Its AdminComment says why, and keeps the count and the run."""
    job = _look_up(environment.get("SLURM_HET_JOB_ID") or environment["SLURM_JOB_ID"])
    # Only a GPU is known to make a job hang until its time is up.
    endings = _FAILED if cause["check"] in _NOT_OF_GPUS else (*_FAILED, "TimeLimit")
    if not (job and job.reason.startswith(endings)):
        return
    earlier = _OWN_COMMENT.search(job.comment)
    count = int(earlier[1]) if earlier else 0
    why = f"{node} broke under it: {cause['message']}"
    print(f"Job {job.name} failed, and {why}")
    if job.may_requeue and count < limit:
        why += requeued.describe(int(environment["SLURM_JOB_ID"]))
        # Refused where another of the job's nodes was quicker. Slurm takes no comment on a finished job.
        _scontrol("requeue", job.name)
        comment = (
            f"{_OWN_COMMENT.sub('', job.comment)} gpufleet: requeued {count + 1} of at most {limit} times."
        )
        _scontrol("update", f"JobId={job.name}", f"AdminComment={comment.strip()} {why}")


def if_failed(environment: Mapping[str, str]) -> None:
    """For a job that is known not to be at fault, so it is not counted."""
    job = _look_up(environment.get("SLURM_HET_JOB_ID") or environment["SLURM_JOB_ID"])
    if job and job.may_requeue and job.reason.startswith(_FAILED):
        _scontrol("requeue", job.name)
        print(f"Job {job.name} is requeued.")


def _look_up(number: str) -> Job | None:
    fields = ",".join(f"{field}:|" for field in _FIELDS)
    query = ("--noheader", "--all", "--states=all", f"--jobs={number}", f"--Format={fields}")
    queue = patiently(lambda: run("squeue", *query, timeout=30))
    if not queue.ok:
        raise NodeError(
            f"Job {number} was not requeued, as Slurm's controller gave no answer: {queue.complaint}"
        )
    for line in queue.stdout.splitlines():
        if line.startswith(f"{number}|"):
            _, name, is_batch, may_requeue, reason, comment = line.removesuffix("|").split("|", 5)
            return Job(
                name if "_" in name else number,
                is_batch != "0" and may_requeue != "0",
                reason,
                "" if comment == "(null)" else comment,
            )
    return None


def _scontrol(*arguments: str) -> None:
    outcome = run("scontrol", *arguments)
    if not outcome.ok:
        raise NodeError(f"`scontrol {' '.join(arguments[:2])}` failed: {outcome.complaint}")
