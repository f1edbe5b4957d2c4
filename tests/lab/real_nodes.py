"""Nodes on the image of `real_packages`: a builder that compiles natively, and a machine with its disk."""

import os
import subprocess
import time
import uuid
from ipaddress import IPv4Address
from pathlib import Path

from . import daemons, host, lifecycle, network, qemu, real_packages
from .host import LabError, run, say, write
from .images import IMAGES
from .nodes import Node

BUILDER = Node("builder", IPv4Address("192.0.2.40"), "cpu", IMAGES["debian12"])
MACHINE = Node("machine", IPv4Address("192.0.2.41"), "cpu", IMAGES["debian12"])

GPU_UNIT = "lab-gpu.service"

_BOOT_SECONDS = 300
_A100 = {"vendor": "0x10de", "device": "0x20b0", "class": "0x030200"}
_MASKED = (
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "console-getty.service",
    "e2scrub_reap.service",
    "systemd-networkd-wait-online.service",
)


def prepare() -> Path:
    os.umask(0o022)
    host.prepare()
    qemu.prepare()
    return real_packages.build()


def apt_source(mirror: str) -> str:
    return f"deb [trusted=yes] {network.MIRROR}/{mirror} ./\n"


def start_builder() -> None:
    image = _replace_lab()
    network.attach(BUILDER.address)
    fill(BUILDER.folder / "disk")
    wait_for(BUILDER, daemons.start_node(BUILDER.address, [image], BUILDER.folder))


def snapshot_builder(folder: Path) -> None:
    """Copy what the builder's disk holds beyond the image."""
    run("cp", "--archive", "--no-target-directory", BUILDER.folder / "disk", folder)


def start_machine(snapshot: Path) -> None:
    """Boot a builder's disk, but with the image's initramfs, which loads nouveau."""
    image = _replace_lab()
    own = MACHINE.folder / "own"
    add_network(own, MACHINE)
    add_gpus(own, qemu.SPARE_DEVICE)
    (own / "boot").mkdir()
    run("cp", "--archive", *image.glob("boot/initrd.img-*"), own / "boot")

    disk = qemu.make_disk([own, snapshot, image], MACHINE.folder)
    accelerator = qemu.accelerator_for(image / "vmlinuz")
    say(f"Booting with {accelerator}")
    boot_loader = image / real_packages.BOOT_LOADER
    wait_for(MACHINE, qemu.start(MACHINE.address, disk, boot_loader, accelerator, MACHINE.folder / "log"))


def add_network(root: Path, node: Node) -> None:
    write(
        root / "etc/systemd/network/lab.network", f"[Match]\nName=e*\n[Network]\nAddress={node.address}/24\n"
    )
    enable(root, "systemd-networkd.service", "/lib/systemd/system")


def _replace_lab() -> Path:
    """An empty lab that serves the mirrors. Returns the image."""
    built = prepare()
    lifecycle.down()
    daemons.SERVED.parent.mkdir(parents=True)
    daemons.SERVED.symlink_to(built / "mirrors")
    network.create_hub()
    daemons.start_mirror()
    return built / "root"


def fill(root: Path) -> None:
    files = {
        "etc/hostname": "node\n",
        "etc/hosts": "127.0.0.1 localhost node\n",
        "etc/machine-id": uuid.uuid4().hex + "\n",
        "etc/resolv.conf": "",
        "etc/apt/sources.list": apt_source(real_packages.RELEASE) + apt_source(real_packages.SECURITY),
        "etc/ssh/sshd_config.d/lab.conf": "AuthorizedKeysFile /etc/ssh/authorized_keys\n",
        "etc/ssh/authorized_keys": network.ssh_key().with_suffix(".pub").read_text(),
        "etc/sudoers.d/admin": "admin ALL=(ALL) NOPASSWD: ALL\n",
    }
    for path, text in files.items():
        write(root / path, text)
    (root / "etc/systemd/system").mkdir(parents=True)
    for unit in _MASKED:
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")


def add_gpus(root: Path, *devices: Path) -> None:
    """A100s for whoever reads sysfs. The kernel and its modules still see the devices that are there."""
    unit = "[Unit]\nBefore=ssh.service\n[Service]\nType=oneshot\nRemainAfterExit=yes\n"
    for name, value in _A100.items():
        write(root / "etc/lab-gpu" / name, value + "\n")
        for device in devices:
            unit += f"ExecStart=mount --bind /etc/lab-gpu/{name} {device / name}\n"
            unit += f"ExecStop=umount {device / name}\n"
    write(root / "etc/systemd/system" / GPU_UNIT, unit)
    enable(root, GPU_UNIT, "/etc/systemd/system")


def enable(root: Path, unit: str, folder: str) -> None:
    wanted = root / "etc/systemd/system/multi-user.target.wants" / unit
    wanted.parent.mkdir(parents=True, exist_ok=True)
    wanted.symlink_to(Path(folder, unit))


def wait_for(node: Node, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _BOOT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        # Without a GPU, the driver's own units fail.
        if node.ssh("sudo systemctl is-system-running --wait").stdout.strip() in ("running", "degraded"):
            return
        time.sleep(1)
    raise LabError(f"{node.name} did not boot:\n{(node.folder / 'log').read_text(errors='replace')[-2000:]}")
