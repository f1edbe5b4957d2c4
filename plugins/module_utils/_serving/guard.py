"""ASGI middleware for vLLM, which by itself asks for no key on /invocations, /metrics and more."""

from __future__ import annotations

import hmac
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

KEY_VARIABLE = "VLLM_API_KEY"
IMPORT_PATH = "gpufleet._serving.guard.RequireKey"  # in the probe's archive

_PREFLIGHT = {b"origin", b"access-control-request-method"}
_HEADERS = [(b"content-type", b"application/json"), (b"www-authenticate", b"Bearer")]

Send = Callable[[Mapping[str, Any]], Awaitable[None]]


class RequireKey:
    def __init__(self, app: Callable[[Mapping[str, Any], object, Send], Awaitable[None]]) -> None:
        self._app, self._key = app, os.environ[KEY_VARIABLE].encode()

    async def __call__(self, scope: Mapping[str, Any], receive: object, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(scope.get("method"), dict(scope["headers"])):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 401, "headers": _HEADERS})
            await send({"type": "http.response.body", "body": b'{"error":"Unauthorized"}'})

    def _admits(self, method: str | None, headers: Mapping[bytes, bytes]) -> bool:
        # A browser sends no key with a CORS preflight, which vLLM answers before it looks at the path.
        if method == "OPTIONS" and _PREFLIGHT.issubset(headers):
            return True
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(given, self._key)
