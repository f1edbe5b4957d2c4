import asyncio
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError
from ansible_collections.gpufleet.cluster.plugins.module_utils._serving import engine_log, guard, probe

RUNNING = Path("/proc/self")


@pytest.fixture
def engine():
    """It gives its `status` to every request, but for those in `by_path`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(server.by_path.get(self.path, server.status))

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.by_path = {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_an_engine_that_listens_while_it_loads_is_not_ready(engine):
    engine.status = 503
    with pytest.raises(NodeError, match="/health gives 503"):
        probe.wait(*engine.server_address, "/health", 0, RUNNING, has_key=False)
    engine.status = 200
    probe.wait(*engine.server_address, "/health", 0, RUNNING, has_key=False)


def test_an_engine_that_has_ended_is_not_waited_for(engine, tmp_path):
    engine.status = 503
    with pytest.raises(NodeError, match="ended before it answered"):
        probe.wait(*engine.server_address, "/health", 2, tmp_path / "gone", has_key=False)


def test_a_port_in_use_is_refused(engine):
    with pytest.raises(NodeError, match="Another program listens"):
        probe.check_free(engine.server_port)


def test_a_key_must_be_asked_for(engine):
    engine.status = 400
    with pytest.raises(NodeError, match="gives 400, not 401"):
        probe.check_closed(*engine.server_address, has_key=True)
    engine.status = 401
    probe.check_closed(*engine.server_address, has_key=True)


def test_an_engine_that_ignores_the_guard_is_refused(engine):
    engine.status, engine.by_path = 401, {"/version": 200}
    with pytest.raises(NodeError, match="gives 200, not 401, to /version"):
        probe.check_closed(*engine.server_address, has_key=True, is_guarded=True)
    engine.by_path = {}
    probe.check_closed(*engine.server_address, has_key=True, is_guarded=True)


PREFLIGHT = {b"origin": b"http://a.example", b"access-control-request-method": b"POST"}


@pytest.mark.parametrize(
    ("kind", "method", "headers", "answer"),
    [
        ("http", "POST", {b"authorization": b"Bearer the-key"}, "passed on"),
        ("websocket", None, {b"authorization": b"bearer the-key"}, "passed on"),
        ("http", "OPTIONS", PREFLIGHT, "passed on"),
        ("lifespan", None, {}, "passed on"),
        ("http", "GET", {}, 401),
        ("http", "GET", {b"authorization": b"Bearer the-ke\xff"}, 401),
        ("http", "GET", {b"authorization": b"Basic the-key"}, 401),
        ("http", "OPTIONS", {}, 401),
        ("http", "POST", PREFLIGHT, 401),
        ("websocket", None, {}, "websocket.close"),
    ],
)
def test_the_guard_passes_on_only_what_has_the_key(monkeypatch, kind, method, headers, answer):
    async def send(message):
        sent.append(message.get("status", message["type"]))

    async def app(*_):
        sent.append("passed on")

    sent = []
    monkeypatch.setenv("VLLM_API_KEY", "the-key")
    asyncio.run(
        guard.RequireKey(app)({"type": kind, "method": method, "headers": headers.items()}, None, send)
    )
    assert sent[0] == answer
    assert "passed on" not in sent[1:]


def test_without_a_key_only_loopback_will_do(engine):
    probe.check_closed(*engine.server_address, has_key=False)
    with socket.create_server(("0.0.0.0", 0)) as everywhere, pytest.raises(NodeError, match=r"on 0\.0\.0\.0"):
        probe.check_closed("127.0.0.1", everywhere.getsockname()[1], has_key=False)


def test_an_open_engine_is_refused_while_the_health_path_gives_no_200(engine, monkeypatch):
    engine.status = 404
    with pytest.raises(NodeError, match="gives 404, not 401"):
        probe.wait(*engine.server_address, "/wrong", 2, RUNNING, has_key=True)
    monkeypatch.setattr(probe, "listeners", lambda _: ["0.0.0.0"])
    with pytest.raises(NodeError, match=r"on 0\.0\.0\.0"):
        probe.wait(*engine.server_address, "/wrong", 2, RUNNING, has_key=False)


@pytest.mark.parametrize("status", [401, 503])
def test_an_engine_that_loads_is_not_taken_for_open(engine, status):
    engine.status = status
    with pytest.raises(NodeError, match="raise model_server_timeout"):
        probe.wait(*engine.server_address, "/health", 0, RUNNING, has_key=True)


def test_the_cause_is_found_far_above_the_end_and_shows_no_secret():
    log = [
        "INFO Loading",
        'File "a.py", line 1: raise ValueError(f"no: {x}")',
        *["\x1b[1;36m(Worker)\x1b[0m OSError: hf_SECRET is refused 1 time"] * 8,
        *(f"frame {number}" for number in range(100)),
    ]
    lines = engine_log.excerpt("\n".join(log), "HF_TOKEN=hf_SECRET\nN=1\n").splitlines()
    assert lines == ["(Worker) OSError: ******** is refused 1 time", *log[-5:]]
