"""The cluster's record on its controller.

Slurm's configuration is rendered from the record alone, and a run rewrites only the entries of the nodes that
it reached. That is why `--limit` or a dead node cannot change what the others are configured with.
"""

from __future__ import annotations

import json
from copy import deepcopy
from pathlib import Path
from typing import TypedDict

from .._node.commands import NodeError
from .._node.files import read
from . import releases
from .node import Hardware

BUSY = {"ALLOCATED", "MIXED", "COMPLETING"}  # the states of a node with jobs
PATH = Path("/var/lib/gpufleet/slurm-cluster.json")
FORMAT = 1


class _GpuDetails(TypedDict, total=False):
    capabilities: list[int]  # of a MIG device: the minor numbers of its files in /dev/nvidia-caps
    socket: int  # the one that it is attached to, of several


class Gpu(_GpuDetails):
    """A whole GPU, or one MIG device of the GPU with that minor number."""

    type: str
    minor: int


class Board(TypedDict):
    """A GPU as its maker knows it."""

    address: str
    minor: int | None
    uuid: str | None
    serial: str | None


class Identity(TypedDict):
    id: str  # as the inventory declares it
    mark: str  # as the machine showed it


class _HostDetails(TypedDict, total=False):
    identity: Identity
    takes_submit_script: bool  # of a controller


class Host(_HostDetails):
    address: str
    hostname: str
    version: str  # of Slurm


class _NodeDetails(TypedDict, total=False):
    scratch: str  # where its local disks are mounted
    boards: list[Board]  # by address


class Node(Host, _NodeDetails):
    """A machine that runs slurmd."""

    machine: str  # tells it from another of the same name
    computes: bool  # a login node runs slurmd only to be sent the configuration
    partition: str | None
    features: list[str]
    switches: list[str]  # the top one first
    adopts_ssh: bool
    hardware: Hardware
    gpus: list[Gpu]
    uses_nvml: bool


class Settings(TypedDict):
    """What only the primary controller's own variables may set."""

    config: dict[str, str | None]
    cgroup_config: dict[str, str | None]
    partitions: dict[str, dict[str, str | None]]
    default_partition: str | None
    topology: str
    block_sizes: list[int]
    database: str | None  # where jobs are recorded
    enforces_accounts: bool


# For a record that an earlier release wrote without one of them.
_DEFAULT_SETTINGS = Settings(
    config={},
    cgroup_config={},
    partitions={},
    default_partition=None,
    topology="tree",
    block_sizes=[],
    database=None,
    enforces_accounts=False,
)


class Restoring(TypedDict):
    first_job_id: int


class _RecordDetails(TypedDict, total=False):
    prolog_at_first_step: bool  # and not yet at allocation, for the sake of jobs that started that way
    has_private_tmp: bool  # for each job. It starts only when the queue is empty.
    ran_until: dict[str, float]  # when the last member with each earlier release of Slurm left it
    keepers: list[str]  # the members that are sent the controller's backup
    controller_name: str | None  # by which the members find the primary, whichever machine that is
    restoring: Restoring  # No job starts meanwhile.


class Record(_RecordDetails):
    format: int
    written_at: float  # so that a backup controller never goes back to an older copy
    cluster: str
    primary: str
    controllers: dict[str, Host]
    settings: Settings
    declared: dict[str, str]  # the address of each member in the inventory, joined or not
    nodes: dict[str, Node]
    retired: dict[str, str | None]  # the machine that had the name, if it ever joined
    emptied: list[str]  # partitions that are gone, and that a job may still name


class _ApplicationDetails(TypedDict, total=False):
    up_since: float


class Application(_ApplicationDetails):
    """What one member of this run has to say about itself."""

    name: str
    cluster: str
    controller: Host | None
    settings: Settings | None  # from the primary controller
    node: Node | None
    has_jobs: bool
    has_joined: bool  # in an earlier run


def load() -> Record | None:
    text = read(PATH)
    return None if text is None else loads(text)


def loads(text: str) -> Record:
    try:
        record: Record = json.loads(text)
        found = record["format"]
        if found == FORMAT:
            if lacking := sorted(Record.__required_keys__ - set(record)):
                raise KeyError(*lacking)
            record["settings"] = {**deepcopy(_DEFAULT_SETTINGS), **record["settings"]}
    except (ValueError, KeyError, TypeError) as error:
        raise NodeError(
            f"{PATH} is damaged ({error}). Restore it, or delete it and run on every node of the cluster."
        ) from error
    if found != FORMAT:
        raise NodeError(
            f"{PATH} has format {found}, and this release reads {FORMAT}. Upgrade gpufleet.cluster."
        )
    return record


def dumps(record: Record) -> str:
    return json.dumps(record, sort_keys=True) + "\n"


def primary(record: Record) -> Host:
    return record["controllers"][record["primary"]]


def hosts(record: Record) -> dict[str, Host]:
    return {**record["nodes"], **record["controllers"]}


def identities(record: Record | None) -> dict[str, Identity]:
    """By id."""
    known = hosts(record).values() if record else ()
    return {host["identity"]["id"]: host["identity"] for host in known if "identity" in host}


def is_ipv6(host: Host) -> bool:
    return ":" in host["address"]


def backups(record: Record) -> list[str]:
    return sorted(set(record["controllers"]) - {record["primary"]})


def stamped(record: Record, before: Record | None, now: float) -> Record:
    """As it is stored."""
    stored: Record = {**record, "written_at": now}
    if gone := _releases_in(before or record) - _releases_in(record):
        stored["ran_until"] = {**record.get("ran_until", {}), **dict.fromkeys(gone, now)}
    return stored


def _releases_in(record: Record) -> set[str]:
    return {host["version"] for host in (*record["controllers"].values(), *record["nodes"].values())}


def oldest_release(record: Record) -> releases.Release:
    """Every member reads the same slurm.conf, and stops at a word that it does not know."""
    return min(map(releases.parse, _releases_in(record)))
