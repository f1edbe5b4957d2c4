"""A virtual machine with Slurm's packages, two GPUs, and a kernel of its own that has only cgroup v2."""

import os
from ipaddress import IPv4Address

from . import host, lifecycle, network, qemu, real_nodes, real_packages
from .host import run, write
from .images import IMAGES
from .nodes import Node

MACHINE = Node("machine", IPv4Address("192.0.2.42"), "cpu", IMAGES["debian12"])
SPARE_FILE_SYSTEM = "/spare.ext4"

# What a loaded driver shows. Nothing is behind the device files.
_DRIVER = """\
[Service]
ExecStart=mount -t tmpfs tmpfs /sys/module
ExecStart=sh -c "mkdir /sys/module/nvidia && echo 580.95.05 > /sys/module/nvidia/version"
ExecStart=mknod -m 666 /dev/nvidia0 c 195 0
ExecStart=mknod -m 666 /dev/nvidia1 c 195 1
"""


def start() -> None:
    os.umask(0o022)
    host.prepare()
    qemu.prepare()
    image = real_packages.build_for_slurm() / "root"
    lifecycle.down()
    host.RUNNING.mkdir()
    network.create_hub()

    own = MACHINE.folder / "own"
    real_nodes.fill(own)
    real_nodes.add_network(own, MACHINE)
    real_nodes.add_gpus(own, qemu.SPARE_DEVICE, qemu.SECOND_SPARE_DEVICE)
    write(own / f"etc/systemd/system/{real_nodes.GPU_UNIT}.d/driver.conf", _DRIVER)
    run("mke2fs", "-q", "-t", "ext4", f"{own}{SPARE_FILE_SYSTEM}", "16M")
    disk = qemu.make_disk([own, image], MACHINE.folder)
    accelerator = qemu.accelerator_for(image / "vmlinuz")
    boot_loader, log = image / real_packages.BOOT_LOADER, MACHINE.folder / "log"
    real_nodes.wait_for(MACHINE, qemu.start(MACHINE.address, disk, boot_loader, accelerator, log))
