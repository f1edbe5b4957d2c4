"""The machine that the lab runs on: what it needs, where the lab keeps things, and how programs are run."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]

HOME = Path("/var/lib/gpufleet-lab")
CACHE = HOME / "cache"
RUNNING = HOME / "running"  # all that `down` removes

_PACKAGES_BY_FILE = {
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
    "/usr/bin/apt-ftparchive": "apt-utils",
    "/usr/bin/gcc": "gcc",
    "/usr/include/stdio.h": "libc6-dev",
    "/usr/bin/gpg": "gpg",
    "/usr/bin/gpg-agent": "gpg-agent",
    "/usr/bin/mmdebstrap": "mmdebstrap",
    "/usr/bin/socat": "socat",
    "/usr/bin/ssh": "openssh-client",
    "/usr/bin/systemd-nspawn": "systemd-container",
    "/sbin/ip": "iproute2",
}
_RPM_PACKAGES_BY_FILE = {"/usr/bin/createrepo_c": "createrepo-c", "/usr/bin/rpmbuild": "rpm"}

# In namespaces of its own, an interrupted command leaves no mount and no process.
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


class LabError(Exception):
    """The lab cannot do what was asked. The message says why."""


def obstacle() -> str | None:
    """What this machine lacks for the lab, as the end of "The lab needs"."""
    if platform.system() != "Linux" or platform.machine() != "x86_64":
        return "Linux on x86_64"
    if not shutil.which("apt-get"):
        return "Debian or Ubuntu"
    if os.geteuid() != 0:
        return "root"
    if subprocess.run(
        ["unshare", "--mount", "--net", "--pid", "--fork", "true"], capture_output=True
    ).returncode:
        return "the right to make namespaces, which an unprivileged container lacks"
    return None


def prepare(*, for_rpms: bool = False) -> None:
    if lacking := obstacle():
        raise LabError(f"The lab needs {lacking}.")
    needed = _PACKAGES_BY_FILE | (_RPM_PACKAGES_BY_FILE if for_rpms else {})
    if missing := [package for file, package in needed.items() if not Path(file).exists()]:
        apt_install(missing)
    CACHE.mkdir(parents=True, exist_ok=True)


def apt_install(packages: list[str]) -> None:
    say(f"Installing {' '.join(packages)}")
    run("apt-get", "update")
    install = ("apt-get", "install", "-y", "-oDPkg::Lock::Timeout=300", "--no-install-recommends")
    run("env", "DEBIAN_FRONTEND=noninteractive", *install, *packages)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        output = (result.stdout + result.stderr)[-4000:]
        raise LabError(f"`{' '.join(map(str, command))}` exited with {result.returncode}:\n{output}")
    return result.stdout


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # An absolute link in a node's root would lead to the host's file.
    path.write_text(text)
    path.chmod(mode)


def remove(path: Path) -> None:
    run("rm", "-rf", "--one-file-system", path)


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """A folder that `build` fills once for each recipe. It gets its name only when it is whole."""
    folder = CACHE / f"{name}.{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not folder.exists():
        for outdated in CACHE.glob(f"{name}.*"):
            remove(outdated)
        draft = CACHE / f"{name}.draft"
        draft.mkdir()
        build(draft)
        draft.rename(folder)
    return folder
