"""What every request passes before any of its body is read, and the metrics of all requests."""

import hmac
import ipaddress
import time
from collections.abc import Collection

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1 << 20
# These hold nothing of the model's data.
OPEN_PATHS = ("/health", "/docs", "/openapi.json")
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(
        self, app: ASGIApp, token: str | None, paths: Collection[str], registry: CollectorRegistry
    ) -> None:
        self._app, self._token, self._paths = app, token, paths
        self._requests = Counter(
            "rapidsrec_requests", "Requests answered", ["path", "status"], registry=registry
        )
        self._seconds = Histogram(
            "rapidsrec_request_seconds", "Time taken", ["path"], registry=registry, buckets=SECONDS
        )

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "localhost")
        if self._token is None and not (is_loopback(host) or is_loopback(host.rpartition(":")[0])):
            # A web page could otherwise reach us, through a name of its own that points here.
            return 403, "without a token, the server answers only to localhost"
        if self._token is not None and path not in OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.encode("latin-1"), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                return 401, "send the token as `Authorization: Bearer TOKEN`"
        if "transfer-encoding" in headers:
            return 411, "a body needs a Content-Length"
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return 413, f"a body may have at most {MOST_BYTES:,} bytes"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, answer = time.perf_counter(), 500, self._app
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            challenge = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else {}
            answer = JSONResponse({"detail": refusal[1]}, refusal[0], challenge)

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await answer(scope, receive, noting_status)
        finally:
            path = scope["path"] if scope["path"] in self._paths else "other"
            self._requests.labels(path, status).inc()
            self._seconds.labels(path).observe(time.perf_counter() - started)
