"""What apt and dnf are both asked to do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from . import apt, dnf
from .listing import Listed, Repository
from .system import read_os_release

_RPM_BASED = {"almalinux", "amzn", "rhel", "rocky"}


class PackageManager(Protocol):
    """A package is written `name`, or `name=version` with the version as `installed` and listings give it."""

    MANAGED_FILES: tuple[str, ...]

    def installed(self, patterns: list[str]) -> tuple[dict[str, str], dict[str, str]]:
        """The versions of the matching packages: those fully installed, and those left half done."""

    def held(self) -> list[str]:
        """The installed packages that no upgrade will move."""

    def sources(self) -> dict[str, list[str]]:
        """The repositories that each source file names, less any credentials."""

    def read_repository(self, repository: Repository, patterns: list[str]) -> Listed:
        """One signed repository, which need not be among the node's. Changes nothing."""

    def read_own(self, patterns: list[str]) -> Listed:
        """The node's repositories other than NVIDIA's. Changes nothing."""

    def patches(self) -> dict[str, str]:
        """The newer version of each installed package that is not held, from the node's own repositories."""

    def change(
        self, prerequisites: list[str], packages: list[str], replaced: list[str], make_way: Callable[[], None]
    ) -> None:
        """Install. Of `replaced`, each goes to its version in `packages`, or is removed, held or not.

        `make_way` is called once the packages are resolved and downloaded, before the first is installed.
        """

    def hold(self, names: list[str]) -> None: ...


def of_this_node() -> PackageManager:
    if read_os_release().get("ID") in _RPM_BASED:
        return dnf
    return apt
