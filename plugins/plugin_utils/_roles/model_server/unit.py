"""The model server's systemd unit."""

from __future__ import annotations

from pathlib import PurePosixPath

from ....module_utils._serving.guard import IMPORT_PATH
from ....module_utils._serving.server import ENVIRONMENT_FILE, NAME, PAUSED
from ....module_utils._storage.names import unit_name
from ..._state.items import Program
from ..._state.templates import render
from ..._state.unit_quoting import quote
from .options import Options

PROBE = Program("/usr/local/lib/gpufleet/model-server-probe.pyz", "_serving.probe")

_STOP_SECONDS = 30


def text(options: Options, gpus: int, python: str) -> str:
    probe, cache = [python, "-I", PROBE.path], PurePosixPath(options.cache)
    ready = [f"--address={options.address}", f"--port={options.port}", f"--path={options.health_path}"]
    ready += [f"--timeout={options.timeout}", *(["--has-key"] if options.has_key else [])]
    podman, arguments = [*_podman_options(cache), *options.podman_options], options.engine_arguments(gpus)
    if options.is_guarded:
        ready.append(f"--key-file={ENVIRONMENT_FILE}")
        python_path = ":".join(filter(None, (PROBE.path, options.python_path)))
        podman += [f"--volume={PROBE.path}:{PROBE.path}:ro", f"--env=PYTHONPATH={python_path}"]
        arguments.append(f"--middleware={IMPORT_PATH}")  # The last is the outermost.
    return render(
        "model_server/model-server.service",
        name=NAME,
        paused=PAUSED,
        cache=cache,
        mounts=[unit_name(str(path)) for path in (cache, *cache.parents[:-1])],
        before=map(quote, [*probe, "before", f"--port={options.port}"]),
        container=map(quote, [*podman, options.image, *arguments]),
        after=map(quote, [*probe, "after", *ready]),
        timeout=options.timeout,
        stop_seconds=_STOP_SECONDS,
    )


def _podman_options(cache: PurePosixPath) -> list[str]:
    return [
        f"--name={NAME}",
        "--pull=never",
        "--cgroups=no-conmon",
        "--log-driver=none",  # Its output reaches the journal through Podman's own.
        "--device=nvidia.com/gpu=all",
        "--security-opt=label=disable",  # SELinux lets no labelled container open a GPU.
        "--network=host",
        "--ipc=host",  # The workers of tensor parallelism share more memory than a container gets.
        f"--volume={cache}:{cache}",
        f"--env=XDG_CACHE_HOME={cache}",
        f"--env=HF_HOME={cache}/huggingface",
        f"--env-file={ENVIRONMENT_FILE}",
    ]
