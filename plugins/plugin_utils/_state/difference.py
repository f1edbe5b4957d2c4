"""What a node lacks of a state."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._node.files import fingerprint_of
from .._resolver import parts
from .items import Absent, Command, File, FileItem, Folder, KernelModule, Program, Service, User
from .node import Node
from .packages import LOCK_PLUGIN
from .state import State


@dataclass(frozen=True)
class UnitChange:
    name: str
    state: str | None
    enabled: bool | None
    daemon_reload: bool


@dataclass(kw_only=True)
class PackageChange:
    prerequisites: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    uninstall_runfile: bool = False
    hold: str | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def installed(self) -> list[str]:
        return self.prerequisites + self.packages

    @property
    def removed(self) -> list[str]:
        staying = {package.partition("=")[0] for package in self.packages}
        runfile = ["the runfile's driver"] if self.uninstall_runfile else []
        return runfile + [name for name in self.replaced if name not in staying]


@dataclass(kw_only=True)
class Difference:
    exposed_containers: list[str] = field(default_factory=list)
    users: list[User] = field(default_factory=list)
    files: list[FileItem] = field(default_factory=list)
    packages: PackageChange = field(default_factory=PackageChange)
    runtimes: list[str] = field(default_factory=list)
    kernel_modules: list[KernelModule] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    units: list[UnitChange] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def difference(node: Node, state: State) -> Difference:
    facts = node.facts
    return Difference(
        exposed_containers=facts["exposed_containers"] if state.keeps_container_gpus else [],
        users=[user for user in state.users if user.name not in facts["logins"]["users"]],
        files=[item for item in state.files if not _has(node, item)],
        packages=_package_change(node, state),
        runtimes=[name for name in state.runtimes if name in facts["unedited_runtimes"]],
        kernel_modules=[
            each for each in state.kernel_modules if facts["kernel_modules"].get(each.name) != "loaded"
        ],
        commands=state.commands,
        units=[change for service in state.services if (change := _unit_change(node, service))],
    )


def _has(node: Node, item: FileItem) -> bool:
    """What was not observed counts as missing, as does a file that no baseline has yet.

    The node compares again before it writes.
    """
    facts = node.facts
    match item:
        case File(is_guarded=False):
            return (facts.get("package_files", {}) | facts["texts"]).get(item.path) == item.text
        case File() | Program():
            return facts["fingerprints"].get(item.path) == fingerprint_of(item.content, item.mode)
        case Folder():
            is_left_to_root = item.owner != "root" and facts["owners"].get(item.path) == 0
            return bool(facts["changed_at"].get(item.path)) and not is_left_to_root
        case Absent():
            return facts["changed_at"].get(item.path, True) is None
    return False


def _package_change(node: Node, state: State) -> PackageChange:
    installed = node.facts.get("packages", {})
    change = PackageChange(
        prerequisites=list(state.prerequisites),
        packages=[each for each in state.packages if each not in installed],
        replaced=state.replaced,
        uninstall_runfile=state.uninstalls_runfile,
    )
    if state.held and (
        change.packages or set(parts.of(state.held, installed)) - set(node.facts["held_packages"])
    ):
        change.hold = state.held
        if node.distribution.manager == "dnf" and LOCK_PLUGIN not in installed:
            change.prerequisites.append(LOCK_PLUGIN)
    return change


def _unit_change(node: Node, service: Service) -> UnitChange | None:
    unit = node.facts["units"][service.name]
    state = None if node.baking else service.state
    if state == "started" and unit["stale"]:
        state = "restarted"
    present = "started" if unit["active"] else "starting" if unit["starting"] else "stopped"
    is_right = (
        state in (None, present) and service.enabled in (None, unit["enabled"]) and not unit["needs_reload"]
    )
    # In check mode the package or the file that brings it is not there.
    if is_right or (node.check_mode and not unit["exists"]):
        return None
    return UnitChange(service.name, state, service.enabled, unit["needs_reload"])
