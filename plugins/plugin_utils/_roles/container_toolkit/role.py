"""The toolkit's packages, the service that writes the CDI specification, and the runtimes' settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ....module_utils._containers import containerd, docker
from ..._refusal import Refusal
from ..._resolver import container_toolkit as resolver
from ..._resolver import parts
from ..._resolver.distributions import Mirror
from ..._resolver.versions import available, numbers, requested, upstream
from ..._state.cluster_versions import COMPONENTS, Choice, choose
from ..._state.items import File, Service
from ..._state.node import Node
from ..._state.options import RoleOptions, option
from ..._state.packages import PATTERNS, read_index, take
from ..._state.role import Role
from ..._state.shared_paths import CDI_SPECS
from ..._state.state import State
from ..._state.templates import render
from ..._state.variables import listed, some_of
from ..._state.workload import why_no_restart

_PROGRAMS = {"containerd": "containerd", "docker": "dockerd", "podman": "podman"}
_CONFIGS = {"containerd": [str(containerd.CONFIG)], "docker": [str(docker.CONFIG)]}

# The first version of each runtime's package that reads CDI specification 0.7.
_READS_CDI_0_7 = {
    "containerd": (1, 7, 16),
    "containerd.io": (1, 7, 16),
    "docker-ce": (26, 1),
    "docker.io": (26, 1),
    "podman": (5, 1),
}

_REFRESH = "nvidia-cdi-refresh.service"
_TRIGGER = "nvidia-cdi-refresh.path"
_DROP_IN = f"/etc/systemd/system/{_REFRESH}.d/gpufleet.conf"
_SPEC_INPUTS = (_DROP_IN, "/usr/bin/nvidia-ctk")


def _runtime_names(given: object, variable: str) -> list[str] | None:
    if given is None:  # An empty text is the command line's empty list.
        return None
    return some_of(
        given.replace(",", " ").split() if isinstance(given, str) else given, list(_PROGRAMS), variable
    )


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    version: str | None = option(
        "container_toolkit_version", requested(COMPONENTS["container_toolkit"].pattern, '"1.20.2"')
    )
    runtimes: list[str] | None = option("container_toolkit_runtimes", _runtime_names)
    mirror: Mirror = option("nvidia_driver_repository", Mirror.read)
    # kubernetes_agent installs it, and then runs this role again.
    awaits_containerd: bool = option("group_names", lambda groups, _: "kubernetes_node" in listed(groups))


def desired(node: Node, options: Options) -> Iterator[State]:
    if not node.gpus:
        return
    # Podman needs only the CDI specification.
    runtimes = [name for name in _runtimes(node, options) if name in _CONFIGS]
    yield _packages(node, options)

    installed = node.facts["packages"]
    has_older_runtime = any(
        numbers(upstream(installed[name])) < first
        for name, first in _READS_CDI_0_7.items()
        if name in installed
    )
    drop_in = render("container_toolkit/cdi-refresh.conf", has_older_runtime=has_older_runtime)
    yield State(files=[File(_DROP_IN, drop_in)], runtimes=runtimes)
    yield _services(node, runtimes)

    has_service = node.facts["units"][_REFRESH]["exists"]
    if node.driver_works and has_service and not (_spec_written_at(node) or node.check_mode or node.baking):
        raise Refusal(f"No CDI specification was written. `journalctl -u {_REFRESH}` gives the cause.")


ROLE = Role(
    "container_toolkit",
    "container toolkit",
    Options,
    desired,
    observes={
        "packages": [*PATTERNS, *_READS_CDI_0_7],
        "programs": list(_PROGRAMS.values()),
        "units": {_REFRESH: [], _TRIGGER: [], **_CONFIGS},
        "changed_at": CDI_SPECS + _SPEC_INPUTS,
        "unedited_runtimes": True,
        "exposed_containers": True,
        "workload": True,
    },
)


def installed_release(packages: Mapping[str, str]) -> str | None:
    return next((upstream(packages[name]) for name in resolver.PACKAGES if name in packages), None)


def _packages(node: Node, options: Options) -> State:
    state, request = State(keeps_container_gpus=True, held=parts.CONTAINER_TOOLKIT), options.version
    installed = node.facts["packages"]
    release = installed_release(installed)
    have = parts.of("|".join(resolver.PACKAGES), installed)
    if node.upgrading and request and any(upstream(version) != request for version in have.values()):
        state.replaced, release, have = list(have), None, {}
    elif release and request not in (None, release):
        state.held_back.append(
            f"It needs an upgrade: container toolkit {release} stays in spite of "
            f"container_toolkit_version {request}. Run the playbook upgrade."
        )
    if missing := [name for name in resolver.PACKAGES if name not in have]:
        index = read_index(node, options.mirror)
        choice = choose(
            "container_toolkit",
            node.cluster_versions.get("container_toolkit", ()),
            release or request,
            resolver.possible(index.listing),
            lambda version: resolver.resolve(index.listing, version),
        )
        take(
            state,
            node,
            index,
            {name: str(available(index.listing, name, choice.version)) for name in missing},
        )
    state.choices["container_toolkit"] = choice = Choice(release) if release else choice
    state.notices += resolver.cautions(choice.version)
    return state


def _runtimes(node: Node, options: Options) -> list[str]:
    present = [name for name, program in _PROGRAMS.items() if program in node.facts["programs"]]
    if options.runtimes is None:
        return present
    expected = [*present, *(["containerd"] if options.awaits_containerd else [])]
    if absent := [name for name in options.runtimes if name not in expected]:
        raise Refusal(
            f"container_toolkit_runtimes names {', '.join(absent)}, which this node does not have. "
            "Install it first: this role only configures runtimes."
        )
    return [name for name in present if name in options.runtimes]


def _services(node: Node, runtimes: list[str]) -> State:
    state, units = State(), node.facts["units"]
    if units[_REFRESH]["exists"]:
        # It runs once and exits, so it is judged by the specification that it left.
        is_old = any((node.facts["changed_at"][path] or 0) > _spec_written_at(node) for path in _SPEC_INPUTS)
        if node.baking or (node.driver_works and (is_old or not units[_REFRESH]["enabled"])):
            state.services.append(Service(_REFRESH, "restarted", is_guarded=False))
        if units[_TRIGGER]["exists"]:
            state.services.append(Service(_TRIGGER))
    elif not node.check_mode:
        state.notices.append("No CDI specification is kept, since the container toolkit is older than 1.18.")

    stale = [name for name in runtimes if units[name]["stale"]]
    if stale and (hindrance := why_no_restart(node)):
        state.held_back.append(
            f"A restart of {' and '.join(stale)} is pending. It was not done because {hindrance}."
        )
    else:
        state.services += [Service(name, "restarted", enabled=None, is_guarded=False) for name in stale]
    return state


def _spec_written_at(node: Node) -> float:
    return max(node.facts["changed_at"][path] or 0 for path in CDI_SPECS)
