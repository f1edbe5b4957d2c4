"""The packages of the fabric's daemon, which match the driver's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ....module_utils._gpu.catalog import BLACKWELL, HOPPER
from ..._refusal import Refusal
from ..._resolver import fabric, imex, parts
from ..._resolver.distributions import Mirror
from ..._resolver.installed import driver_in
from ..._resolver.versions import newest, upstream
from ..._state import kernels
from ..._state.items import Guard
from ..._state.node import Node
from ..._state.options import RoleOptions, option
from ..._state.packages import PATTERNS, pin, read_index, take
from ..._state.queries import merged
from ..._state.role import Role
from ..._state.state import State
from ..._state.variables import switch, whole_number
from ..._state.workload import why_busy
from . import infiniband, startup, units

_CONFIG = "/usr/share/nvidia/nvswitch/fabricmanager.cfg"


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    imex_peers: list[str] | None = option("fabric_manager_imex_peers", imex.read_peers)
    timeout: int = option("fabric_manager_timeout", whole_number)
    accepts_config: bool = option("fabric_manager_accept_config", switch)
    mirror: Mirror = option("nvidia_driver_repository", Mirror.read)
    may_replace: bool = option("nvidia_driver_replace", switch)


def desired(node: Node, options: Options) -> Iterator[State]:
    if kind := fabric.kind_of(node.facts["pci"]):
        # An image does not know its rack.
        peers = options.imex_peers if kind == "imex" and not node.baking else None
        state = State(held=parts.FABRIC)
        if kind == "imex":
            _configure_imex(state, node, peers)
        else:
            state.files += units.of_fabric_manager()
            state.guards.append(
                Guard(_CONFIG, packages="nvidia-fabric*manager*", accepts_edits=options.accepts_config)
            )
        _add_packages(state, node, kind, options)
        yield state
        yield from startup.desired(node, kind, peers, options.timeout)
    elif node.driver_works and any(gpu["architecture"] in (HOPPER.name, BLACKWELL.name) for gpu in node.gpus):
        # It has no switch, but its GPUs may depend on those of a host.
        yield State(wait=startup.until_joined(node, None, options.timeout))


ROLE = Role(
    "fabric_manager",
    "NVLink fabric",
    Options,
    desired,
    observes=merged(
        startup.QUERY,
        {
            "packages": PATTERNS + kernels.PATTERNS,
            "programs": [infiniband.PROGRAM],
            "texts": [imex.SETTINGS_FILE],
            "fingerprints": [_CONFIG],
            "addresses": True,
        },
    ),
)


def _configure_imex(state: State, node: Node, peers: list[str] | None) -> None:
    if peers:
        imex.check_is_among(peers, node.facts["addresses"])
        if (path := imex.peers_file_in(node.facts["texts"][imex.SETTINGS_FILE])) != imex.PEERS_FILE:
            raise Refusal(
                f"{imex.SETTINGS_FILE} takes IMEX's peers from {path}, so something else manages them. "
                f"Set IMEX_NODE_CONFIG_FILE there to {imex.PEERS_FILE}, or fabric_manager_imex_peers to []."
            )
    if peers or node.baking:
        state.files += units.of_imex()


def _add_packages(state: State, node: Node, kind: str, options: Options) -> None:
    daemon, version = fabric.daemon_for(kind), node.driver_version
    if not version:
        raise Refusal(f"No driver is installed, and {daemon.title} has to match it. Run nvidia_driver first.")
    state.replaced = _of_another_driver(node, daemon, version, options.may_replace or node.upgrading)
    needs_daemon = bool(state.replaced) or not daemon.is_in(node.facts["packages"])
    needs_nvlsm = kind == "nvlsm" and fabric.SUBNET_MANAGER not in node.facts["packages"]
    if needs_daemon or needs_nvlsm:
        index = read_index(
            node, options.mirror, node.packaged_driver.source if node.packaged_driver else None
        )
        place = "The distribution" if index.repository is None else index.repository.url
        if needs_daemon:
            if not (packages := daemon.packages(node.distribution.manager, index.listing, version)):
                raise Refusal(
                    f"{place} has no {daemon.title} for driver {version}. Use a mirror that has it, "
                    "or replace the driver: see nvidia_driver_version and nvidia_driver_source."
                )
            take(state, node, index, packages)
            if (driver := driver_in(node.facts["packages"]).driver) and driver.version == version:
                pin(state, node, driver, index, guards=False)  # dnf may hide its branch
        if needs_nvlsm:
            if not (subnet_manager := newest(index.listing.get(fabric.SUBNET_MANAGER, ()))):
                raise Refusal(
                    f"{place} has no {fabric.SUBNET_MANAGER}, which this board's switches need. "
                    "Install it from NVIDIA's repository, or take the driver from there."
                )
            take(state, node, index, {fabric.SUBNET_MANAGER: subnet_manager})
    if kind == "nvlsm":
        infiniband.add_to(state, node)


def _of_another_driver(node: Node, daemon: fabric.Daemon, driver: str, may_replace: bool) -> list[str]:
    """The packages that have to go for the daemon to match the driver."""
    tied = daemon.tied_to_driver(node.facts["packages"])
    served = {name: upstream(version) for name, version in tied.items() if upstream(version) != driver}
    if not served:
        return []
    if not may_replace:
        name, version = min(served.items())
        raise Refusal(
            f"{name} is for driver {version}, but the driver is {driver}, so {daemon.title} cannot start. "
            "Drain the node and run with nvidia_driver_replace=true."
        )
    if hindrance := why_busy(node):
        raise Refusal(f"The node's {daemon.title} is for another driver, and stays because {hindrance}.")
    return sorted(parts.of(daemon.family, node.facts["packages"]))
