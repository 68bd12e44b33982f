"""Turns a request away before any work: wrong host or key, too large, or one too many."""

import asyncio
import hmac
import ipaddress
import re
from collections.abc import Collection

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from draftcast.server.errors import ErrorResponse
from draftcast.server.limits import Limits

_BODY_SECONDS = 60


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _has_key(request: Request, key: str) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    given = token if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", "")
    return any(hmac.compare_digest(each.strip().encode("latin-1"), key.encode()) for each in given)


class Guard:
    """`hosts` are the names allowed beside loopback's; None allows any."""

    def __init__(
        self, app: ASGIApp, limits: Limits, api_key: str | None, hosts: Collection[str] | None
    ) -> None:
        self._app = app
        self._limits = limits
        self._key = api_key
        self._hosts = hosts
        self._admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if refusal := self._check_caller(request):
            return await refusal(scope, receive, send)
        if request.method != "POST":
            return await self._app(scope, receive, send)
        if refusal := self._check_work(request):
            return await refusal(scope, receive, send)
        self._admitted += 1
        try:
            await self._with_body(request, send)
        finally:
            self._admitted -= 1
        return None

    def _check_caller(self, request: Request) -> Response | None:
        # A web page can point a name of its own at 127.0.0.1, but cannot hide that name.
        host = re.sub(r":\d+$", "", request.headers.get("host", "")).lower()
        if self._hosts is not None and not is_loopback(host) and host not in self._hosts:
            return ErrorResponse(
                403, "host_not_allowed", "This Host is not allowed; see --allow-host."
            )
        if self._key and request.scope["path"] != "/health" and not _has_key(request, self._key):
            message = (
                "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`, or as "
                "`x-api-key: KEY`."
            )
            headers = {"WWW-Authenticate": "Bearer"}
            return ErrorResponse(401, "invalid_api_key", message, headers=headers)
        return None

    def _check_work(self, request: Request) -> Response | None:
        if int(request.headers.get("content-length", 0)) > self._limits.body_bytes:
            return self._too_large()
        if self._admitted >= self._limits.queue:
            message = f"The queue is full, at {self._limits.queue} requests (--max-queue). Retry."
            return ErrorResponse(429, "queue_full", message, headers={"Retry-After": "1"})
        return None

    async def _with_body(self, request: Request, send: Send) -> None:
        """A chunked body states no length, so it is counted as it comes."""
        scope, receive, body = request.scope, request.receive, bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > self._limits.body_bytes:
                        return await self._too_large()(scope, receive, send)
        except ClientDisconnect:
            return None
        except TimeoutError:
            message = f"The body took more than {_BODY_SECONDS} seconds to come."
            return await ErrorResponse(408, "timeout", message)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _too_large(self) -> Response:
        message = f"The body is larger than {self._limits.body_bytes:,} bytes (--max-body)."
        return ErrorResponse(413, "body_too_large", message)
