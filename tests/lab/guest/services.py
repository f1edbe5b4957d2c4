"""nvidia-persistenced, nvidia-modprobe, and the daemons of the fabric."""

import argparse
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

from . import infiniband, kernel, mig
from .hardware import this_machine

# The fake NVML reads the first three.
PERSISTENCE_IS_ON = kernel.STATE / "persistence"
FABRIC_IS_UP = kernel.STATE / "fabric"  # As on an H100, it stays when the daemon stops.
FABRIC_IS_BROKEN = kernel.STATE / "fabric-broken"  # A test makes it, where others run the fabric.
IMEX_PEERS = kernel.STATE / "imex-peers"  # the list that the daemon read at its start

_NVLSM = Path("/opt/nvidia/nvlsm/sbin/nvlsm")
_SUBNET_IS_UP = kernel.STATE / "subnet"


def persistenced(version: str) -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--persistence-mode", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    if kernel.loaded_version() != version:
        sys.exit("Failed to query NVIDIA devices.")
    _hold_gpus()
    if options.persistence_mode:
        PERSISTENCE_IS_ON.touch()
    _serve_until_stopped()
    PERSISTENCE_IS_ON.unlink(missing_ok=True)


def start_fabric_manager() -> None:
    """The unit's script. Without mlx5_ib it sees no switch port, and takes the board for an older one."""
    if this_machine().switch_ports and infiniband.is_loaded("mlx5_ib"):
        if not shutil.which("ibstat"):
            sys.exit('"ibstat" command not found')
        if not infiniband.is_loaded("ib_umad"):
            sys.exit('Kernel module "ib_umad" has not been loaded, fabric manager cannot start')
        if not _NVLSM.exists():
            sys.exit(f'"{_NVLSM}" does not exist')
        subprocess.run([_NVLSM], check=True)
    os.execv("/usr/bin/nv-fabricmanager", ["nv-fabricmanager"])


def subnet_manager() -> None:
    if not this_machine().switch_ports or not all(map(infiniband.is_loaded, infiniband.MODULES)):
        sys.exit("No local ports detected!")
    _SUBNET_IS_UP.touch()
    _serve_until_stopped()
    _SUBNET_IS_UP.unlink()


def fabric_manager() -> None:
    _require_driver(Path("/usr/share/nvidia/nvswitch/driver-interface"))
    if not this_machine().nvswitches and not _SUBNET_IS_UP.exists():
        sys.exit("The query for NVSwitch devices failed: Nothing to do [NV_WARN_NOTHING_TO_DO]")
    _hold_gpus()
    FABRIC_IS_UP.touch()
    _serve_until_stopped()


def imex() -> None:
    """It reads its peers once, and listens on the address among them that is its own. It contacts none."""
    parser = argparse.ArgumentParser()
    parser.add_argument("-c", type=Path, required=True)
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", parser.parse_args().c.read_text()))
    _require_driver(Path("/usr/share/nvidia/imex/driver-interface"))
    peers = Path(settings["IMEX_NODE_CONFIG_FILE"])
    if not peers.exists():
        sys.exit(f"Failed to open the node configuration file {peers}")
    listeners = [_listen(address, int(settings["SERVER_PORT"])) for address in peers.read_text().splitlines()]
    if not any(listeners):
        sys.exit(f"No address in {peers} is this node's")
    _hold_gpus()
    IMEX_PEERS.write_text(peers.read_text())
    _serve_until_stopped()
    IMEX_PEERS.unlink()


def modprobe() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("-u", action="store_true")
    parser.add_argument("-c", type=int)
    parser.add_argument("-f", action="append", default=[])
    options = parser.parse_args()
    if options.c is None and not options.f:
        parser.error("The lab's stand-in needs -c or -f.")
    kernel.insmod()
    if options.c is not None:
        kernel.create_device_files(uvm=options.u)
    for path in options.f:
        mig.create_capability_file(path)


def _require_driver(interface: Path) -> None:
    version, loaded = interface.read_text(), kernel.loaded_version()
    if loaded is None:
        sys.exit("The NVIDIA driver is not loaded.")
    if loaded != version:
        sys.exit(f"Driver interface version {version} does not match with driver version {loaded}.")


def _listen(address: str, port: int) -> socket.socket | None:
    family = socket.AF_INET6 if ip_address(address).version == 6 else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family)
    except OSError:
        return None


def _hold_gpus() -> None:
    """The real daemons keep the GPUs open, and must not be taken for users' jobs."""
    kernel.create_device_files()
    for minor in range(this_machine().gpus):
        os.open(f"/dev/nvidia{minor}", os.O_PATH)


def _serve_until_stopped() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    if os.fork():
        os._exit(0)
    signal.sigwait({signal.SIGTERM})
