import os
import subprocess

from tests.unit.roles.slurm_nodes import PRIMARY, SET_UP, member

BY = "[slurm@2026-12-30T07:00:00]"
RETURNING = {
    "rebooted": f"DOWN Reason=Node unexpectedly rebooted {BY}",
    "resumed-before": f"DOWN Reason=none {BY}",
    "reserved": f"DOWN+RESERVED Reason=none : Not responding {BY}",
}
STAYING = {
    "silent": f"DOWN+NOT_RESPONDING Reason=Not responding {BY}",
    "drained": f"DOWN+DRAIN Reason=Node unexpectedly rebooted {BY}",
    "an-admins": f"DOWN Reason=smoke : Not responding {BY}",
    "in-service": f"IDLE Reason=none {BY}",
}


def test_only_a_node_that_slurm_itself_took_down_and_that_answers_is_resumed(tmp_path):
    shown = "\n".join(f"NodeName={name} CPUs=2 State={each}" for name, each in (RETURNING | STAYING).items())
    scontrol = tmp_path / "scontrol"
    scontrol.write_text(f'#!/bin/sh\n[ "$1" = update ] && echo "$2" || echo "{shown}"\n')
    scontrol.chmod(0o755)
    script = member(SET_UP, **PRIMARY).texts["/usr/local/lib/gpufleet/return-nodes"]
    resumed = subprocess.check_output(
        ["sh", "-c", script], env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True
    )
    assert resumed.split() == [f"NodeName={name}" for name in RETURNING]
