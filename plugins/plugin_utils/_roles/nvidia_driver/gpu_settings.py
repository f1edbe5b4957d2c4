"""The GPUs' power limit and MIG layout, and the unit that gives them those at every boot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....module_utils._gpu import settings, smi
from ....module_utils._gpu.enforce import MIG_CHANGED
from ....module_utils._gpu.settings import Settings
from ....module_utils._node.facts import Query
from ....module_utils._node.workload import MONITORING_AGENTS
from ..._refusal import Refusal
from ..._state.items import Absent, Event, File, Guard, Program, Service
from ..._state.node import Node
from ..._state.shared_paths import CDI_SPECS
from ..._state.state import State
from ..._state.templates import render
from ..._state.workload import why_busy
from .options import Options

_UNIT = "gpufleet-gpu-settings.service"
_UNIT_FILE = f"/etc/systemd/system/{_UNIT}"
_FOLDER = "/usr/local/lib/gpufleet-gpu-settings"
_PROGRAM = Program(f"{_FOLDER}/enforce.pyz", "_gpu.enforce")
_STORED = str(settings.PATH)
_FABRIC_MANAGER = "nvidia-fabricmanager.service"
_CDI_REFRESH = "nvidia-cdi-refresh.service"
QUERY: Query = {
    "smi": True,
    "workload": True,
    "units": {_UNIT: [], _FABRIC_MANAGER: [], _CDI_REFRESH: []},
    "texts": [_STORED],
    "changed_at": [_UNIT_FILE, *CDI_SPECS, str(MIG_CHANGED)],
}


def desired(node: Node, options: Options, *, awaits_driver: bool) -> Iterator[State]:
    wanted, has_unit = Settings(options.power_limit, options.mig), node.facts["changed_at"][_UNIT_FILE]
    if wanted == Settings() and not has_unit:
        return
    if node.upgrading:  # An upgrade would not tell Slurm of a new layout.
        yield State(guards=[Guard(path, is_kept=True) for path in (_UNIT_FILE, _STORED)])
        return

    # The GPUs come first, so that the boot unit never has settings that they have rejected.
    now, stored, at_boot = State(), _stored(node), wanted
    if awaits_driver:
        at_boot = _until_the_driver_runs(now, wanted, stored)
    elif not (node.baking or (node.check_mode and node.facts["smi"]["status"] != "ok")):
        at_boot = _change_the_gpus(now, node, wanted, stored, may_reboot=options.may_reboot)
    if stored.mig and wanted.mig is None and not node.baking:
        now.notices.append(
            "nvidia_driver_mig is no longer set, so the MIG devices last only until the next boot. "
            "Set it to [] to remove them in good order."
        )
    yield now

    if at_boot == Settings():
        if has_unit:
            yield State(services=[Service(_UNIT, "stopped", enabled=False)])
            # The unit goes last: it tells the next run that there is something to remove.
            yield State(files=[Absent(_STORED), Absent(_FOLDER), Absent(_UNIT_FILE)])
        return
    # The Python that runs Ansible's modules, since /usr/bin/python3 may be too old.
    python = node.facts["system"]["python"]
    unit = render(
        "nvidia_driver/gpu-settings.service", python=python, program=_PROGRAM.path, agents=MONITORING_AGENTS
    )
    yield State(
        files=[_PROGRAM, File(_UNIT_FILE, unit), File(_STORED, settings.dumps(at_boot))],
        services=[Service(_UNIT, state=None, is_guarded=False)],
    )
    if not (awaits_driver or node.baking or node.check_mode):
        yield _checked(node, at_boot, mig_is_held=bool(now.held_back), may_reboot=options.may_reboot)


def _checked(node: Node, stored: Settings, *, mig_is_held: bool, may_reboot: bool) -> State:
    """The GPUs have to have what the boot unit would give them. Starting it then changes nothing."""
    gpus, state = _gpus(node), State()
    differing = {} if mig_is_held else _off_the_layout(node, stored)
    needs_reset = differing and _await_a_reset(node, differing)
    if needs_reset and may_reboot and "mig_reboot" not in node.done:
        return State(event=Event("mig_reboot", "reboot"))
    if off_the_limit := settings.off_the_limit(stored.power_limit, gpus):
        raise Refusal(
            f"GPU {off_the_limit[0]['address']} has not kept the power limit of {stored.power_limit:g} W. "
            "It does so only in persistence mode: check nvidia-persistenced."
        )
    if _cdi_is_old(node):  # NVIDIA's own trigger for the service does not notice a MIG change.
        if node.facts["units"][_CDI_REFRESH]["enabled"]:
            state.services.append(Service(_CDI_REFRESH, "restarted", enabled=None, is_guarded=False))
        else:
            state.notices.append(
                "The CDI specification predates the MIG layout. Run `nvidia-ctk cdi generate`."
            )
    if needs_reset and not may_reboot:
        state.held_back.append(_reboot_is_pending(differing))
    elif differing:
        raise Refusal(
            f"The MIG layout of {_named(differing)} is not that of nvidia_driver_mig. "
            f"`journalctl -u {_UNIT}` gives the cause."
        )
    elif not mig_is_held:
        state.services.append(Service(_UNIT, is_guarded=False))
    return state


def _until_the_driver_runs(state: State, wanted: Settings, stored: Settings) -> Settings:
    """No GPU can be asked whether a new setting is possible, so only what was unset changes."""
    at_boot = Settings(
        None if wanted.power_limit is None else stored.power_limit,
        None if wanted.mig is None else stored.mig,
    )
    if at_boot != wanted:
        state.held_back.append(
            "The GPUs' power limit and MIG layout are pending, since the driver waits for a reboot. "
            "Run again after it."
        )
    return at_boot


def _change_the_gpus(
    state: State, node: Node, wanted: Settings, stored: Settings, *, may_reboot: bool
) -> Settings:
    """Returns the settings for the next boot. A layout that is held back is not among them."""
    off_the_limit = settings.off_the_limit(wanted.power_limit, _gpus(node))
    differing = _off_the_layout(node, wanted)
    hindrance = differing and (why_busy(node) or _why_mig_must_stay_on(node, differing))
    is_staged = differing and wanted.mig == stored.mig and _await_a_reset(node, differing)
    applied = node.done.get("gpu_settings")
    if differing and isinstance(applied, Mapping) and applied.get("held_mig_back"):
        hindrance = hindrance or "the node was in use a moment ago. Run again"
    if is_staged and (hindrance or not may_reboot):
        state.held_back.append(_reboot_is_pending(differing))
    elif hindrance:
        state.held_back.append(
            f"A MIG change of {_named(differing)} is pending. It was not done because {hindrance}."
        )

    changing = {} if state.held_back else differing
    changes = [f"GPU {index}: MIG {', '.join(names) or 'off'}" for index, names in changing.items()]
    if off_the_limit:
        changes.append(f"a power limit of {wanted.power_limit:g} W")
    if changes:
        state.event = Event("gpu_settings", "; ".join(changes))
        state.details["holds_mig_back"] = bool(state.held_back)
        state.details["settings"] = settings.dumps(
            Settings(wanted.power_limit, wanted.mig if changing else None)
        )
    return wanted._replace(mig=stored.mig) if state.held_back else wanted


def _off_the_layout(node: Node, wanted: Settings) -> dict[int, list[str]]:
    return {} if wanted.mig is None else settings.off_the_layout(wanted.mig, _gpus(node), node.facts["mig"])


def _why_mig_must_stay_on(node: Node, differing: dict[int, list[str]]) -> str | None:
    bus, gpus = node.facts["pci"], node.facts["smi"]["gpus"]
    turns_off = any(gpus[index]["mig_mode"] and not names for index, names in differing.items())
    has_fabric = bus["nvswitches"] or bus["switch_ports"]
    if turns_off and has_fabric and not node.facts["units"][_FABRIC_MANAGER]["active"]:
        return (
            "a GPU that leaves MIG gets its NVLinks back only from fabric manager. Run again once that runs"
        )
    return None


def _await_a_reset(node: Node, differing: dict[int, list[str]]) -> bool:
    gpus = node.facts["smi"]["gpus"]
    return all(
        gpus[index]["mig_mode"] != gpus[index]["mig_mode_pending"] == bool(names)
        for index, names in differing.items()
    )


def _reboot_is_pending(differing: dict[int, list[str]]) -> str:
    return (
        f"A reboot is pending, since {_named(differing)} could not be reset to change the MIG mode. The next "
        "boot brings the new layout: drain the node, reboot it, and run again before you resume it."
    )


def _cdi_is_old(node: Node) -> bool:
    times = node.facts["changed_at"]
    return 0 < max(times[path] or 0 for path in CDI_SPECS) < (times[str(MIG_CHANGED)] or 0)


def _stored(node: Node) -> Settings:
    text = node.facts["texts"][_STORED]
    return Settings() if text is None else settings.loads(text)


def _gpus(node: Node) -> list[smi.Gpu]:
    report = node.facts["smi"]
    if report["status"] != "ok":
        raise Refusal(f"The GPUs' settings cannot be read: {report['error']}.")
    return report["gpus"]


def _named(differing: dict[int, list[str]]) -> str:
    return f"GPU {', '.join(map(str, differing))}"
