"""What slurmctld tells of its jobs. It remembers one for five minutes after its end."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from .._node.commands import NodeError, run
from .._slurm import hostlist
from .._slurm.drains import HELD_BACK

EPOCH = {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC"}

_ASKED = ("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")
_FIELDS = (
    *("JobId", "State", "StartTime", "EndTime", "SubmitTime", "RestartCnt", "UserName", "Account"),
    *("Partition", "NodeList", "Reason", "admin_comment", "Name", *_ASKED),
)


class Job(NamedTuple):
    id: int
    state: str
    start: int  # 0: none
    end: int
    submitted: int  # or last requeued
    restarts: int
    user: str
    account: str
    partition: str
    nodes: str
    reason: str
    comment: str
    name: str
    asks_for_gpus: bool


class Allocation(NamedTuple):
    counts: dict[str, float]  # by type of GPU
    indices: list[int]


def jobs() -> list[Job]:
    separator = f"|{uuid.uuid4().hex}|"  # which no job's name can hold
    columns = ",".join(f"{field}:{separator}" for field in _FIELDS)
    # Without --array, a requeued task is hidden among those that wait.
    cells = _ask("squeue", "--noheader", "--all", "--array", "--states=all", f"--Format={columns}").split(
        separator
    )
    rows = (cells[index : index + len(_FIELDS)] for index in range(0, len(cells) - 1, len(_FIELDS)))
    return [_job(*("" if cell == "(null)" else cell for cell in row)) for row in rows]


def _job(number: str, state: str, *cells: str) -> Job:
    start, end, submitted, restarts = (int(each) if each.isdecimal() else 0 for each in cells[:4])
    user, account, partition, nodes, reason, comment, name, *asked = cells[4:]
    texts = (user, account, partition, nodes, reason, comment, name)
    return Job(int(number), state, start, end, submitted, restarts, *texts, "gpu" in "".join(asked))


def waited_for(queue: Iterable[Job]) -> list[str]:
    """The partitions in which a job waits for GPUs."""
    waiting = (job for job in queue if job.state == "PENDING" and not HELD_BACK.search(job.reason))
    return sorted({each for job in waiting if job.asks_for_gpus for each in job.partition.split(",")})


def allocations() -> dict[int, dict[str, Allocation]]:
    """By job and node. Without accounting, only this shows the GPUs that a job was given."""
    return {number: by_node(shown) for number, shown in details().items()}


def details(*job: str) -> dict[int, str]:
    found: dict[int, str] = {}
    for shown in _ask("scontrol", "--all", "--details", "show", "job", *job).split("\n\nJobId="):
        if number := re.match(r"(?:JobId=)?(\d+) ", shown):
            found.setdefault(int(number[1]), shown)
    return found


def by_node(shown: str) -> dict[str, Allocation]:
    lines = re.findall(r"(?m)^ +Nodes=(\S+) CPU_IDs=\S+ Mem=\S+ GRES=(\S*)", shown)
    given = {node: gres for nodes, gres in lines for node in hostlist.expand(nodes)}
    if not any(given.values()) and (total := re.search(r"(?m)^ +JOB_GRES=(\S+)", shown)):
        # Of a job that has ended, Slurm tells only the sum.
        return {node: allocation(total[1], len(given)) for node in given}
    return {node: allocation(gres) for node, gres in given.items()}


def allocation(gres: str, nodes: int = 1) -> Allocation:
    """As in gpu:h100:3(IDX:0-1,5)."""
    found = re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?:\(IDX:([\d,-]+)\))?(?=[,(]|$)", gres)
    spans = re.findall(r"(\d+)(?:-(\d+))?", ",".join(each for *_, each in found))
    indices = [index for first, last in spans for index in range(int(first), int(last or first) + 1)]
    return Allocation({kind: int(count) / nodes for kind, count, _ in found}, indices)


def _ask(program: str, *arguments: str) -> str:
    outcome = run(program, *arguments, environment=EPOCH)
    if not outcome.ok:
        raise NodeError(f"Slurm's controller gave no answer: {outcome.complaint}")
    return outcome.stdout
