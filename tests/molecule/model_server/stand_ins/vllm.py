#!/usr/bin/python3
"""`vllm serve`, as far as its arguments, its key, its GPUs and its ways of failing go.

Like the real one it listens everywhere by default, and only once the model is loaded.
"""

import argparse
import importlib
import json
import os
import signal
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HEADS = 32
LOADING_SECONDS = {"lab/small": 1, "lab/large": 5, "lab/gated": 1, "lab/endless": 3600}
GUARDED = ("/v1", "/v2", "/inference", "/cohere")


def parse():
    parser = argparse.ArgumentParser(prog="vllm")
    serve = parser.add_subparsers(required=True).add_parser("serve")
    serve.add_argument("model")
    serve.add_argument("--host", default="")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--tensor-parallel-size", "-tp", type=int, default=1)
    serve.add_argument("--served-model-name", nargs="+")
    serve.add_argument("--max-model-len", type=int)
    serve.add_argument("--override-generation-config", type=json.loads)
    serve.add_argument("--middleware", action="append", default=[])
    return parser.parse_args()


def fail(cause):
    """The cause comes from a worker, a long traceback before the end."""
    print(f"(EngineCore pid=7) ERROR [core.py] {cause}", flush=True)
    print('(APIServer pid=1)   File "entry.py", line 1, in run_server\n' * 60, end="", flush=True)
    sys.exit("(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.")


def load(options):
    """Returns the open GPUs."""
    gpus, size = sorted(Path("/dev").glob("nvidia[0-9]*")), options.tensor_parallel_size
    if size > len(gpus):
        fail(f"ValueError: World size ({size}) is larger than the number of available GPUs ({len(gpus)})")
    if HEADS % size:
        fail(f"ValueError: {HEADS} attention heads must be divisible by tensor parallel size ({size}).")
    if options.model not in LOADING_SECONDS:
        fail(f"ValueError: Invalid repository ID or local directory specified: '{options.model}'.")
    token = os.environ.get("HF_TOKEN", "")
    if options.model == "lab/gated" and not token.startswith("hf_"):
        fail(f"OSError: You are trying to access a gated repo. Invalid header value 'Bearer {token}'")
    home = Path(os.environ.get("HF_HOME", "/root/.cache/huggingface"))
    (home / "hub" / f"models--{options.model.replace('/', '--')}").mkdir(parents=True, exist_ok=True)
    opened = [os.open(gpu, os.O_PATH) for gpu in gpus[:size]]  # No driver is behind the lab's files.
    time.sleep(LOADING_SECONDS[options.model])
    return opened


async def routes(scope, _, send):
    key, names = os.environ.get("VLLM_API_KEY"), options.served_model_name or [options.model]
    answers = {
        ("GET", "/health"): (200, {}),
        ("GET", "/metrics"): (200, {}),
        ("GET", "/version"): (200, {}),
        ("GET", "/v1/models"): (200, {"data": [{"id": name, "gpus": len(gpus)} for name in names]}),
        ("POST", "/v1/completions"): (400, {"error": "The stand-in completes nothing."}),
    }
    status, answer = answers.get((scope["method"], scope["path"]), (404, {}))
    given = dict(scope["headers"]).get(b"authorization")
    if key and scope["path"].startswith(GUARDED) and given != f"Bearer {key}".encode():
        status, answer = 401, {"error": "Unauthorized"}
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body", "body": json.dumps(answer).encode()})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        async def send(message):
            if "status" in message:
                self.send_response(message["status"])
                self.end_headers()
            self.wfile.write(message.get("body", b""))

        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = [(name.lower().encode(), value.encode()) for name, value in self.headers.items()]
        scope = {"type": "http", "method": self.command, "path": self.path, "headers": headers}
        with suppress(StopIteration):  # Nothing waits, so there is no need of a loop.
            app(scope, None, send).send(None)

    do_POST = do_GET


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    options = parse()
    gpus, app = load(options), routes
    for module, _, name in (each.rpartition(".") for each in options.middleware):
        app = getattr(importlib.import_module(module), name)(app)
    ThreadingHTTPServer((options.host, options.port), Handler).serve_forever()
