"""Which packages make up which part of the stack, under NVIDIA's names and the distributions'."""

from __future__ import annotations

import re
from collections.abc import Mapping


def either(*patterns: str) -> str:
    """One regular expression for all.

    Compiling these was a fifth of a host's plan. On import that is done once, and not in each host's worker.
    """
    return re.compile("|".join(f"(?:{each})" for each in patterns) if patterns[1:] else patterns[0]).pattern


# Wide enough for every part, for asking a node or a repository.
PATTERNS = ["*nvidia*", "*cuda*", "*cudnn*", "lib[cn][uvp]*", "libnccl*", "gds-*"]
PATTERNS += ["*dcgm*", "datacenter-gpu-manager*", "nv-hostengine*", "nvlink5*", "nvlsm"]

FABRIC = either(
    r"(nvidia-fabric-?manager|nvidia-imex|libnvidia-(fmdrv|imex|nscq)|libnvsdm|nvlink5|nvlsm"
    r"|cuda-drivers-fabricmanager).*"
)
CONTAINER_TOOLKIT = either(r"(lib)?nvidia-container.*")
DCGM = either(r"datacenter-gpu-manager.*|libdcgm.*|dcgmi|nv-hostengine.*")
CUDA = either(
    r"cuda(-toolkit)?|(cuda|libcu|libnpp|libnv|gds)[\w-]*-1\d-\d+(-config-common)?|libnccl.*|(lib)?cudnn.*"
)
DRIVER = either(
    rf"(?!(?:{FABRIC}|{CONTAINER_TOOLKIT})$|.*egl-(wayland|gbm|x11|xcb|xlib))"
    r"(nvidia-(alternative|compute-utils|dkms|driver|firmware|headless|kernel|kmod|libXNVCtrl|modprobe|open"
    r"|persistenced|settings|smi|tesla|utils|xconfig).*|libnvidia-.*|libcuda(debugger)?1|libnv(cuvid|optix)1"
    r"|cuda-drivers.*|firmware-nvidia-gsp.*|kmod-nvidia-.*|linux-(modules|objects)-nvidia-\d{3}\b.*"
    r"|(xorg-x11|xserver-xorg-video)-nvidia.*)"
)
# As in 0ubuntu0.24.04.1 and 0ubuntu1.24.04.1. NVIDIA's own end in ubuntu1.
UBUNTUS_REVISION = re.compile(r"ubuntu\d+\.")


def of(pattern: str, packages: Mapping[str, str]) -> dict[str, str]:
    return {name: version for name, version in packages.items() if re.fullmatch(pattern, name)}


def without_transitional(packages: Mapping[str, str]) -> dict[str, str]:
    """Ubuntu retires a branch by emptying its packages, which then depend on a later branch's.

    Real ones of two branches conflict, so one of Ubuntu's that is installed beside a later namesake is empty.
    """
    branched = {name: found for name in packages if (found := re.fullmatch(r"(.+?)-(\d{3})(-.*)?", name))}

    def is_transitional(name: str) -> bool:
        own = branched.get(name)
        if not own or not UBUNTUS_REVISION.search(packages[name]):
            return False
        return any(other[1] == own[1] and other[2] > own[2] for other in branched.values())

    return {name: version for name, version in packages.items() if not is_transitional(name)}
