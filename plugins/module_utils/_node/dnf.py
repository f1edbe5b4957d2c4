"""dnf, as `package_manager` describes it. Through its programs: on EL 8 its library needs Python 3.6."""

from __future__ import annotations

import platform
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from .commands import NodeError, Outcome, patiently, run
from .dnf_listing import (
    HEADERS,
    MODULE,
    SOURCE_FILE,
    entries,
    is_on,
    read_own,
    read_repository,
    read_sections,
    upgrades,
    without_logins,
)
from .files import read, replace
from .versionlock import LIST_FILE, Locks

__all__ = [
    "MANAGED_FILES",
    "change",
    "held",
    "hold",
    "installed",
    "patches",
    "read_own",
    "read_repository",
    "sources",
]

KEY_FILE = "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpufleet-nvidia"
STREAM_FILE = f"/etc/dnf/modules.d/{MODULE}.module"
MANAGED_FILES: tuple[str, ...] = (SOURCE_FILE, KEY_FILE, STREAM_FILE, LIST_FILE)

_LOCK_SETTINGS = Path("/etc/dnf/plugins/versionlock.conf")
# They change what dnf sees, and so need a transaction before the others'.
_FIRST = ("epel-release", "python3-dnf-plugin-versionlock")
_INSTALL_SECONDS = 7200
_OPTIONS = (
    "clean_requirements_on_remove=0",
    "color=never",
    "debuglevel=2",
    "exit_on_lock=0",
    "install_weak_deps=0",
    "strict=1",
)


