"""apt, as `package_manager` describes it."""

from __future__ import annotations

import fcntl
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .apt_listing import SOURCE_FILE, patches, read_own, read_repository
from .commands import NodeError, Outcome, patiently, run
from .files import HEADER, read, replace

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

KEY_FILE = "/etc/apt/keyrings/gpufleet-nvidia.asc"
PIN_FILE = "/etc/apt/preferences.d/gpufleet-nvidia-driver"
PROXY_FILE = "/etc/apt/apt.conf.d/90gpufleet-nvidia"
MANAGED_FILES: tuple[str, ...] = (SOURCE_FILE, KEY_FILE, PIN_FILE, PROXY_FILE)

_LOCKS = ("dpkg/lock-frontend", "dpkg/lock", "apt/lists/lock")  # under /var/lib
_LOCK_SECONDS = 900
_INSTALL_SECONDS = 7200
_ROOM_TO_BUILD = 500e6
_UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}

_ENVIRONMENT = {
    "DEBIAN_FRONTEND": "noninteractive",
    "NEEDRESTART_SUSPEND": "1",  # Ubuntu's hook would restart services, fabric manager among them.
    "GPUFLEET_INSTALLING": "1",
}
_POLICY = Path("/usr/sbin/policy-rc.d")
# Should a killed run leave it behind, it binds nobody else.
_START_NOTHING = f'#!/bin/sh\n{HEADER}\n[ -z "$GPUFLEET_INSTALLING" ] || exit 101\n'


