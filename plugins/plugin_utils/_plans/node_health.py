"""Plans for the role node_health."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ...module_utils._health.checkup import CHECKS
from ...module_utils._health.watch import SETTINGS, Settings
from ...module_utils._node import documents
from ...module_utils._node.commands import NodeError
from ...module_utils._node.files import HEADER
from ...module_utils._slurm.settings import HEALTH
from .._resolver.refusal import Refusal
from . import variables
from .node import Node, Plan, observing
from .services import Startup, keep_running

TIMER = "gpufleet-health.timer"

MODULE = "_health.watch"
PROGRAM = "/usr/local/lib/gpufleet/health.pyz"
_COMMAND = "/usr/local/sbin/gpufleet-health"
_SLURM_HOOK = f"{HEALTH}.d/gpufleet"
_SERVICE_FILE = "/etc/systemd/system/gpufleet-health.service"
_TIMER_FILE = f"/etc/systemd/system/{TIMER}"
FILES = [str(SETTINGS), _COMMAND, _SLURM_HOOK, _SERVICE_FILE, _TIMER_FILE]

_FOLDERS = sorted({str(PurePosixPath(path).parent) for path in (PROGRAM, *FILES)})
_SERVICE = f"""\
{HEADER}
[Unit]
Description=GPU health check
After=nvidia-persistenced.service nvidia-fabricmanager.service gpufleet-gpu-settings.service

[Service]
Type=oneshot
ExecStart={_COMMAND}
TimeoutStartSec=180
# A process that is stuck in the GPU driver is not waited for long.
TimeoutStopSec=5
"""
_TIMER = """\
{header}
[Unit]
Description=GPU health check

[Timer]
OnActiveSec={interval}
OnUnitInactiveSec={interval}
RandomizedDelaySec={spread}
AccuracySec=1

[Install]
WantedBy=timers.target
"""


@dataclass(kw_only=True)
class Watch(Plan):
    module: str = MODULE
    program: str = PROGRAM
    folders: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # text by path, only those that differ


@observing(texts=FILES, changed_at=_FOLDERS, programs=["slurmd"])
def install(
    node: Node,
    *,
    expected_gpus: object,
    declared_gpus: int | None,
    ignore: object,
    max_drained: object,
    interval: object,
    metrics_file: object,
) -> Watch:
    seconds = variables.whole_number(interval, "node_health_interval", least=10)
    settings: Settings = {
        "name": node.name,
        "expected_gpus": _expected(node, expected_gpus, declared_gpus),
        "ignore": variables.some_of(ignore, CHECKS, "node_health_ignore"),
        "max_drained": variables.count_or_share(max_drained, "node_health_max_drained"),
        "metrics_file": read_metrics_file(metrics_file),
    }
    if not (settings["expected_gpus"] or node.gpus or node.facts["texts"][str(SETTINGS)]):
        return Watch(applies=False)
    launcher = f"#!/bin/sh\n{HEADER}\nexec {shlex.quote(node.facts['system']['python'])} -I {PROGRAM}\n"
    files = {
        str(SETTINGS): documents.dumps(settings),
        _COMMAND: launcher,
        **({_SLURM_HOOK: launcher} if "slurmd" in node.facts["programs"] else {}),
        _SERVICE_FILE: _SERVICE,
        _TIMER_FILE: _TIMER.format(header=HEADER, interval=seconds, spread=seconds // 10),
    }
    folders = dict.fromkeys(str(PurePosixPath(path).parent) for path in (PROGRAM, *files))
    return Watch(
        folders=[folder for folder in folders if not node.facts["changed_at"][folder]],
        files={path: text for path, text in files.items() if node.facts["texts"][path] != text},
    )


@observing(units={TIMER: [_TIMER_FILE, _SERVICE_FILE]})
def start(node: Node) -> Startup:
    return Startup(units=keep_running(node, TIMER))


def most_gpus_seen(node: Node) -> int:
    try:
        earlier = documents.loads(node.facts["texts"][str(SETTINGS)], str(SETTINGS), "expected_gpus")
    except NodeError:
        earlier = None
    return earlier["expected_gpus"] if earlier and isinstance(earlier["expected_gpus"], int) else 0


def _expected(node: Node, given: object, declared: int | None) -> int:
    """The most that its bus has shown. A wrong count in the inventory must not drain a new cluster."""
    if given not in (None, ""):
        return variables.whole_number(given, "node_health_expected_gpus")
    before = most_gpus_seen(node)
    return max(len(node.gpus), min(before, int(declared or before)))


def read_metrics_file(given: object) -> str:
    if given and not re.fullmatch(r"/.*\.prom", str(given)):
        raise Refusal(
            f"node_health_metrics_file is {str(given)!r}. Give a full path that ends in .prom, or nothing."
        )
    return str(given or "")
