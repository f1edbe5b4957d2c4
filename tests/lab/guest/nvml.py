"""What the other stand-ins ask of the fake NVML, as the real programs ask the real one."""

import ctypes
import sys
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

_MOST_TEXT = 96


class MigDevice(NamedTuple):
    uuid: str
    instance: int


class Gpu(NamedTuple):
    handle: ctypes.c_void_p
    minor: int
    uuid: str
    has_mig_on: bool
    devices: list[MigDevice]


@cache
def library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        sys.exit("failed to initialize NVML: ERROR_LIBRARY_NOT_FOUND")


def gpus() -> list[Gpu]:
    """Those that this process may open."""
    if code := library().nvmlInit_v2():
        sys.exit(f"Failed to initialize NVML: nvmlReturn_t {code}")
    return [_gpu(handle) for handle in _handles("nvmlDeviceGetHandleByIndex_v2")]


def _gpu(handle: ctypes.c_void_p) -> Gpu:
    devices = [
        MigDevice(_uuid(each), _number("nvmlDeviceGetGpuInstanceId", each))
        for each in _handles("nvmlDeviceGetMigDeviceHandleByIndex", handle)
    ]
    mode = _number("nvmlDeviceGetMigMode", handle, ctypes.byref(ctypes.c_uint()))
    return Gpu(handle, _number("nvmlDeviceGetMinorNumber", handle), _uuid(handle), bool(mode), devices)


def _handles(function: str, *parent: ctypes.c_void_p) -> Iterator[ctypes.c_void_p]:
    for index in count():
        handle = ctypes.c_void_p()
        if library()[function](*parent, index, ctypes.byref(handle)):
            return
        yield handle


def _number(function: str, handle: ctypes.c_void_p, *further: object) -> int:
    """0 where the GPU does not support it."""
    number = ctypes.c_uint()
    library()[function](handle, ctypes.byref(number), *further)
    return number.value


def _uuid(handle: ctypes.c_void_p) -> str:
    text = ctypes.create_string_buffer(_MOST_TEXT)
    library().nvmlDeviceGetUUID(handle, text, _MOST_TEXT)
    return text.value.decode()
