"""nvcc, and the program that it makes of `verify`'s source, which answers as the CUDA runtime would."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from . import kernel, nvml, services
from .hardware import this_machine

MISCOMPUTES = kernel.STATE / "miscomputes"  # A test writes a GPU's minor number into it.

_LIBRARY = Path("/usr/share/nvidia/nvml-version")
_FIRST_BRANCH = {"12": 525, "13": 580}
_ERRORS = {
    35: "cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime version",
    100: "cudaErrorNoDevice: no CUDA-capable device is detected",
    209: "cudaErrorNoKernelImageForDevice: no kernel image is available for execution on the device",
    802: "cudaErrorSystemNotReady: system not yet initialized",
    803: "cudaErrorSystemDriverMismatch: system has unsupported display driver / cuda driver combination",
}


def nvcc(release: str) -> None:
    if sys.argv[1:] in ([], ["--version"], ["-V"]):
        print(f"Cuda compilation tools, release {release}")
        return
    parser = argparse.ArgumentParser(prog="nvcc", allow_abbrev=False)
    parser.add_argument("-arch", choices=["all", "all-major"], required=True)
    parser.add_argument("-o", type=Path, required=True)
    parser.add_argument("source", type=Path)
    options = parser.parse_args()
    if options.source.suffix != ".cu" or "__global__" not in options.source.read_text():
        sys.exit(f"nvcc fatal   : Don't know what to do with '{options.source}'")
    options.o.write_text(
        f"#!/usr/bin/python3 -IS\nimport sys\nsys.path.append({str(Path(__file__).parents[1])!r})\n"
        f"from guest import cuda\ncuda.program({release!r})\n"
    )
    options.o.chmod(0o755)


def program(release: str) -> None:
    major, status = release.partition(".")[0], 0
    for minor in attach(major):
        address = this_machine().gpu_addresses[minor].upper()
        if major == "13" and not this_machine().has_gsp:
            print(f"{address} error 209 {_ERRORS[209]}")
            status = 1
        else:
            is_wrong = MISCOMPUTES.exists() and MISCOMPUTES.read_text().strip() == str(minor)
            print(f"{address} wrong {17 * is_wrong}")
            status |= is_wrong
    sys.exit(status)


def attach(major: str) -> list[int]:
    """What the runtime does at its start. Returns the minor numbers of the GPUs that it shows."""
    library = _LIBRARY.read_text() if _LIBRARY.exists() else "0"
    if int(library.partition(".")[0]) < _FIRST_BRANCH[major]:
        _fail(35)
    if kernel.loaded_version() is None:
        _fail(100)
    if kernel.loaded_version() != library:
        _fail(803)
    if not (minors := _visible(nvml.gpus())):
        _fail(100)
    is_down = {"node": not services.FABRIC_IS_UP.exists(), "others": services.FABRIC_IS_BROKEN.exists()}
    if is_down.get(this_machine().fabric_run_by):
        _fail(802)
    return minors


def _visible(gpus: list[nvml.Gpu]) -> list[int]:
    """Where there is a MIG device, a process gets only one device."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    whole = {gpu.uuid: gpu.minor for gpu in gpus if not gpu.has_mig_on}
    parts = {each.uuid: gpu.minor for gpu in gpus for each in gpu.devices}
    if chosen is None:
        return list(parts.values())[:1] or list(whole.values())
    names = {str(index): gpu.minor for index, gpu in enumerate(gpus)} | parts | whole
    return [names[name] for name in chosen.split(",") if name in names][: 1 if parts else None]


def _fail(code: int) -> NoReturn:
    print(f"all error {code} {_ERRORS[code]}")
    sys.exit(1)
