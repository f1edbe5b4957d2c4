"""The one look that `site` takes at a node: its plan, and the roles that have nothing to do on it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import (
    container_toolkit,
    cuda,
    driver_start,
    fabric_manager,
    fabric_start,
    gpu_settings,
    node_health,
    node_program,
    nvidia_driver,
    slurm,
    stack,
)
from .node import Node, observing, together
from .settled import Inspection, Unsettled, scopes_of

Wishes = Mapping[str, Any]

_SETTINGS = "nvidia_driver (settings)"


@dataclass(kw_only=True)
class Survey(stack.Survey):
    settled: list[str] = field(default_factory=list)


def _nvidia_driver(look: Inspection, wishes: Wishes, *, may_reboot: bool, **_: object) -> None:
    plan = look.plan(nvidia_driver.install, "version", "flavor", "source", **wishes)
    if not plan.applies:
        return
    # The later roles then find on the node what they would have taken from this plan.
    look.require(look.node.facts["driver"]["installed_version"] == plan.version)
    look.copy("nvidia_driver/files/gpufleet-nouveau.conf", driver_start.BLACKLIST)
    look.copy("nvidia_driver/files/gpufleet.conf", driver_start.PERSISTENCED_DROP_IN)
    start = look.plan(driver_start.start, "ready", "has_settings", may_reboot=may_reboot)
    look.require(start.ready)
    look.plan(driver_start.verify)
    settings = {name: wishes[name] for name in ("power_limit", "mig")}
    if start.has_settings or any(value not in (None, "") for value in settings.values()):
        look.plan(
            gpu_settings.converge, "mig_is_held", driver_is_ready=True, may_reboot=may_reboot, **settings
        )
        look.baseline(_SETTINGS)
    look.baseline("nvidia_driver")


def _cuda(look: Inspection, wishes: Wishes, **_: object) -> None:
    plan = look.plan(cuda.install, "home", **wishes)
    if plan.applies:
        look.template("cuda/templates/gpufleet-cuda.sh.j2", cuda.PROFILE, _cuda_plan=plan)
        look.baseline("cuda")


def _container_toolkit(look: Inspection, wishes: Wishes, **_: object) -> None:
    plan = look.plan(container_toolkit.install, "runtimes_to_edit", "older_cdi", **wishes)
    if plan.applies:
        source = "container_toolkit/templates/gpufleet.conf.j2"
        look.template(source, container_toolkit.DROP_IN, _container_toolkit_plan=plan)
        look.require(set(plan.runtimes_to_edit).isdisjoint(look.node.facts["unedited_runtimes"]))
        look.plan(container_toolkit.start, runtimes=plan.runtimes_to_edit)
        look.baseline("container_toolkit")


def _fabric_manager(look: Inspection, wishes: Wishes, *, accepts_edits: bool, **_: object) -> None:
    plan = look.plan(fabric_manager.install, "may_be_guest", "imex_peers", **wishes)
    if plan.applies:
        look.plan(fabric_start.start, "daemon", imex_peers=plan.imex_peers)
        look.require(not accepts_edits)
        look.baseline("fabric_manager")
    if plan.may_be_guest:
        look.plan(fabric_start.verify, daemon=None)


def _slurm(look: Inspection, wishes: Wishes, **_: object) -> None:
    """Only its packages, which node_health goes by. The role runs in any case: see `settled_slurm`."""
    Inspection(look.node).plan(slurm.install, *slurm.DESCRIPTIONS, **wishes)


def _node_health(look: Inspection, wishes: Wishes, **_: object) -> None:
    if look.plan(node_health.install, "module", "program", **wishes).applies:
        look.file(node_health.PROGRAM, node_program.archive(node_health.MODULE))
        look.plan(node_health.start)
        look.baseline("node_health")


# In the order of `site`. A role that runs may change what the later ones find.
_INSPECTIONS: dict[str, Callable[..., None]] = {
    "nvidia_driver": _nvidia_driver,
    "cuda": _cuda,
    "container_toolkit": _container_toolkit,
    "fabric_manager": _fabric_manager,
    "slurm": _slurm,
    "node_health": _node_health,
}


@observing(
    **together(
        stack.preview,
        driver_start.verify,
        gpu_settings.converge,
        container_toolkit.start,
        fabric_start.start,
        node_health.install,
        node_health.start,
        fingerprints=[
            driver_start.BLACKLIST,
            driver_start.PERSISTENCED_DROP_IN,
            cuda.PROFILE,
            container_toolkit.DROP_IN,
            node_health.PROGRAM,
        ],
        unedited_runtimes=True,
        current_baselines=scopes_of(_SETTINGS, *(role for role in _INSPECTIONS if role != "slurm")),
    )
    | {"smi": "once loaded"}
)
def survey(
    node: Node,
    *,
    roles: Mapping[str, Wishes],
    tags: Sequence[str],
    skipped_tags: Sequence[str],
    may_reboot: bool,
    accepts_edits: bool,
    tentative: bool,
) -> Survey:
    """`stack.preview`, with the warnings that the settled roles would have given."""
    preview = stack.preview.decide(
        node, roles=roles, tags=tags, skipped_tags=skipped_tags, may_reboot=may_reboot, tentative=tentative
    )
    found = Survey(**vars(preview))
    tagged = set(roles if "all" in tags else tags) - set(skipped_tags)
    for role, inspect in _INSPECTIONS.items():
        if role in tagged and roles[role]["runs"]:
            look = Inspection(node)
            try:
                inspect(look, roles[role]["wishes"], may_reboot=may_reboot, accepts_edits=accepts_edits)
            except Unsettled:
                break
            found.settled.append(role)
            found.notices += look.notices
    return found
