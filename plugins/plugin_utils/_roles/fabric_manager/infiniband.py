"""What nvlsm needs of the distribution: it manages a board's switches as an InfiniBand subnet."""

from __future__ import annotations

from ....module_utils._node.files import HEADER
from ..._resolver.versions import numbers
from ..._state.extra_modules import add_modules
from ..._state.node import Node
from ..._state.state import State

MODULES = ["mlx5_ib", "ib_umad"]
MODULES_FILE = "/etc/modules-load.d/gpufleet-nvlsm.conf"
PROGRAM = "ibstat"  # Fabric manager's unit runs it.

_TOOLS = {"apt": ["infiniband-diags", "libibumad3"], "dnf": ["infiniband-diags", "libibumad"]}
_FIRST_KERNEL = (5, 17)


def add_to(state: State, node: Node) -> None:
    # OFED has its own tools and modules, which stay.
    if PROGRAM not in node.facts["programs"]:
        state.packages += _TOOLS[node.distribution.manager]
    if missing := [name for name in MODULES if node.facts["kernel_modules"][name] == "missing"]:
        add_modules(state, node, missing)
    state.write({MODULES_FILE: "\n".join([HEADER, *MODULES, ""])})

    kernel = node.facts["system"]["kernel"]
    # Enterprise Linux 9 has the changes in its 5.14.
    has_backports = node.distribution.family == "rhel" and node.distribution.release != "8"
    if state.packages and numbers(kernel) < _FIRST_KERNEL and not has_backports:
        state.notices.append(f"NVIDIA asks for kernel 5.17 or later on this board, and it runs {kernel}.")
