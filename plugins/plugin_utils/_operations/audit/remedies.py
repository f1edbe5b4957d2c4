"""What a person does about a finding."""

from __future__ import annotations

from ....module_utils._health.findings import Action, Finding
from ..._state.cluster_versions import COMPONENTS

_BY_ACTION: dict[Action, str] = {
    "none": "Nothing needs doing.",
    "converge": "Run site on it.",
    "restart_job": "Restart the job. The hardware is not at fault.",
    "reset_gpu": "Run heal, which drains the node and resets the GPU.",
    "reboot": "Run heal, which drains the node and reboots it.",
    "replace": "Run retire on it, and have the machine replaced.",
    "investigate": "Look at `nvidia-smi -q` and `dmesg | grep NVRM` on it. If it lasts, tell the provider.",
}
_MOVE = "Set the version in the lock file or its variable, and run upgrade."
# By check, with its action or its subject where those matter.
_BY_CHECK = {
    "gone": "Apply Terraform to bring it back, or remove it there.",
    "stopped": "Start it, or remove it in Terraform.",
    "machine_type": "Apply Terraform, or change the type there.",
    "undeclared": "Import it into Terraform, add its state to the inventory, or end it.",
    "unreachable": "Check the machine's console, its address and SSH.",
    "slurm": "Look at `journalctl -u slurmctld` on it.",
    "slurm converge": "Move the edit into the variables of the role slurm, and run site.",
    "backup": "Run site on the whole cluster. The controller must reach that member on port 6822.",
    "history": "Look at `journalctl -u gpufleet-history` on it. report lacks what is not recorded.",
    "lemon": "Run report with report_node set to it, and send the archive to the provider.",
    "stranded": "Mend what the reason names. The playbook that drained it, or resume, gives it back.",
    "stranded cloud": "Once its cloud has taken it, start it, or replace it and run site.",
    "stranded dropped": "Correct its tags and run site. If that is meant, delete its /etc/default/slurmd.",
    "stranded kubernetes": "Look at `kubectl describe node`. If it lasts, tell the provider.",
    "stranded converge": "Run site on it.",
    "stranded replace": "Remove it in Terraform, or run resume and site on it.",
    "not_in_state": "Add its state to the inventory, or run site with slurm_remove_undeclared=true.",
    "file": "Run heal, which restores it and keeps a copy of the edit.",
    "service": "Run heal, which starts and enables it.",
    "pin": "Run heal, which holds them again.",
    "fabric_manager stopped": "Run heal, which drains the node and starts it.",
    "fabric_manager version": "Run upgrade on it, which installs the one for its driver.",
    "license missing": "Look at `journalctl -u nvidia-gridd` on it, and at the license server.",
    "mounts converge": "Run heal, which mounts it or says why not. For a missing client, run site.",
    "mounts": "Check the server and the network. If both are well, drain the node and reboot it.",
    "drain_cap": "Drain it if its other findings are real. If not, mend their cause or ignore that check.",
    "network": "Do what the message says, then run verify. Where no job spans nodes, ignore this check.",
    "network converge": "Drain the nodes that share jobs, run site on them and resume them.",
    "maintenance": "Unless it is running, run that playbook again.",
    "variables": "Run site, or upgrade for a version. If site was given more variables, give audit those.",
    "lock": "Run upgrade on it, or bring the lock file up to date with `site --tags lock`.",
    **{f"odd_one_out {name}": _MOVE for name in COMPONENTS},
    "odd_one_out fabric_manager": "It follows the driver. Run upgrade on it.",
    "odd_one_out kernel": "Run upgrade with upgrade_os_packages=true on all of them.",
    "odd_one_out vbios": "Ask the provider for the same firmware on all of them.",
    "odd_one_out mig": "Set nvidia_driver_mig, drain the node and run site on it.",
    "odd_one_out topology": "Compare `nvidia-smi topo -m` with a peer's, and tell the provider.",
}


def remedy_for(found: Finding) -> str:
    check = found["check"]
    keys = (f"{check} {found['subject']}", f"{check} {found['action']}", check)
    return next((_BY_CHECK[key] for key in keys if key in _BY_CHECK), _BY_ACTION[found["action"]])