def installed(patterns: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """An interrupted transaction leaves the old version of a package beside the new one."""
    whole: dict[str, str] = {}
    unfinished: dict[str, str] = {}
    for name, versions in _inventory().items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            is_doubled = len(versions) > 1 and not name.startswith("kernel")
            (unfinished if is_doubled else whole)[name] = versions[-1]
    return whole, unfinished


def held() -> list[str]:
    text = read(Path(LIST_FILE))
    locks, present = Locks.parse(text), _inventory()
    # A line that someone has added since may allow another version.
    if not _locks_apply() or set(locks.text().splitlines()) - set((text or "").splitlines()):
        return []
    return [name for name, version in locks.held.items() if version in present.get(name, ())]


def sources() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path, _, urls in entries():
        found.setdefault(path, []).extend(urls)
    return found


def patches() -> dict[str, str]:
    present, locked = _inventory(), set(held())
    return {name: version for name, version in upgrades().items() if name in present and name not in locked}


def change(
    prerequisites: list[str],
    packages: list[str],
    replaced: list[str],
    make_way: Callable[[], None] = lambda: None,
) -> None:
    first = [each for each in prerequisites if each in _FIRST]
    rest = [each for each in (*prerequisites, *packages) if each not in first]
    wanted = dict(each.split("=", 1) for each in packages if "=" in each)
    _check(patiently(lambda: _dnf("makecache", "--refresh")), "read this node's repositories")
    if first:
        _install(first)
    _remove_leftovers([*wanted, *replaced])
    with _locked_at(wanted, replaced):
        if leaving := [name for name in replaced if name in _inventory()]:
            _swap(rest, wanted, leaving, make_way)
        elif rest:
            _install(rest, make_way)


def hold(names: list[str]) -> None:
    if not _locks_apply():
        raise NodeError(
            "dnf's versionlock plugin is off, so an upgrade could move held packages. "
            f"In {_LOCK_SETTINGS} set enabled = 1 and locklist = {LIST_FILE}, "
            "and in dnf.conf leave plugins on."
        )
    locks, present = Locks.parse(read(Path(LIST_FILE))), _inventory()
    locks.held |= {name: present[name][-1] for name in names}
    replace(Path(LIST_FILE), locks.text())


def _removals(table: str) -> list[str]:
    """The packages that dnf's table of a transaction shows as removed. A long name has a line to itself."""
    sections = re.findall(r"(?m)^Removing.*:\n((?: .*\n)*)", table)
    return re.findall(r"(?m)^ (\S+)", "".join(sections))


def _inventory() -> dict[str, list[str]]:
    """Each installed package's versions, the one that was installed last at the end."""
    answer = run(
        "rpm", "--query", "--all", "--queryformat=%{INSTALLTID} %{NAME} %{EVR} %{ARCH}\n", timeout=300
    )
    if not answer.ok:
        raise NodeError(f"rpm cannot list the installed packages: {answer.complaint} Try `rpm --rebuilddb`.")
    versions: dict[str, list[str]] = {}
    for _, name, version, architecture in sorted(map(str.split, answer.stdout.splitlines())):
        if architecture in (platform.machine(), "noarch"):
            versions.setdefault(name, []).append(version.removeprefix("0:"))
    return versions


def _locks_apply() -> bool:
    plugin = read_sections(_LOCK_SETTINGS).get("main", {})
    plugins = read_sections(Path("/etc/dnf/dnf.conf")).get("main", {}).get("plugins", "1")
    return is_on(plugins) and is_on(plugin.get("enabled", "1")) and plugin.get("locklist") == LIST_FILE


def _remove_leftovers(names: list[str]) -> None:
    """What an interrupted transaction had yet to remove. dnf refuses, while other packages still need it."""
    present = _inventory()
    if old := [f"{name}-{version}" for name in installed(names)[1] for version in present[name][:-1]]:
        erasure = run("rpm", "--erase", "--nodeps", *old, timeout=_INSTALL_SECONDS)
        _check(erasure, "finish the transaction that was interrupted")


@contextmanager
def _locked_at(wanted: Mapping[str, str], replaced: list[str]) -> Iterator[None]:
    """Move the locks ahead of the packages, and back for those that did not follow."""
    path = Path(LIST_FILE)
    locks = Locks.parse(read(path))
    before, present = set(locks.held), _inventory()
    # The lock of a package that is gone would keep any other version of it out.
    kept = {name: each for name, each in locks.held.items() if name in present and name not in replaced}
    locks.held = {**kept, **wanted}
    replace(path, locks.text())
    try:
        yield
    finally:
        present = _inventory()
        locks.held = {name: present[name][-1] for name in before.union(wanted) if name in present}
        replace(path, locks.text())


def _install(request: list[str], make_way: Callable[[], None] = lambda: None) -> None:
    _download(request)
    make_way()
    _check(_dnf("install", *map(_spec, request)), "install the packages")


def _download(request: list[str], *options: str) -> None:
    """This also resolves the request and checks the signatures."""

    def attempt() -> Outcome:
        outcome = _dnf("install", "--downloadonly", *options, *map(_spec, request))
        if not re.search("(?i)download(ing)? (packages|metadata)", outcome.stderr):
            _check(outcome, f"install {' '.join(request)}")  # Another try would end the same.
        return outcome

    _check(patiently(attempt), "download the packages")


def _swap(
    request: list[str], wanted: Mapping[str, str], replaced: list[str], make_way: Callable[[], None]
) -> None:
    """Only dnf's shell installs and removes at once. It goes on after an error, so it is rehearsed."""
    _download(request, "--allowerasing")
    leaving = [name for name in replaced if name not in wanted]
    with tempfile.NamedTemporaryFile("w", prefix="gpufleet-dnf-") as script:
        script.write(f"install {shlex.join(map(_spec, request))}\n")
        script.write(f"remove {shlex.join(leaving)}\nrun\n" if leaving else "run\n")
        script.flush()
        rehearsal = _shell(script.name, "--setopt=tsflags=test", "--setopt=keepcache=1")
        # CUDA's metapackages depend on a driver, and hold no files.
        others = [
            name
            for name in _removals(rehearsal.stdout)
            if name not in replaced and not re.fullmatch(r"cuda(-runtime)?[-\d]*", name)
        ]
        if others:
            raise NodeError(f"This change would also remove {', '.join(others)}. Remove them yourself first.")
        make_way()
        _shell(script.name)
    # The old module's script runs last, and takes its version out of DKMS even if the new one has the same.
    for name, version in wanted.items():
        if name.endswith("-dkms"):
            run("dkms", "add", f"nvidia/{re.sub(r'^.*:|-.*$', '', version)}")


def _shell(script: str, *options: str) -> Outcome:
    outcome = _dnf("--allowerasing", *options, "shell", script)
    # It prints what is wrong with the dependencies on standard output, and then reports completion.
    problems = "".join(re.findall(r"(?ms)^ ?Problem.*", outcome.stdout))
    if problems or "Complete!" not in outcome.stdout or re.search(r"(?m)^Error: ", outcome.stderr):
        outcome = Outcome(1, stderr=outcome.stderr + problems)
    return _check(outcome, "replace the packages")


def _spec(package: str) -> str:
    return package.replace("=", " = " if package.startswith(f"{HEADERS}=") else "-", 1)


def _dnf(*arguments: str) -> Outcome:
    return run("dnf", "-y", *(f"--setopt={each}" for each in _OPTIONS), *arguments, timeout=_INSTALL_SECONDS)


def _check(outcome: Outcome, aim: str) -> Outcome:
    if outcome.ok:
        return outcome
    hidden = re.findall(r"(?m)^All matches were filtered out.*", outcome.stdout)
    said = without_logins(" ".join((*hidden, outcome.complaint)))
    if dkms := re.search(r"(?:requires|nothing provides) (dkms(?: >= [\d.:]+)?)", said):
        raise NodeError(
            f"The driver needs {dkms[1]}, which none of this node's repositories has. It comes from EPEL, "
            "or on Amazon Linux with a newer release. Enable that or bring its mirror up to date."
        )
    raise NodeError(f"dnf could not {aim}: {said if len(said) < 1200 else f'{said[:600]} ... {said[-600:]}'}")
