"""Following the kernel's log, so that a fatal Xid drains its node at once."""

from __future__ import annotations

import math
import subprocess

from .._node.commands import NodeError
from . import checkup, kernel_log, vitals, watch
from .findings import Health
from .observation import Observation

_LOG_TIMEOUT = 3


def follow() -> None:
    """dmesg starts with the whole buffer, so nothing is missed while this was not running."""
    handled_until = -math.inf
    # An error ends this program. systemd then ends dmesg, and starts both again.
    dmesg = subprocess.Popen(
        ["dmesg", "--follow"], stdout=subprocess.PIPE, encoding="utf-8", errors="replace"
    )
    for line in dmesg.stdout or ():
        # A sick GPU repeats itself thousands of times.
        events = tuple(each for each in kernel_log.from_dmesg(line) if each.time > handled_until)
        if events and _judge(kernel_log.Log(events))["verdict"] == "unhealthy":
            log = kernel_log.observe(_LOG_TIMEOUT)
            handled_until = max((each.time for each in log.events if math.isfinite(each.time)), default=0)
            _react(_judge(log))
    raise NodeError(f"dmesg --follow ended with status {dmesg.wait()}.")


def _judge(log: kernel_log.Log) -> Health:
    ignored = set(checkup.CHECKS) - {"xid", "sxid"} | set(watch.load_settings()["ignore"])
    return checkup.judge(Observation(log=log, resets=kernel_log.noted_resets()), ignored)


def _react(health: Health) -> None:
    """The drain does not wait for nvidia-smi, which is often slow or hung after such an error."""
    if health["verdict"] == "unhealthy":
        settings = watch.load_settings()
        watch.settle(settings, health)
        watch.check(settings, vitals.take(settings["ignore"]))
