"""Podman and the probe, and the unit that the role's tasks then start."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._gpu.catalog import architecture_of
from ....module_utils._serving.server import UNIT, UNIT_FILE
from ..._refusal import Refusal
from ..._resolver.versions import branch_of, numbers, upstream
from ..._state.items import Event, Guard, Service
from ..._state.node import Node
from ..._state.role import Role
from ..._state.shared_paths import CDI_SPECS
from ..._state.state import State
from . import unit
from .options import VLLM, Options

_VLLM_CUDA, _VLLM_BRANCH = 13, 580
_READS_CDI, _READS_CDI_0_7 = (4, 1), (5, 1)  # Podman's first versions


def desired(node: Node, options: Options) -> Iterator[State]:
    _check_gpus(node, options.image)
    _check_podman(node)
    has_podman = "podman" in node.facts["programs"]
    text = unit.text(options, len(node.gpus), node.facts["system"]["python"])
    yield State(
        files=[unit.PROBE],
        prerequisites=[] if has_podman else ["podman"],
        event=Event("serve"),
        # Podman may find no CDI specification that it can read.
        details={
            "image": options.image,
            "unit": text,
            "needs_toolkit": not (has_podman and _reads_a_spec(node)),
        },
    )
    yield State(guards=[Guard(str(UNIT_FILE), text)], services=[Service(UNIT, state=None, enabled=None)])


ROLE = Role(
    "model_server",
    "model server",
    Options,
    desired,
    observes={
        "packages": ["podman", "spal-release"],
        "programs": ["podman"],
        "texts": CDI_SPECS,
        "units": {UNIT: []},
    },
    is_in_site=lambda variables: variables.is_in("model_server"),
)


def _check_gpus(node: Node, image: str) -> None:
    if not node.gpus:
        raise Refusal("Its bus shows no GPU to serve with. Take it out of the group model_server.")
    if not (node.driver_works or node.check_mode):
        raise Refusal(
            "Its NVIDIA driver is not running. Run the role nvidia_driver, or reboot it if that has."
        )
    if image != VLLM:
        return
    for architecture in (architecture_of(gpu["device_id"]) for gpu in node.gpus):
        if (architecture.last_cuda_major or _VLLM_CUDA) < _VLLM_CUDA:
            raise Refusal(f"{VLLM} has no code for {architecture.name} GPUs. Set model_server_image.")
    driver = node.facts["driver"]["loaded_version"]
    if driver and branch_of(driver) < _VLLM_BRANCH:
        raise Refusal(
            f"{VLLM} is built with CUDA {_VLLM_CUDA}, which needs driver {_VLLM_BRANCH}, and the node has "
            f"{driver}. Run the playbook upgrade, or set model_server_image."
        )


def _check_podman(node: Node) -> None:
    is_missing, system = "podman" not in node.facts["programs"], str(node.distribution)
    if _is_older(node, _READS_CDI) or (is_missing and system == "Ubuntu 22.04"):
        raise Refusal(f"The Podman of {system} cannot give a container GPUs by CDI. Install 4.1 or newer.")
    if is_missing and node.distribution.family == "amzn" and "spal-release" not in node.facts["packages"]:
        raise Refusal(f"{system} has Podman only in its SPAL repository. Install spal-release first.")


def _is_older(node: Node, first: tuple[int, int]) -> bool:
    version = node.facts["packages"].get("podman")
    return version is not None and numbers(upstream(version)) < first


def _reads_a_spec(node: Node) -> bool:
    texts = filter(None, map(node.facts["texts"].get, CDI_SPECS))
    versions = [numbers(each) for text in texts for each in re.findall(r"cdiVersion\W+([\d.]+)", text)]
    return any(version < (0, 7) or not _is_older(node, _READS_CDI_0_7) for version in versions)
