"""Who may ask, and how much: checked before a request's body is read."""

import asyncio
import ipaddress
import json
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from affordant.web.policy import Policy

_STALL_SECONDS = 60  # a client that stops sending gives up its place in the queue
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; media-src blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # photos must not outlive the page in a browser's cache
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps({"detail": cause}), status, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy, self._queued = app, policy, 0
        self._too_large = f"the upload is over this server's limit of {policy.max_upload / 1e6:g} MB"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def limited() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(_STALL_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled") from None
            received += len(message.get("body", b""))
            if received > self._policy.max_upload:  # a chunked upload states no length
                raise HTTPException(413, self._too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_work = scope["path"].startswith("/v1/") and scope["method"] != "GET"
        if response := self._refuse(Headers(scope=scope), scope["path"], is_work):
            return await response(scope, receive, with_headers)
        self._queued += is_work
        try:
            return await self._app(scope, limited, with_headers)
        finally:
            self._queued -= is_work

    def _refuse(self, headers: Headers, path: str, is_work: bool) -> Response | None:
        host, token = headers.get("host", ""), self._policy.token
        # Another site can point its own name at 127.0.0.1. It can't know a token.
        if not token and not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            return refusal(403, "this server answers only to localhost, 127.0.0.1 and [::1]")
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "pages from other sites may not call this server")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_known = token and scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())
        if token and path.startswith("/v1/") and not is_known:
            cause = "open the address that the server printed, or send its token as `Authorization: Bearer TOKEN`"
            return refusal(401, cause, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self._policy.max_upload:
            return refusal(413, self._too_large)
        if is_work and self._queued >= self._policy.max_queue:
            return refusal(503, f"{self._queued} requests are waiting; try again shortly", {"Retry-After": "1"})
        return None
