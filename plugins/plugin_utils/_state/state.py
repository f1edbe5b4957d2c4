"""What a role wants a node to have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._resolver.driver import Driver
from .cluster_versions import Choice
from .items import Command, Event, File, FileItem, Guard, KernelModule, Service, User, Wait


@dataclass(kw_only=True)
class State:
    # These come about in this order.
    keeps_container_gpus: bool = False  # across a reload of systemd
    users: list[User] = field(default_factory=list)
    files: list[FileItem] = field(default_factory=list)
    prerequisites: list[str] = field(default_factory=list)  # packages that go first, and are not held
    packages: list[str] = field(default_factory=list)  # A `name=version` is stated only until it is there.
    replaced: list[str] = field(default_factory=list)  # These go to their version in `packages`, or away.
    uninstalls_runfile: bool = False
    held: str | None = None  # a regular expression for the packages that no upgrade may move
    runtimes: list[str] = field(default_factory=list)  # of containers, which get NVIDIA's
    kernel_modules: list[KernelModule] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    services: list[Service] = field(default_factory=list)
    wait: Wait | None = None
    event: Event | None = None

    guards: list[Guard] = field(default_factory=list)
    choices: dict[str, Choice] = field(default_factory=dict)  # by component
    driver: Driver | None = None  # that the node then has
    notices: list[str] = field(default_factory=list)
    held_back: list[str] = field(default_factory=list)  # what has to wait, each with its remedy
    details: dict[str, object] = field(default_factory=dict)  # for the role's own tasks
    has_routine: bool = False  # Those tasks have something to check in every run.

    def write(self, texts: Mapping[str, str], *, is_guarded: bool = True) -> None:
        """By path. Each takes the place of an earlier text for its path."""
        self.files = [each for each in self.files if each.path not in texts]
        self.files += [File(path, text, is_guarded) for path, text in texts.items()]
