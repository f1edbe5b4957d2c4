"""The adapters' packages, modules and settings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ....module_utils._node.files import HEADER
from ....module_utils._node.rdma import Adapter
from ..._refusal import Refusal
from ..._state import kernels
from ..._state.extra_modules import add_modules
from ..._state.items import File, KernelModule
from ..._state.node import Node
from ..._state.options import RoleOptions, option
from ..._state.queries import merged
from ..._state.role import Role
from ..._state.state import State
from ..._state.variables import choice
from . import gpudirect, nccl_conf

_MODULES_FILE = "/etc/modules-load.d/gpufleet-rdma.conf"
_LIMITS_FILE = "/etc/security/limits.d/gpufleet-rdma.conf"

_PACKAGES = {
    "apt": ["rdma-core", "ibverbs-providers", "ibverbs-utils"],
    "dnf": ["rdma-core", "libibverbs", "libibverbs-utils"],
}
_VERBS = "ib_uverbs"
_MODULE_OF = {"infiniband": "mlx5_ib", "roce": "mlx5_ib", "efa": "efa"}
# Each comes with an installer that brings its own builds of the packages.
_OFED, _AWS_STACK = "ofed_info", "/opt/amazon/efa"


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    gpudirect: str = option("rdma_gpudirect", choice("auto", "dmabuf", "peermem", "none"))
    nccl: dict[str, str] = option("rdma_nccl", nccl_conf.read_settings)


def desired(node: Node, options: Options) -> Iterator[State]:
    _nccl_files(node, options)  # to refuse a wrong choice of adapters before anything changes
    kinds = {adapter["kind"] for adapter in _told_apart(node)[0]}
    method, notices = gpudirect.choose(node, options.gpudirect, kinds)
    state = _stack(node, kinds) if kinds else State()
    state.notices += notices
    yield state
    yield State(files=[*_nccl_files(node, options)])  # Only with their modules do the adapters have names.
    yield from gpudirect.desired(node, method)


ROLE = Role(
    "rdma",
    "RDMA",
    Options,
    desired,
    observes=merged(
        gpudirect.QUERY,
        {
            "rdma": True,
            "packages": [*_PACKAGES["apt"], *_PACKAGES["dnf"], *kernels.PATTERNS],
            "programs": [_OFED],
            "kernel_modules": sorted({_VERBS, *_MODULE_OF.values()}),
            "texts": [nccl_conf.PATH],
            "changed_at": [_AWS_STACK],
        },
    ),
    is_in_site=lambda variables: variables.is_set("rdma_enabled"),
)


def _stack(node: Node, kinds: set[str]) -> State:
    modules = [*sorted({_MODULE_OF[kind] for kind in kinds if kind in _MODULE_OF}), _VERBS]
    state = State(
        files=[
            File(_MODULES_FILE, "\n".join([HEADER, *modules, ""])),
            File(
                _LIMITS_FILE, f"{HEADER}\n* - memlock unlimited\n"
            ),  # RDMA pins the memory that it sends from.
        ],
        kernel_modules=list(map(KernelModule, modules)),
    )
    has_aws_stack = bool(node.facts["changed_at"][_AWS_STACK])
    if not (has_aws_stack or _OFED in node.facts["programs"]):
        state.packages += _PACKAGES[node.distribution.manager]
    if "efa" in kinds and node.gpus and not has_aws_stack:
        state.notices.append(
            "NCCL uses EFA only through libfabric and aws-ofi-nccl, which this role does not install. "
            "Take them from AWS's EFA installer, or have them in the job's container."
        )
    if missing := [name for name in modules if node.facts["kernel_modules"][name] == "missing"]:
        try:
            add_modules(state, node, missing)
        except Refusal:
            raise Refusal(
                f"This node's RDMA adapters need {' and '.join(missing)}, which kernel "
                f"{node.facts['system']['kernel']} lacks. No repository has a package for it. "
                "Boot a kernel that has it, or install the adapter's vendor's driver."
            ) from None
    return state


def _nccl_files(node: Node, options: Options) -> list[File]:
    text = nccl_conf.text(node.facts["texts"][nccl_conf.PATH], options.nccl, _told_apart(node)[1])
    # A file with no block of the role's is not the role's to guard.
    return (
        [] if text is None else [File(nccl_conf.PATH, text, is_guarded=nccl_conf.text(text, {}, []) != text)]
    )


def _told_apart(node: Node) -> tuple[list[Adapter], list[Adapter]]:
    """The cluster's adapters, and the ports that manage a board's NVSwitches."""
    managing = {port["address"] for port in node.facts["pci"]["switch_ports"]}
    return (
        [each for each in node.facts["rdma"]["adapters"] if each["address"] not in managing],
        [each for each in node.facts["rdma"]["adapters"] if each["address"] in managing],
    )
