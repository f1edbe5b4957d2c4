"""The calls of modules that make up a difference."""

from __future__ import annotations

import shlex
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from .difference import Difference
from .items import Absent, FileItem, Folder, Link

_COMMAND_SECONDS = 3600  # enough to build the driver's module


@dataclass(frozen=True)
class Call:
    module: str
    arguments: Mapping[str, object]
    complains_as: str | None = None  # If it may fail, its key in `Node.complaints`.
    takes_turns: bool = False  # with the other nodes
    explanation: str | None = None  # a command that shows why it has failed


def calls(difference: Difference) -> Iterator[Call]:
    if difference.exposed_containers:
        yield Call("gpufleet.cluster._container_gpus", {})
    for user in difference.users:
        yield Call("ansible.builtin.group", {"name": user.name, "gid": user.uid})
        account = {"name": user.name, "uid": user.uid, "group": user.name, "create_home": not user.is_system}
        shell = "/usr/sbin/nologin" if user.is_system else "/bin/bash"
        # Homes may be on shared storage.
        yield Call("ansible.builtin.user", {**account, "shell": shell}, takes_turns=True)
    if difference.files:
        yield Call("gpufleet.cluster._files", {"files": list(map(_entry, difference.files))})
    if difference.packages:
        yield Call("gpufleet.cluster._packages", asdict(difference.packages))
    for runtime in difference.runtimes:
        yield Call("gpufleet.cluster._container_runtime", {"name": runtime})
    for module in difference.kernel_modules:
        yield Call(
            "gpufleet.cluster._modprobe", {"name": module.name}, module.name if module.may_fail else None
        )
    for command in difference.commands:
        line = f"env LC_ALL=C timeout {_COMMAND_SECONDS} {command.line}"
        yield Call(
            "ansible.builtin.command", {"_raw_params": line}, command.line if command.may_fail else None
        )
    for unit in difference.units:
        stated = {key: value for key, value in asdict(unit).items() if value is not None}
        yield Call("ansible.builtin.systemd_service", stated, explanation=_journal_of(unit.name))


def _journal_of(unit: str) -> str:
    """systemctl gives no cause, and that may lie with a unit which this one requires."""
    units = f"{shlex.quote(unit)} $(systemctl show --value --property=Requires -- {shlex.quote(unit)})"
    return f"journalctl --boot --lines=12 --output=cat $(printf ' --unit=%s' {units})"


def _entry(item: FileItem) -> dict[str, object]:
    match item:
        case Folder():
            return {"path": item.path, "state": "directory", "owner": item.owner}
        case Link():
            return {"path": item.path, "state": "link", "target": item.target}
        case Absent():
            return {"path": item.path, "state": "absent"}
    return {
        "path": item.path,
        "state": "file",
        "content": b64encode(item.content).decode(),
        "mode": item.mode,
    }
