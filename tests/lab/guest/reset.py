"""`nvidia-smi --gpu-reset`. The real program makes this one call by functions that no header describes."""

import argparse
import os
import sys
from typing import NoReturn

from . import faults, nvml, services
from .hardware import this_machine

_NOT_SUPPORTED, _NOT_ROOT, _NOT_FOUND, _OTHER_ERROR = 3, 4, 6, 255


def main() -> None:
    parser = argparse.ArgumentParser(prog="nvidia-smi", allow_abbrev=False)
    parser.add_argument("-r", "--gpu-reset", action="store_true", required=True)
    parser.add_argument("-i", type=str.lower)
    targets = parser.parse_args().i
    machine, gpus = this_machine(), nvml.gpus()
    if os.geteuid():
        _fail(_NOT_ROOT, "Insufficient Permissions")
    by_name = {
        name: gpu for index, gpu in enumerate(gpus) for name in (str(index), machine.gpu_addresses[gpu.minor])
    }
    if not gpus or (targets and not set(targets.split(",")) <= set(by_name)):
        _fail(_NOT_FOUND, "No devices were found")
    chosen = [by_name[name] for name in targets.split(",")] if targets else gpus
    for gpu in chosen:
        if nvml.library().labDeviceIsInUse(gpu.handle):
            cause = f"{_label(gpu)}: In use by another client"
            _fail(_OTHER_ERROR, f"The following GPUs could not be reset:\n  {cause}")
    # Fabric manager is not running, or it would have held the GPU.
    if machine.nvswitches and not machine.reports_fabric and len(chosen) < machine.gpus:
        _fail(_NOT_SUPPORTED, "GPUs that are connected to an NVSwitch must be reset together.")
    for gpu in chosen:
        faults.reset(gpu.minor)
        nvml.library().labDeviceReset(gpu.handle)
        print(f"{_label(gpu)} was successfully reset.")
    services.FABRIC_IS_UP.unlink(missing_ok=True)
    print("All done.")


def _label(gpu: nvml.Gpu) -> str:
    return f"GPU 0000{this_machine().gpu_addresses[gpu.minor].upper()}"


def _fail(status: int, message: str) -> NoReturn:
    print(message)
    sys.exit(status)