def installed(patterns: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    listing = run("dpkg-query", "-W", "-f=${db:Status-Status} ${Package} ${Version}\n", *patterns).stdout
    rows = [line.split() for line in listing.splitlines()]
    return (
        {row[1]: row[2] for row in rows if row[0] in ("installed", "triggers-pending", "triggers-awaited")},
        {row[1]: row[2] for row in rows if row[0] in ("half-installed", "unpacked", "half-configured")},
    )


def held() -> list[str]:
    listing = run("dpkg-query", "-W", "-f=${db:Status-Want} ${Package}\n").stdout
    return re.findall(r"(?m)^hold (\S+)", listing)


def sources(folder: Path = Path("/etc/apt")) -> dict[str, list[str]]:
    parts = folder / "sources.list.d"
    found = {}
    for path in (folder / "sources.list", *parts.glob("*.list"), *parts.glob("*.sources")):
        entries = re.split(r"\n\s*\n", re.sub(r"(?m)^\s*#.*\n?", "", read(path) or ""))
        enabled = " ".join(entry for entry in entries if not re.search(r"(?im)^Enabled:\s*no\b", entry))
        found[str(path)] = [
            scheme + rest for scheme, rest in re.findall(r"\b(https?://|file:)(?:[^/\s]*@)?(\S+)", enabled)
        ]
    return found


def change(
    prerequisites: list[str],
    packages: list[str],
    replaced: list[str],
    make_way: Callable[[], None] = lambda: None,
) -> None:
    staying = {package.partition("=")[0] for package in packages}
    request = [*prerequisites, *packages, *(f"{name}-" for name in replaced if name not in staying)]
    options = ["--allow-downgrades", "--allow-change-held-packages"] if replaced else ["--no-remove"]
    install = ["install", "--no-install-recommends", *options, *request]

    with _no_service_starts():
        _wait_for_locks()
        if any(Path("/var/lib/dpkg/updates").glob("[0-9]*")):
            # apt refuses to work after dpkg was interrupted. It retries whatever fails here.
            run("dpkg", "--configure", "-a", timeout=_INSTALL_SECONDS, environment=_ENVIRONMENT)
        _check(patiently(lambda: _apt_get("update", "--error-on=any")), "read this node's repositories")
        _mend_dependencies(options, packages, replaced)
        _check_room(
            _check(_apt_get(*install, "--print-uris"), f"install {' '.join(packages or prerequisites)}")
        )
        if replaced:
            _check_removals(_apt_get(*install, "--simulate"), replaced)
        _check(patiently(lambda: _apt_get(*install, "--download-only")), "download the packages")
        make_way()
        _check(_apt_get(*install), "install the packages")
    # dpkg would keep a hold on a package that is gone, and so block its return.
    if stale := set(held()).intersection(replaced) - staying:
        _check(run("apt-mark", "unhold", *stale), "release the removed packages")


def hold(names: list[str]) -> None:
    _wait_for_locks()
    _check(run("apt-mark", "hold", *names), "hold the packages")


def _apt_get(*arguments: str) -> Outcome:
    _wait_for_locks()
    options = ("-qy", f"-oDPkg::Lock::Timeout={_LOCK_SECONDS}", "-oDPkg::Options::=--force-confold")
    return run("apt-get", *options, *arguments, timeout=_INSTALL_SECONDS, environment=_ENVIRONMENT)


def _mend_dependencies(options: list[str], packages: list[str], replaced: list[str]) -> None:
    """A dpkg that died while unpacking leaves some unmet, and until they are met apt resolves no others."""
    if (check := _apt_get("check")).ok:
        return
    broken = re.findall(r"(?m)^ (\S+) : ", check.stdout)
    aim = f"mend the dependencies of {', '.join(broken[:5]) or 'the installed packages'}"
    install = ["install", "--no-install-recommends", *options, *(["--ignore-hold"] if replaced else [])]
    remedy = _check(_apt_get(*install, "--fix-broken", "--simulate"), aim)
    _check_removals(remedy, replaced)
    # By itself apt would take the newest version of each.
    planned = {package.partition("=")[0]: package for package in packages}
    request = [
        f"{name}-" if verb == "Remv" else planned.get(name, name)
        for verb, name in re.findall(r"(?m)^(Inst|Remv) (\S+)", remedy.stdout)
    ]
    _check(patiently(lambda: _apt_get(*install, *request, "--download-only")), aim)
    _check(_apt_get(*install, *request), aim)


def _check(outcome: Outcome, aim: str) -> Outcome:
    if not outcome.ok:
        # apt prints what is wrong with the dependencies, and dpkg its errors, on standard output.
        causes = re.findall(
            r"(?m)^.*(?:Depends:|Conflicts:|Breaks:|No space left|dpkg: error).*", outcome.stdout
        )
        raise NodeError(
            f"apt could not {aim}: {' '.join(' '.join(causes[:5]).split())} {outcome.complaint[-600:]}"
        )
    return outcome


def _check_room(summary: Outcome) -> None:
    """apt checks only that the downloads fit, and a disk that fills up later leaves half a package."""
    sizes = re.findall(
        r"([\d,.]+) (\w?B)(?:/\S+ \w?B)? of (?:archives|additional disk space)", summary.stdout
    )
    needed = sum(float(number.replace(",", "")) * _UNITS[unit] for number, unit in sizes) + _ROOM_TO_BUILD
    for folder, room in (("/usr", needed), ("/var", _ROOM_TO_BUILD)):
        if (free := shutil.disk_usage(folder).free) < room:
            raise NodeError(
                f"The disk of {folder} has {free / 1e6:,.0f} MB free, "
                f"and the packages need {room / 1e6:,.0f} MB. "
                "Make room or grow it, and run again."
            )


def _check_removals(simulation: Outcome, replaced: list[str]) -> None:
    removed = re.findall(r"(?m)^Remv ([^\s:]+)", simulation.stdout)
    # CUDA's metapackages depend on a driver, and hold no files.
    others = [
        name for name in removed if name not in replaced and not re.fullmatch(r"cuda(-runtime)?[-\d]*", name)
    ]
    if others:
        raise NodeError(f"This change would also remove {', '.join(others)}. Remove them yourself first.")


def _wait_for_locks() -> None:
    """apt's own timeout covers only one of its locks."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while taken := next((lock for lock in _LOCKS if _is_locked(Path("/var/lib", lock))), None):
        if time.monotonic() > deadline:
            raise NodeError(
                f"Another process has held /var/lib/{taken} for {_LOCK_SECONDS // 60} minutes. "
                "`lslocks` names it. Run again when it has ended."
            )
        time.sleep(1)


def _is_locked(path: Path) -> bool:
    try:
        with path.open("r+") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def _no_service_starts() -> Iterator[None]:
    """Services start later, once they are configured. A policy of the user's own is left to decide."""
    if read(_POLICY) not in (None, _START_NOTHING):
        yield
        return
    replace(_POLICY, _START_NOTHING)
    _POLICY.chmod(0o755)
    try:
        yield
    finally:
        _POLICY.unlink(missing_ok=True)
