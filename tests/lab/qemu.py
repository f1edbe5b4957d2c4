"""A virtual machine on the lab's bridge, for what needs a kernel of its own."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from . import cgroups
from .host import apt_install, run
from .network import HUB, NAMESPACES

# As the guest sees them. No driver claims them.
SPARE_DEVICE = Path("/sys/devices/pci0000:00/0000:00:10.0")
SECOND_SPARE_DEVICE = SPARE_DEVICE.with_name("0000:00:0f.0")

_QEMU = "qemu-system-x86_64"
_PACKAGES_BY_PROGRAM = {_QEMU: "qemu-system-x86", "mke2fs": "e2fsprogs"}


def prepare() -> None:
    if missing := [package for program, package in _PACKAGES_BY_PROGRAM.items() if not shutil.which(program)]:
        apt_install(missing)


def make_disk(layers: list[Path], folder: Path) -> Path:
    """One file system from an overlay's layers, the uppermost first."""
    merged, disk = folder / "merged", folder / "disk.raw"
    merged.mkdir()
    script = 'mount -t overlay overlay -o "lowerdir=$1" "$2" && mke2fs -q -t ext4 -d "$2" "$3" 6G'
    run("unshare", "--mount", "sh", "-c", script, "sh", ":".join(map(str, layers)), merged, disk)
    return disk


def start(
    address: IPv4Address,
    disk: Path,
    boot_loader: Path,
    accelerator: str,
    log: Path,
    nvme: Sequence[Path] = (),
) -> subprocess.Popen[bytes]:
    """Each file of `nvme` is a disk whose serial number is the file's name."""
    unplug(address)
    run("ip", "-n", HUB, "tuntap", "add", _tap(address), "mode", "tap")
    run("ip", "-n", HUB, "link", "set", _tap(address), "master", "bridge0", "up")
    command = [
        *("nsenter", f"--net={NAMESPACES / HUB}", *_machine(accelerator)),
        *("-kernel", str(boot_loader)),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
        *("-netdev", f"tap,id=lab,ifname={_tap(address)},script=no,downscript=no"),
        *("-device", f"virtio-net-pci,netdev=lab,romfile=,mac=52:54:00:00:00:{address.packed[-1]:02x}"),
        *("-device", "virtio-rng-pci"),
        *("-device", "pci-testdev,addr=10", "-device", "pci-testdev,addr=0f"),
    ]
    for index, file in enumerate(nvme):
        command += ["-drive", f"file={file},format=raw,if=none,cache=unsafe,id={file.name}"]
        # After the root disk on the bus, which the boot loader takes to be the first.
        command += ["-device", f"nvme,drive={file.name},serial={file.name},addr={0x11 + index:x}"]
    with log.open("w") as output:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=partial(cgroups.join, str(address)),
        )


def set_link(address: IPv4Address, *, up: bool) -> None:
    """While it is down, the machine neither answers nor refuses."""
    run("ip", "-n", HUB, "link", "set", _tap(address), "up" if up else "down")


def unplug(address: IPv4Address) -> None:
    if f" {_tap(address)}:" in run("ip", "-n", HUB, "link", "show"):
        run("ip", "-n", HUB, "link", "delete", _tap(address))


def accelerator_for(kernel: Path) -> str:
    """KVM if the kernel boots with it. In a virtual machine, /dev/kvm may open and run no stock kernel."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    probe = [*_machine("kvm"), "-no-reboot", "-kernel", str(kernel), "-append", "console=ttyS0 panic=-1"]
    try:
        console = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
    except subprocess.TimeoutExpired:
        return "tcg"
    return "kvm" if b"Unable to mount root fs" in console else "tcg"


def _tap(address: IPv4Address) -> str:
    return f"tap{address.packed[-1]}"


def _machine(accelerator: str) -> list[str]:
    processor = "host" if accelerator == "kvm" else "qemu64"  # Vector instructions are slow to emulate.
    size = ("-cpu", processor, "-smp", "2", "-m", "2048")
    return [_QEMU, "-accel", accelerator, *size, "-nodefaults", "-display", "none", "-serial", "stdio"]
