"""The variables of the role nvidia_driver, checked as far as that needs no GPU."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ....module_utils._gpu.settings import Layout
from ..._refusal import Refusal
from ..._resolver.distributions import Mirror
from ..._resolver.driver import Request
from ..._resolver.versions import requested
from ..._state.cluster_versions import COMPONENTS
from ..._state.options import RoleOptions, option
from ..._state.variables import listed, optional, switch, whole_number

_PROFILE = re.compile(r"\d+g\.\d+gb([+-][a-z][a-z.]*)*", re.ASCII)
_EXAMPLES = "Write it like [3g.40gb, 3g.40gb] or {0: [7g.80gb]}; [] turns MIG off."


def _module_options(options: object, variable: str) -> dict[str, str | None]:
    if not isinstance(options, Mapping):
        raise Refusal(f"{variable} is a mapping, such as {{NVreg_EnableGpuFirmware: 0}}.")
    read: dict[str, str | None] = {}
    for name, value in options.items():
        text = str(int(value) if isinstance(value, bool) else value)
        if not (
            re.fullmatch(r"NVreg_\w+", str(name), re.ASCII) and re.fullmatch(r"[\w.:,;=/+-]+", text, re.ASCII)
        ):
            raise Refusal(
                f"{variable} has {name!r}: {text!r}. A name starts with NVreg_, "
                "and a value has no spaces or quotes. `modinfo nvidia` lists the names."
            )
        read[name] = None if value is None else text
    return read


def _watts(value: object, variable: str) -> float:
    # The driver reports a limit to two decimals.
    if not re.fullmatch(r"[1-9]\d{0,3}(\.\d\d?)?", str(value).strip(), re.ASCII):
        raise Refusal(f"{variable} is {str(value)!r}. Write watts, like 500, or leave it unset.")
    return float(str(value))


def _layout(value: object, variable: str) -> Layout:
    if not isinstance(value, Mapping):
        return _profiles(value, variable)
    layout = {}
    for key, profiles in value.items():
        if not re.fullmatch(r"0|[1-9]\d?", str(key), re.ASCII):
            raise Refusal(f"{variable} has the key {str(key)!r}, which is no GPU's index. {_EXAMPLES}")
        layout[str(key)] = _profiles(profiles, variable)
    return layout


def _profiles(value: object, variable: str) -> list[str]:
    if not isinstance(value, list | tuple):
        raise Refusal(f"{variable} has {str(value)!r} in place of a list of profiles. {_EXAMPLES}")
    for name in map(str, value):
        if not _PROFILE.fullmatch(name):
            raise Refusal(f"{variable} has {name!r}, which is no profile's name. {_EXAMPLES}")
    return sorted(map(str, value))


def _serves_others(groups: object, variable: str) -> bool:
    return not {"slurm_controller", "slurm_login"}.isdisjoint(listed(groups))


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    branch: str | None = option("nvidia_driver_branch", requested(r"\d{3}", "580"))
    version: str | None = option(
        "nvidia_driver_version", requested(COMPONENTS["driver"].pattern, '"580.95.05"')
    )
    flavor: str | None = option("nvidia_driver_flavor", requested("open|proprietary", "open or proprietary"))
    source: str | None = option(
        "nvidia_driver_source", requested("nvidia|distribution", "nvidia or distribution")
    )
    may_replace: bool = option("nvidia_driver_replace", switch)
    may_reboot: bool = option("nvidia_driver_reboot", switch)
    module_options: dict[str, str | None] = option("nvidia_driver_module_options", _module_options)
    power_limit: float | None = option("nvidia_driver_power_limit", optional(_watts))
    mig: Layout | None = option("nvidia_driver_mig", optional(_layout))
    mirror: Mirror = option("nvidia_driver_repository", Mirror.read)
    declared_gpus: int | None = option("fleet_gpu_count", optional(whole_number))
    serves_others: bool = option("group_names", _serves_others)
    # How long `upgrade` lets a reboot wait for the jobs that it would end on other machines.
    patience: int | None = option("_nvidia_driver_patience", optional(whole_number))

    @property
    def request(self) -> Request:
        return Request(int(self.branch) if self.branch else None, self.version, self.flavor, self.source)
