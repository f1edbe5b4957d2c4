"""What decides whether a node comes up with its driver: kernels, their modules, and Secure Boot."""

from __future__ import annotations

import platform
import re
from pathlib import Path
from typing import TypedDict

from .._gpu.driver import module_file
from .commands import run
from .files import changed_at, read

_SECURE_BOOT = Path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
_DKMS_CERTIFICATES = ("/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub")
_LUSTRE = Path("/sys/module/lustre")
_LOG_LINES_SHOWN = 3


class Kernel(TypedDict):
    release: str
    has_headers: bool
    module_version: str | None
    initramfs_at: float | None


class SecureBoot(TypedDict):
    certificate: str | None  # of the key that DKMS signs with, once it has made one
    enrolled: bool | None  # None: not known


class Boot(TypedDict):
    running: Kernel
    newest: Kernel | None  # of those in /boot
    arguments: str | None  # of the default kernel, where grubby manages them
    secure_boot: SecureBoot | None  # None: it is off
    build_error: str | None
    loses_lustre: bool  # its client is loaded, and the newest kernel has none


def observe() -> Boot:
    releases = [path.name.removeprefix("vmlinuz-") for path in Path("/boot").glob("vmlinuz-[1-9]*")]
    newest = max(sorted(releases), key=kernel_numbers, default=None)
    arguments = re.search(r'(?m)^args="(.*)"', run("grubby", "--info=DEFAULT").stdout)
    return {
        "running": _kernel(platform.release()),
        "newest": _kernel(newest) if newest else None,
        "arguments": arguments[1] if arguments else None,
        "secure_boot": _secure_boot(),
        "build_error": build_error(),
        "loses_lustre": bool(newest and _LUSTRE.is_dir() and not run("modinfo", "-k", newest, "lustre").ok),
    }


def kernel_numbers(release: str) -> tuple[int, ...]:
    """Those before the flavour: 6.1.0-40 of 6.1.0-40-cloud-amd64."""
    return tuple(map(int, re.findall(r"\d+", re.split(r"[^\d.-]", release)[0])))


def build_error(dkms: Path = Path("/var/lib/dkms"), since: float = 0) -> str | None:
    """The cause of the last failed build. DKMS moves the log of one that succeeds out of `build`."""
    logs = [log for log in dkms.glob("*nvidia*/*/build/make.log") if (changed_at(log) or 0) >= since]
    if not logs:
        return None
    log = max(logs, key=lambda path: changed_at(path) or 0)
    lines = [line.strip()[-300:] for line in (read(log) or "").splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\berror:|ERROR:|No space left|not found|Killed", line)]
    shown = list(dict.fromkeys(errors))[:_LOG_LINES_SHOWN] or lines[-_LOG_LINES_SHOWN:]
    return f"{' / '.join(shown)} (from {log})"


def _kernel(release: str) -> Kernel:
    initramfs = (Path("/boot", name) for name in (f"initrd.img-{release}", f"initramfs-{release}.img"))
    return {
        "release": release,
        "has_headers": Path("/lib/modules", release, "build/Makefile").exists(),
        "module_version": module_file(release).get("version"),
        "initramfs_at": next(filter(None, map(changed_at, initramfs)), None),
    }


def _secure_boot() -> SecureBoot | None:
    if not _SECURE_BOOT.exists() or _SECURE_BOOT.read_bytes()[-1:] != b"\1":
        return None
    settings = (Path("/etc/dkms/framework.conf"), *sorted(Path("/etc/dkms/framework.conf.d").glob("*.conf")))
    chosen = re.findall(
        r"""(?m)^mok_certificate=["']?([^"'\s]+)""", "\n".join(read(each) or "" for each in settings)
    )
    certificate = next((path for path in chosen[-1:] or _DKMS_CERTIFICATES if Path(path).exists()), None)
    if certificate is None:
        return {"certificate": None, "enrolled": None if chosen else False}
    answer = run("mokutil", "--test-key", certificate).stdout
    # A key in the request is trusted only once someone has confirmed it at the console.
    if "is not enrolled" in answer or "enrollment request" in answer:
        return {"certificate": certificate, "enrolled": False}
    return {"certificate": certificate, "enrolled": True if "already" in answer else None}
