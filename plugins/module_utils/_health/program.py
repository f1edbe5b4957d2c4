"""The program gpufleet-health, which systemd and Slurm run on the node."""

from __future__ import annotations

import os
import sys

from .._node.commands import NodeError
from . import job_check, requeue, vitals, watch, xid_watch

REFUSED = 75  # the prolog's status for a node that cannot run the job; any other is a fault of the check


def main() -> None:
    commands = {"": _check, "prolog": _prolog, "epilog": _epilog, "follow": xid_watch.follow}
    command = commands.get(" ".join(sys.argv[1:]))
    if command is None:
        sys.exit("Run gpufleet-health without arguments.")
    if os.geteuid():
        sys.exit("Run gpufleet-health as root.")
    try:
        command()
    except (NodeError, OSError) as error:
        sys.exit(str(error))


def _check() -> None:
    settings = watch.load_settings()
    if watch.check(settings, vitals.take(settings["ignore"]))["errors"]:
        sys.exit(1)


def _prolog() -> None:
    settings = watch.load_settings()
    if faults := job_check.blocking(job_check.current_status(settings), settings):
        print(f"Job {os.environ.get('SLURM_JOB_ID')} does not start here: {faults[0]['message']}")
        sys.exit(REFUSED)


def _epilog() -> None:
    settings = watch.load_settings()
    status = job_check.current_status(settings)
    if causes := requeue.causes(job_check.blocking(status, settings), status["minors"], os.environ):
        requeue.after_fault(os.environ, settings["name"], causes[0], settings.get("max_requeues", 0))
