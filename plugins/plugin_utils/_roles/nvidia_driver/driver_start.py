"""What it takes for the installed driver to run, now and after every boot."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._node.facts import Query
from ..._refusal import Refusal
from ..._state import kernels
from ..._state.items import Command, Event, File, KernelModule, Service, Wait
from ..._state.node import Node
from ..._state.state import State
from ..._state.templates import render
from ..._state.workload import why_busy, why_others_need_it
from . import module_options
from .driver_packages import BLACKLIST
from .options import Options

_BLACKLIST_ARGUMENT = "rd.driver.blacklist=nouveau"
_PERSISTENCED = "nvidia-persistenced"
_DROP_IN = f"/etc/systemd/system/{_PERSISTENCED}.service.d/gpufleet.conf"
_REBUILD_INITRAMFS = {"apt": "update-initramfs -u -k all", "dnf": "dracut --force --regenerate-all"}
QUERY: Query = {
    "boot": True,
    "workload": True,
    "smi": True,
    "units": {_PERSISTENCED: [_DROP_IN]},
    "changed_at": [BLACKLIST, module_options.FILE, module_options.CHANGED_SINCE_LOAD],
}


def startup(node: Node, options: Options) -> Iterator[State]:
    yield State(files=[File(_DROP_IN, render("nvidia_driver/persistenced.conf"))])

    cause = None if node.baking else reboot_cause(node)
    if not node.check_mode:
        _check_modules(node)
        if cause or not (node.baking or node.driver_works):
            _check_secure_boot(node)
    hindrance = why_no_reboot(node, options.may_reboot) if cause else None
    boot = State(commands=list(map(Command, _boot_commands(node, reboots=bool(cause and not hindrance)))))
    if hindrance:
        boot.held_back.append(f"A reboot is pending, since {cause}. It was not done because {hindrance}.")
    elif cause:
        boot.event = Event("reboot", "reboot")
        if options.serves_others and "reboot" not in node.done:
            boot.wait = Wait(_why_not_yet, options.patience or 10)
    yield boot

    if is_waiting(node, options):
        yield State(services=[Service(_PERSISTENCED, state=None, enabled=None)])  # for the baseline
        return
    if not (node.baking or node.driver_works):
        yield State(kernel_modules=[KernelModule("nvidia", may_fail=True)])
        if complaint := node.complaints.get("nvidia"):
            raise _explained(node, complaint)
    yield _persistence(node)
    if not (node.baking or node.check_mode):
        _verify(node)


def is_waiting(node: Node, options: Options) -> bool:
    """Whether the driver does not work until a reboot that this run may not make."""
    has_cause = not (node.baking or node.driver_works) and reboot_cause(node)
    return bool(has_cause and why_no_reboot(node, options.may_reboot))


def reboot_cause(node: Node) -> str | None:
    module = node.facts["driver"]
    loaded, installed = module["loaded_version"], module["installed_version"]
    if not loaded:
        return "nouveau is loaded" if module["nouveau_loaded"] else None
    if not node.driver_works:
        return f"driver {loaded} is loaded and {installed} is installed"
    if installed and module["loaded_flavor"] not in (None, module["installed_flavor"]):
        return (
            f"the {module['loaded_flavor']} modules are loaded and the {module['installed_flavor']} ones "
            "installed"
        )
    return (
        "the module's options have changed"
        if node.facts["changed_at"][module_options.CHANGED_SINCE_LOAD]
        else None
    )


def why_no_reboot(node: Node, may_reboot: bool) -> str | None:
    return why_busy(node) if may_reboot else "nvidia_driver_reboot is false. Reboot it"


def _why_not_yet(node: Node) -> str | None:
    hindrance = why_others_need_it(node)
    return hindrance and f"It was not rebooted, because {hindrance}."


def _persistence(node: Node) -> State:
    daemon = node.facts["units"][_PERSISTENCED]
    if daemon["stale"] and (hindrance := why_busy(node)):
        # As it stops it takes the memory of a Grace machine's GPUs offline.
        pending = f"A restart of {_PERSISTENCED} is pending. It was not done because {hindrance}."
        return State(services=[Service(_PERSISTENCED, state=None)], held_back=[pending])
    if daemon["exists"] or node.check_mode:
        return State(services=[Service(_PERSISTENCED)])
    return State(
        notices=[f"The driver came without {_PERSISTENCED}.service, so persistence mode is not kept on."]
    )


def _explained(node: Node, complaint: str) -> Refusal:
    said = " ".join(complaint.split())
    if "Key was rejected" in said or "Required key not available" in said:
        return _untrusted(node)
    if "No such device" in said:
        return Refusal(
            f"The driver found no GPU that it can use, though the bus shows {len(node.gpus)}: {said}. "
            "`dmesg | grep NVRM` gives the cause. "
            "A GPU that does not answer needs a power cycle or another machine."
        )
    return Refusal(f"The kernel module does not load: {said}. `dmesg` gives the cause.")


def _verify(node: Node) -> None:
    report = node.facts["smi"]
    if report["status"] == "timeout":
        raise Refusal(
            f"The driver hangs: {report['error']}. `dmesg | grep NVRM` gives the cause. "
            "Drain and reboot the node."
        )
    if report["status"] != "ok":
        raise Refusal(f"The driver does not work: {report['error']}. `dmesg | grep NVRM` gives the cause.")
    lost = {gpu["address"] for gpu in node.gpus} - {gpu["address"] for gpu in report["gpus"]}
    if lost:
        raise Refusal(
            f"The driver has {len(report['gpus'])} of the {len(node.gpus)} GPUs on the bus. "
            f"It lacks {', '.join(sorted(lost))}; `dmesg | grep NVRM` gives the cause."
        )


def _check_modules(node: Node) -> None:
    wanting = kernels.needing_module(node)
    version = wanting[0]["module_version"]
    for kernel in wanting:
        if kernel["module_version"] is None or kernel["module_version"] != version:
            cause = node.facts["boot"]["build_error"] or "`dkms status` shows what there is"
            raise Refusal(
                f"The driver's module was not built for kernel {kernel['release']}: {cause}. Do not reboot "
                "into that kernel. Change the kernel, or the driver with nvidia_driver_replace=true, "
                "and run again."
            )


def _check_secure_boot(node: Node) -> None:
    # Where DKMS has no key, the module came signed by the distribution.
    secure_boot = node.facts["boot"]["secure_boot"]
    if secure_boot and secure_boot["certificate"] and secure_boot["enrolled"] is False:
        raise _untrusted(node)


def _untrusted(node: Node) -> Refusal:
    secure_boot = node.facts["boot"]["secure_boot"]
    certificate = (secure_boot and secure_boot["certificate"]) or "CERTIFICATE"
    return Refusal(
        "Secure Boot does not trust the key that the driver's module is signed with. Run "
        f"`mokutil --import {certificate}` and confirm it at the console during the next boot, "
        "or turn Secure Boot off."
    )


def _boot_commands(node: Node, *, reboots: bool) -> list[str]:
    commands = []
    # A cloud image's initramfs from dracut does not hold /etc/modprobe.d.
    arguments = node.facts["boot"]["arguments"]
    if arguments is not None and not any(
        word.startswith("rd.driver.blacklist=") and "nouveau" in word for word in arguments.split()
    ):
        commands.append(f"grubby --update-kernel=ALL --args={_BLACKLIST_ARGUMENT}")
    # One that is older than these files would load the modules as before.
    changed_at = node.facts["changed_at"]
    changed = max(changed_at[BLACKLIST] or float("inf"), changed_at[module_options.FILE] or 0)
    dates = [kernel["initramfs_at"] for kernel in kernels.needing_module(node) if kernel["initramfs_at"]]
    # A copied disk's dates prove nothing, and a reboot that brought nouveau back would repeat in every run.
    must_be_sure = reboots and node.facts["driver"]["nouveau_loaded"]
    if any(must_be_sure or date < changed for date in dates):
        commands.append(_REBUILD_INITRAMFS[node.distribution.manager])
    return commands
