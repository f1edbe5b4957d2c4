"""What Slurm is told of a node that its cloud takes away."""

from __future__ import annotations

from collections.abc import Mapping

from .._health import requeue
from .._node import maintenance
from .._node.text import in_utc
from .._slurm import drains
from . import signals
from .notice import Interruption

_OWNER = "cloud"


def drain(node: str, notice: Interruption) -> None:
    reason = drains.one_line(notice.what + (f" at {in_utc(notice.at)}" if notice.at else ""))
    drains.drain(drains.to_drain(drains.observe([node]), _OWNER, reason))


def give_up(node: str) -> None:
    """Slurm then does at once what it would after SlurmdTimeout: it requeues the jobs that allow it."""
    if jobs := drains.jobs_on([node]):
        drains.set_down(drains.observe([node]))
        print(f"The node is set down, with the jobs {', '.join(jobs[node])}.")


def lift(node: str) -> bool:
    """False where it has to wait for `upgrade` or `heal`, which rely on any drain that they find."""
    signals.SIGNALLED.unlink(missing_ok=True)
    states = drains.observe([node])
    if drains.to_resume(states, _OWNER):
        if maintenance.PATH.exists():
            return False
        drains.resume(states, _OWNER)
        print("The drain is lifted.")
    return True


def after_job(environment: Mapping[str, str]) -> None:
    """A job that fails on its signal has made way, and is not at fault."""
    if environment["SLURM_JOB_ID"] in signals.signalled():
        requeue.if_failed(environment)
