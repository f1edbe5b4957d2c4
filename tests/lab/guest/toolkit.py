"""nvidia-ctk, as far as CDI goes. The real runtimes read, or refuse, the specification that it writes."""

import json
import os
import sys
from pathlib import Path

from . import kernel, mig, nvml

_OLDER_CDI = "no-additional-gids-for-device-nodes"
# By its path in a container: nvidia-smi and NVML, as the real one mounts them, and what the fake NVML reads.
_MOUNTED = {
    "/usr/bin/nvidia-smi": "/usr/lib/nvidia/nvidia-smi",
    "/run/lab-module": "/sys/module/nvidia",
    **{
        path: path
        for path in (
            "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1",
            "/usr/share/nvidia",
            "/etc/machine-id",
            str(kernel.STATE),
        )
    },
}


def ctk() -> None:
    if sys.argv[1:] != ["cdi", "generate"]:
        sys.exit("The lab's stand-in knows only `cdi generate`.")
    flags = set(filter(None, os.environ.get("NVIDIA_CTK_CDI_GENERATE_FEATURE_FLAGS", "").split(",")))
    if not (gpus := nvml.gpus()):
        sys.exit("No devices were found")

    def edits(*paths: str) -> dict[str, object]:
        return {"deviceNodes": [{"path": path} for path in dict.fromkeys(paths)]}

    # A GPU with MIG on is listed only by its MIG devices.
    files = {}
    for gpu in gpus:
        if not gpu.has_mig_on:
            files[str(gpu.minor)] = [f"/dev/nvidia{gpu.minor}"]
        for index, device in enumerate(gpu.devices):
            capabilities = mig.capability_files(gpu.minor, device.instance)
            files[f"{gpu.minor}:{index}"] = [f"/dev/nvidia{gpu.minor}", *capabilities]
    devices = {name: edits(*paths) for name, paths in files.items()}
    devices["all"] = edits(*(path for paths in files.values() for path in paths))
    mounts = [
        {"hostPath": outside, "containerPath": inside, "options": ["ro", "bind"]}
        for inside, outside in _MOUNTED.items()
        if Path(outside).exists()
    ]
    shared = edits("/dev/nvidiactl") | {"mounts": mounts}
    specification = {
        "cdiVersion": "0.5.0" if _OLDER_CDI in flags else "0.7.0",
        "kind": "nvidia.com/gpu",
        "devices": [{"name": name, "containerEdits": each} for name, each in devices.items()],
        "containerEdits": shared | ({} if _OLDER_CDI in flags else {"additionalGids": [44]}),
    }
    output = Path(os.environ["NVIDIA_CTK_CDI_OUTPUT_FILE_PATH"])
    output.parent.mkdir(exist_ok=True)
    output.write_text(json.dumps(specification, indent=2))  # JSON is YAML
