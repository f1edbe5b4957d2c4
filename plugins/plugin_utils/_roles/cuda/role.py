"""A CUDA toolkit that suits the driver and the GPUs, with NCCL and cuDNN where they are asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._refusal import Refusal
from ..._resolver import branches, parts
from ..._resolver import cuda as resolver
from ..._resolver.distributions import Mirror
from ..._resolver.libraries import LIBRARIES
from ..._resolver.versions import branch_of, nearest, newest, numbers, requested
from ..._state.cluster_versions import COMPONENTS, LOCK_FILE, Choice, choose
from ..._state.items import File, Link
from ..._state.node import Node
from ..._state.options import RoleOptions, option
from ..._state.packages import PATTERNS, read_index, take
from ..._state.role import Role
from ..._state.shared_paths import CUDA_LINK
from ..._state.state import State
from ..._state.templates import render
from ..._state.variables import listed

PROFILE = "/etc/profile.d/gpufleet-cuda.sh"

_toolkit = requested(COMPONENTS["cuda"].pattern, '"13.0"')


def _toolkits(given: object, variable: str) -> list[str]:
    return [toolkit for each in listed(given) if (toolkit := _toolkit(each, variable))]


def _library(given: object, variable: str) -> str | bool:
    """True: in any release. On the command line a boolean arrives as text."""
    name = variable.removeprefix("cuda_")
    switch = {"true": True, "yes": True, "false": False, "no": False}.get(str(given).lower())
    if switch is not None:
        return switch
    return requested(COMPONENTS[name].pattern, f"true or {LIBRARIES[name].example}")(given, variable) or False


@dataclass(frozen=True, kw_only=True)
class Options(RoleOptions):
    version: str | None = option("cuda_version", _toolkit)
    extra_versions: list[str] = option("cuda_extra_versions", _toolkits)
    nccl: str | bool = option("cuda_nccl", _library)
    cudnn: str | bool = option("cuda_cudnn", _library)
    mirror: Mirror = option("nvidia_driver_repository", Mirror.read)


def desired(node: Node, options: Options) -> Iterator[State]:
    if not node.gpus:
        return
    installation = _toolkits_for(node, options)
    for name, request in (("nccl", options.nccl), ("cudnn", options.cudnn)):
        if request:
            _add_library(installation, node, name, None if request is True else request, options.mirror)
    yield installation

    home = f"/usr/local/cuda-{installation.choices['cuda'].version}"
    # For jobs from login nodes. It follows the default toolkit, and is otherwise the admin's to move.
    is_linked = node.facts["changed_at"][CUDA_LINK] and f"={home}\n" in (node.facts["texts"][PROFILE] or "")
    link = [] if is_linked else [Link(CUDA_LINK, home)]
    yield State(files=[*link, File(PROFILE, render("cuda/profile.sh", home=home))])


ROLE = Role(
    "cuda",
    "CUDA",
    Options,
    desired,
    observes={"packages": PATTERNS, "texts": [PROFILE], "changed_at": [CUDA_LINK], "cuda_toolkits": True},
)


def default_toolkit(node: Node, but: Sequence[str] = ()) -> str | None:
    """Of those installed: the one in the lock file, else the one on users' PATH, else the newest packaged."""
    packaged = resolver.toolkits_in(node.facts["packages"])
    locked = [each.versions[0] for each in node.cluster_versions.get("cuda", ()) if each.origin == LOCK_FILE]
    on_path = re.findall(r"CUDA_HOME=/usr/local/cuda-(\S+)", node.facts["texts"][PROFILE] or "")
    installed = packaged + _unpackaged_toolkits(node)
    chosen = next((toolkit for toolkit in locked + on_path if toolkit in installed), None)
    return chosen or newest(toolkit for toolkit in packaged if toolkit not in but)


def _toolkits_for(node: Node, options: Options) -> State:
    state, extras = State(held=parts.CUDA), options.extra_versions
    branch = branch_of(node.driver_version) if node.driver_version else branches.LONG_TERM[0]
    if not node.driver_version:
        state.notices.append(f"No driver is installed. CUDA is checked against the default branch, {branch}.")

    # Packages would overwrite a runfile's toolkit, which has the same folder.
    unpackaged = _unpackaged_toolkits(node)
    installed = resolver.toolkits_in(node.facts["packages"]) + unpackaged
    default = options.version or default_toolkit(node, but=extras)
    if default and default in installed:
        state.choices["cuda"] = Choice(default)
    else:
        available = sorted(
            {*resolver.toolkits_in(read_index(node, options.mirror).listing), *unpackaged}, key=numbers
        )
        at_hand = [
            toolkit
            for toolkit in resolver.possible(unpackaged, node.gpus, branch)
            if toolkit not in extras and resolver.supports_in_full(branch, toolkit)
        ]
        state.choices["cuda"] = choose(
            "cuda",
            node.cluster_versions.get("cuda", ()),
            options.version,
            resolver.possible(available, node.gpus, branch),
            lambda toolkit: resolver.resolve(available, node.gpus, branch, toolkit or newest(at_hand)),
        )
    default = state.choices["cuda"].version

    for toolkit in dict.fromkeys((default, *extras)):
        if toolkit not in installed:
            index, name = read_index(node, options.mirror), resolver.package(toolkit)
            resolver.resolve(resolver.toolkits_in(index.listing), node.gpus, branch, toolkit)
            take(state, node, index, {name: max(index.listing[name], key=numbers)})
        state.notices += resolver.cautions(toolkit, node.gpus, branch)
    return state


def _unpackaged_toolkits(node: Node) -> list[str]:
    """Those whose compiler came with no package, not even one of an install that was interrupted."""
    names = (*node.facts["packages"], *node.facts["unfinished_packages"])
    matches = (re.fullmatch(r"cuda-(?:compiler|nvcc|nvvm|crt)-(\d+)-(\d+)", name) for name in names)
    packaged = {f"{match[1]}.{match[2]}" for match in matches if match}
    return [
        toolkit
        for toolkit in node.facts["cuda_toolkits"]
        if re.fullmatch(COMPONENTS["cuda"].pattern, toolkit) and toolkit not in packaged
    ]


def _add_library(state: State, node: Node, name: str, request: str | None, mirror: Mirror) -> None:
    library, toolkit = LIBRARIES[name], state.choices["cuda"].version
    if present := library.installed(node.facts["packages"]):
        release, built_for = present
        state.choices[name] = Choice(release)
        if request in (None, release) and built_for in (None, numbers(toolkit)[0]):
            return
        if not node.upgrading:
            state.held_back.append(
                f"It needs an upgrade: {library.title} {release} for CUDA {built_for} stays in spite of "
                f"cuda_{name} {request or 'true'} and CUDA {toolkit}. Run the playbook upgrade."
            )
            return
        state.replaced += parts.of(library.family, node.facts["packages"])

    index = read_index(node, mirror)
    builds = library.builds(index.listing, toolkit)

    def resolve(release: str | None) -> str:
        if not builds:
            raise Refusal(
                f"The repository has no {library.title} for CUDA {toolkit}. Set cuda_{name} to false."
            )
        if release and release not in builds:
            raise Refusal(
                f"The repository has no {library.title} {release} for CUDA {toolkit}. "
                f"The nearest possible is {nearest(release, builds)}."
            )
        return release or max(builds, key=numbers)

    # In an upgrade, what the cluster has so far may be for the old CUDA.
    known = [
        each
        for each in node.cluster_versions.get(name, ())
        if not present or set(each.versions) & set(builds)
    ]
    state.choices[name] = choose(name, known, request, list(builds), resolve)
    take(state, node, index, builds[state.choices[name].version])
