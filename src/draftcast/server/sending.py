"""Sends a reply, whole or as events, and cancels the work if the client leaves or stalls."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from typing import Protocol

from fastapi import Response
from fastapi.sse import format_sse_event
from starlette.types import Message, Receive, Scope, Send

from draftcast.concurrency import cancel_all
from draftcast.errors import DraftcastError, EngineError
from draftcast.server.answers import Answer, Piece
from draftcast.server.errors import ErrorResponse, classify, json_response
from draftcast.server.fields import Json

_READ_SECONDS = 60
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class _StalledError(Exception):
    """The client has stopped reading, and would keep its place in the queue for ever."""


class Wire(Protocol):
    """One API's shapes, for one reply."""

    def whole(self, answers: list[Answer]) -> Json: ...

    def piece(self, piece: Piece) -> Iterable[Json]: ...

    def answer(self, answer: Answer) -> Iterable[Json]:
        """The events that end it. Pieces have carried all of its text."""

    def end(self, answers: list[Answer]) -> Iterable[Json | str]: ...

    def failure(self, error: DraftcastError) -> Iterable[Json]: ...


class WorkResponse(Response):
    """Not a StreamingResponse, which sends its status before the work can fail."""

    def __init__(
        self,
        events: AsyncGenerator[Piece | Answer, None],
        wire: Wire,
        time_is_up: asyncio.Event,
        *,
        stream: bool,
    ) -> None:
        super().__init__()
        self._events, self._wire, self._is_stream = events, wire, stream
        self._time_is_up = time_is_up
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def client_left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        sending = asyncio.create_task(self._send(scope, receive, _within(_READ_SECONDS, send)))
        stopping = asyncio.create_task(self._time_is_up.wait())
        tasks = [sending, stopping, asyncio.create_task(client_left())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_all(tasks)
        with suppress(_StalledError):  # An unfinished reply closes its connection.
            if sending in done:
                sending.result()
            elif stopping in done and (self._is_stream or not self._has_begun):
                error = EngineError("The server is stopping. Send the request again.")
                await self._fail(error, scope, receive, _within(1, send))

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
            return await self._fail(error, scope, receive, send)
        answers.sort(key=lambda answer: answer.index)
        if not self._is_stream:
            self._has_begun = True
            return await json_response(wire.whole(answers))(scope, receive, send)
        await self._emit(wire.end(answers), send)
        return await send({"type": "http.response.body"})

    async def _fail(
        self, error: DraftcastError, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if not self._has_begun:
            return await ErrorResponse(*classify(error))(scope, receive, send)
        await self._emit(self._wire.failure(error), send)
        return await send({"type": "http.response.body"})

    async def _emit(self, events: Iterable[Json | str], send: Send) -> None:
        # The status waits for the first event, so that most failures still get their own.
        if not self._has_begun:
            self._has_begun = True
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        body = b"".join(map(_encode, events))
        await send({"type": "http.response.body", "body": body, "more_body": True})


def _within(seconds: float, send: Send) -> Send:
    async def timed(message: Message) -> None:
        try:
            async with asyncio.timeout(seconds):
                await send(message)
        except TimeoutError:
            raise _StalledError from None

    return timed


def _encode(event: Json | str) -> bytes:
    if isinstance(event, str):
        return format_sse_event(data_str=event)
    return format_sse_event(data_str=json.dumps(event), event=event.get("type"))
