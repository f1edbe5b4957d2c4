"""Taking packages from NVIDIA's repository, or from a mirror of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Protocol

from ...module_utils._node import apt
from ...module_utils._node.files import HEADER
from ...module_utils._node.listing import Repository
from .._resolver import parts
from .._resolver.distributions import Mirror, repository_for
from .._resolver.driver import Driver
from . import apt_files, dnf_files
from .node import Node, PackageIndex
from .state import State

LOCK_PLUGIN = "python3-dnf-plugin-versionlock"
# What a role that installs a part of the stack observes.
PATTERNS = [*parts.PATTERNS, LOCK_PLUGIN]
_NO_SOURCE = f"{HEADER}. Another file lists NVIDIA's repository.\n"


class _Files(Protocol):
    """A package manager's settings, as text by path."""

    SOURCE_FILE: str

    def source(self, index: PackageIndex, repository: Repository) -> dict[str, str]: ...

    def access(self, node: Node, repository: Repository) -> dict[str, str]:
        """What can follow nvidia_driver_repository without reading the repository."""

    def release(self, node: Node, driver: Driver, index: PackageIndex | None) -> dict[str, str]: ...


def read_index(node: Node, mirror: Mirror, source: str | None = None) -> PackageIndex:
    is_own = source == "distribution"
    return node.read_repository(None if is_own else repository_for(node.facts["system"], mirror))


def take(state: State, node: Node, index: PackageIndex, versions: Mapping[str, str]) -> None:
    """Install these from the index, and see to it that the node knows its repository."""
    state.packages += [f"{name}={version}" for name, version in versions.items()]
    if index.repository is None:
        return
    if not _is_listed_elsewhere(node, index.repository):
        state.write(_files_of(node).source(index, index.repository), is_guarded=False)
    state.write(_files_of(node).access(node, index.repository), is_guarded=False)


def pin(state: State, node: Node, driver: Driver, index: PackageIndex | None, *, guards: bool = True) -> None:
    """Make every package that is installed from now on come in the driver's release."""
    for path, text in _files_of(node).release(node, driver, index).items():
        state.write({path: text}, is_guarded=guards and path == apt.PIN_FILE)  # dnf writes its files too.


def follow_mirror(state: State, node: Node, mirror: Mirror) -> None:
    """Keep a source entry of ours at nvidia_driver_repository, also where nothing is to be installed."""
    repository, files = repository_for(node.facts["system"], mirror), _files_of(node)
    own = node.facts["package_sources"].get(files.SOURCE_FILE)
    if own and node.distribution.manager == "apt" and _is_listed_elsewhere(node, repository):
        state.write({files.SOURCE_FILE: _NO_SOURCE}, is_guarded=False)
    elif own and own != [repository.url]:
        take(state, node, node.read_repository(repository), {})
    state.write(files.access(node, repository), is_guarded=False)


def _files_of(node: Node) -> _Files:
    if node.distribution.manager == "dnf":
        return dnf_files
    return apt_files


def _is_listed_elsewhere(node: Node, repository: Repository) -> bool:
    """An entry from elsewhere, such as cuda-keyring's, is used as it is: a second one would break apt."""
    own, sources = _files_of(node).SOURCE_FILE, node.facts["package_sources"]
    others = (url for path, urls in sources.items() if path != own for url in urls)
    return _place(repository.url) in map(_place, others)


def _place(url: str) -> str:
    # Amazon Linux's Arm folder has both names.
    return re.sub(r"^\w+:/*|/+$", "", url).replace("/aarch64", "/sbsa")
