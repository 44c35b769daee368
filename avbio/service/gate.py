"""Every request passes here before a byte of its body is read: origin, key, load and size."""

import asyncio
import ipaddress
import secrets
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from avbio.core.errors import InputError
from avbio.service.outcomes import outcome
from avbio.service.state import Service

UPLOAD_PATHS = ("/v1/check", "/v1/compare", "/v1/signup", "/v1/login")
_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/static/", "/demo/")
_UPLOADS_A_WORKER = 8  # under way or waiting
_MOST_OF_A_KIND = 256
_SMALL_BODY_BYTES, _BODY_SECONDS = 1 << 16, 120
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
}
_REASONS = {
    401: "unauthorised",
    403: "origin",
    404: "not_found",
    408: "timeout",
    413: "past_limit",
    429: "busy",
    503: "unavailable",
}


def refusal(status: int, message: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return JSONResponse(outcome("error", _REASONS.get(status, "invalid"), message), status, headers)


def as_origin(text: str) -> str:
    """As a browser writes it."""
    with suppress(ValueError):
        parts = urlsplit(text.strip().lower())
        usual = {"http": 80, "https": 443}.get(parts.scheme)
        if usual and parts.hostname and "*" not in text and parts.path in ("", "/"):
            return f"{parts.scheme}://{parts.netloc.removesuffix(f':{usual}')}"
    raise InputError(f"an origin is a scheme and a host, as in https://example.com; got {text!r}")


def _is_own_page(origin: str, host: str | None) -> bool:
    """Only on loopback, since anyone can point a name of theirs at this server."""
    with suppress(ValueError):
        parts = urlsplit(origin)
        name = parts.hostname or ""
        return parts.netloc == host and (
            name == "localhost" or ipaddress.ip_address(name).is_loopback
        )
    return False


def _kind(scope: Scope) -> str:
    """Each has room of its own, so that those without a key cannot crowd the others out."""
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    if scope["type"] == "websocket":
        return "socket"
    if path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS):
        return "open"
    return "upload" if path in UPLOAD_PATHS else "management"


def _bounded(receive: Receive, most_bytes: float) -> Receive:
    end, count = time.monotonic() + _BODY_SECONDS, 0

    async def receive_more() -> Message:
        nonlocal count
        try:
            message = await asyncio.wait_for(receive(), end - time.monotonic())
        except asyncio.TimeoutError:
            raise HTTPException(408, "The request took too long to arrive.") from None
        if (count := count + len(message.get("body", b""))) > most_bytes:
            raise HTTPException(413, _too_large(most_bytes))
        return message

    return receive_more


def _too_large(most_bytes: float) -> str:
    return f"The request is larger than {most_bytes / 1e6:.3g} MB."


class Gate:
    def __init__(self, app: ASGIApp, service: Service, origins: set[str]) -> None:
        self._app, self._service, self._origins = app, service, origins

    def _most_bytes(self, kind: str) -> float:
        megabytes = self._service.settings.upload_megabytes
        return megabytes * 1e6 if kind == "upload" else _SMALL_BODY_BYTES

    def _objection(self, scope: Scope, kind: str) -> tuple[int, str] | None:
        headers, service = Headers(scope=scope), self._service
        origin, is_reading = headers.get("origin"), scope.get("method") in ("GET", "HEAD")
        is_listed = origin is None or origin in self._origins or (kind == "open" and is_reading)
        if not is_listed and not _is_own_page(str(origin), headers.get("host")):
            return 403, "This origin is not allowed. Start the server with --origin."
        scheme, _, key = headers.get("authorization", "").partition(" ")
        has_key = secrets.compare_digest(key.strip().encode(), service.settings.key.encode())
        if kind in ("upload", "management") and not (scheme.lower() == "bearer" and has_key):
            return 401, "This needs the header Authorization: Bearer, with the server's key."
        if service.is_draining and not is_reading:
            return 503, "The server is shutting down."
        room = _UPLOADS_A_WORKER * service.settings.workers if kind == "upload" else _MOST_OF_A_KIND
        if service.in_flight[kind] >= room:
            return 429, "The server is busy. Try again in a moment."
        if float(headers.get("content-length", 0)) > self._most_bytes(kind):
            return 413, _too_large(self._most_bytes(kind))
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        kind, metrics, started = _kind(scope), self._service.metrics, time.monotonic()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                route = getattr(scope.get("route"), "path", kind)
                metrics.requests.labels(route, message["status"]).inc()
                metrics.seconds.labels(route).observe(time.monotonic() - started)
            await send(message)

        if objection := self._objection(scope, kind):
            if kind == "socket":
                return await send({"type": "websocket.close"})
            return await refusal(*objection)(scope, receive, answer)
        self._service.in_flight[kind] += 1
        try:
            with metrics.in_flight.labels(kind).track_inprogress():
                body = receive if kind == "socket" else _bounded(receive, self._most_bytes(kind))
                await self._app(scope, body, answer)
        finally:
            self._service.in_flight[kind] -= 1
