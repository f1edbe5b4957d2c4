"""How an RDMA adapter reaches the GPUs' memory: by the kernel's DMA-BUF, or by nvidia-peermem."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils._gpu.catalog import architecture_of
from ....module_utils._node.facts import Query
from ....module_utils._node.rdma import Rdma
from ..._refusal import Refusal
from ..._resolver.versions import numbers
from ..._state.items import Absent, Command, File, KernelModule, Service
from ..._state.node import Node
from ..._state.state import State
from ..._state.templates import render
from ..._state.workload import why_busy

_MODULE = "nvidia_peermem"
# Not modules-load.d, which is read before OFED's openibd has put its own modules in place.
_UNIT = "gpufleet-peermem.service"
UNIT_FILE = f"/etc/systemd/system/{_UNIT}"
_FIRST_KERNEL_WITH_DMA_BUF = (5, 12)
QUERY: Query = {
    "kernel_modules": [_MODULE],
    "units": {_UNIT: []},
    "changed_at": [UNIT_FILE],
    "workload": True,
}


def choose(node: Node, request: str, kinds: Collection[str]) -> tuple[str, list[str]]:
    """dmabuf, peermem or none, and notices."""
    if request == "none" or not (kinds and node.gpus):
        return "none", []
    obstacles = {"dmabuf": _why_no_dma_buf(node), "peermem": _why_no_peermem(kinds, node.facts["rdma"])}
    possible = [name for name, obstacle in obstacles.items() if not obstacle]
    if request == "auto":
        if possible:
            return possible[0], []
        return "none", [f"There is no GPUDirect RDMA. {obstacles['dmabuf']}. {obstacles['peermem']}."]
    if request not in possible:
        nearest = possible[0] if possible else "none"
        raise Refusal(
            f"rdma_gpudirect is {request}. {obstacles[request]}. The nearest possible is {nearest}."
        )
    return request, []


def desired(node: Node, method: str) -> Iterator[State]:
    """The module is never unloaded: a job may have registered memory through it."""
    if method != "peermem":
        if node.facts["changed_at"][UNIT_FILE]:
            yield State(
                files=[Absent(f"/etc/systemd/system/multi-user.target.wants/{_UNIT}"), Absent(UNIT_FILE)]
            )
        return
    if node.driver_works:
        yield from _loaded(node)
    is_loaded = node.facts["kernel_modules"][_MODULE] == "loaded"
    yield State(
        files=[File(UNIT_FILE, render("rdma/peermem.service"))],
        services=[Service(_UNIT, "started" if is_loaded else None)],
    )


def _loaded(node: Node) -> Iterator[State]:
    """Built before the RDMA stack, the module is a stub. Built for an earlier one, its symbols differ."""
    attempt = State(kernel_modules=[KernelModule(_MODULE, may_fail=True)])
    yield attempt
    if not (said := _complaint(node, _MODULE)):
        return
    if "Invalid argument" not in said and "Unknown symbol" not in said:
        raise Refusal(f"{_MODULE} does not load: {said}. `dmesg` gives the cause.")
    cause = f"{_MODULE} does not load ({said}), since it was built before the RDMA stack in use"
    commands = _rebuild(node, cause)
    # All of the driver's files are replaced, and a job could need one while it is away.
    if hindrance := why_busy(node):
        yield State(held_back=[f"{cause}. It was not rebuilt because {hindrance}."])
        return
    for line in commands:
        yield State(commands=[Command(line, may_fail=True)])
        if said := _complaint(node, line):
            raise Refusal(
                f"`{line}` failed: {said}. Do not reboot until `dkms status` shows the driver installed."
            )
    yield attempt
    if said := _complaint(node, _MODULE):
        raise Refusal(
            f"{_MODULE} was rebuilt and still does not load: {said}. The RDMA modules that are loaded are "
            "not those on disk, or were built for another kernel. Reboot the node, and check `ofed_info -s`."
        )


def _complaint(node: Node, subject: str) -> str:
    return " ".join(node.complaints.pop(subject, "").split())[-500:]


def _rebuild(node: Node, cause: str) -> list[str]:
    seen = node.facts["rdma"]
    version, kernel = node.facts["driver"]["loaded_version"], node.facts["system"]["kernel"]
    names = (f"{name}/{version}" for name in ("nvidia", "nvidia-open", "nvidia-srv", "nvidia-current"))
    module = next((name for name in names if name in seen["dkms_modules"]), None)
    if not module:
        raise Refusal(
            f"{cause}. DKMS did not build this driver, and so cannot build it again. "
            "Install the driver anew, from DKMS packages, or set rdma_gpudirect to another method."
        )
    if not seen["has_headers"]:
        raise Refusal(f"{cause}. Install the headers of kernel {kernel}, and the next run rebuilds it.")
    return [f"dkms {verb} {module} -k {kernel} --force" for verb in ("build", "install")]


def _why_no_dma_buf(node: Node) -> str | None:
    driver, kernel = node.facts["driver"], node.facts["system"]["kernel"]
    # In check mode a new node has no driver yet, and would get the flavour that its GPUs prefer.
    preferred = architecture_of(node.gpus[0]["device_id"]).flavors[0]
    if (driver["installed_flavor"] or driver["loaded_flavor"] or preferred) != "open":
        return "DMA-BUF needs the driver's open modules"
    if numbers(kernel) < _FIRST_KERNEL_WITH_DMA_BUF:
        return f"DMA-BUF needs kernel 5.12 or later, and this is {kernel}"
    return None


def _why_no_peermem(kinds: Collection[str], seen: Rdma) -> str | None:
    if set(kinds) == {"efa"}:
        return "EFA does not use nvidia-peermem"
    if not seen["has_peer_memory"]:
        return (
            'nvidia-peermem would fail with "Invalid argument", since this RDMA stack has no interface '
            "for peer memory. DOCA-OFED has one"
        )
    return None
