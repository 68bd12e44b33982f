"""Sends a reply, whole or as events, and cancels the work if the client leaves."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Protocol

from fastapi import Response
from fastapi.sse import format_sse_event
from starlette.types import Receive, Scope, Send

from draftcast.concurrency import cancel_all
from draftcast.errors import DraftcastError
from draftcast.server.errors import classify, error_response, json_response
from draftcast.server.fields import Json
from draftcast.server.work import Answer, Piece

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Wire(Protocol):
    """One API's shapes, for one reply."""

    def whole(self, answers: list[Answer]) -> Json: ...

    def piece(self, piece: Piece) -> Iterable[Json]: ...

    def answer(self, answer: Answer) -> Iterable[Json]:
        """The events for all of it that no piece has carried."""

    def end(self, answers: list[Answer]) -> Iterable[Json | str]: ...

    def failure(self, error: DraftcastError) -> Iterable[Json]: ...


class WorkResponse(Response):
    """Not a StreamingResponse, which sends its status before the work can fail."""

    def __init__(
        self, events: AsyncGenerator[Piece | Answer, None], wire: Wire, *, stream: bool
    ) -> None:
        super().__init__()
        self._events, self._wire, self._is_stream = events, wire, stream
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def client_left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        sending = asyncio.create_task(self._send(scope, receive, send))
        tasks = [sending, asyncio.create_task(client_left())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                sending.result()
        finally:
            await cancel_all(tasks)

    async def _send(self, scope: Scope, receive: Receive, send: Send) -> None:
        wire, answers = self._wire, []
        try:
            async with aclosing(self._events) as events:
                async for event in events:
                    if isinstance(event, Answer):
                        answers.append(event)
                    if self._is_stream:
                        await self._emit(
                            wire.answer(event) if isinstance(event, Answer) else wire.piece(event),
                            send,
                        )
        except DraftcastError as error:
            if not self._has_begun:
                return await error_response(*classify(error))(scope, receive, send)
            await self._emit(wire.failure(error), send)
        else:
            answers.sort(key=lambda answer: answer.index)
            if not self._is_stream:
                return await json_response(wire.whole(answers))(scope, receive, send)
            await self._emit(wire.end(answers), send)
        return await send({"type": "http.response.body"})

    async def _emit(self, events: Iterable[Json | str], send: Send) -> None:
        # The status waits for the first event, so that most failures still get their own.
        if not self._has_begun:
            self._has_begun = True
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        body = b"".join(map(_encode, events))
        await send({"type": "http.response.body", "body": body, "more_body": True})


def _encode(event: Json | str) -> bytes:
    if isinstance(event, str):
        return format_sse_event(data_str=event)
    return format_sse_event(data_str=json.dumps(event), event=event.get("type"))
