"""The engine protocol over HTTP."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from draftcast.concurrency import Bridge
from draftcast.constraints import Constraint
from draftcast.engines.protocol import (
    Answering,
    Drafting,
    EngineEvent,
    Generation,
    Prefill,
    Profile,
    Projecting,
    Request,
    Rewind,
    Token,
)
from draftcast.engines.remote.body import begun, may_reason
from draftcast.engines.remote.connection import Connection
from draftcast.engines.remote.discovery import discover
from draftcast.engines.remote.failures import CrowdedError
from draftcast.engines.remote.reply import StreamedReply
from draftcast.engines.remote.sender import Sender
from draftcast.errors import EngineError, TruncatedError

_ROOM, _LARGE_ROOM = 8192, 32768  # Tokens beyond a budget, for reasoning that a reply leaves out.
_FOR_LABELS = 10  # Alternatives.
_CROWDED_PAUSES = (1.0, 4.0, 16.0)  # The most seconds before each further try.


class RemoteEngine:
    """Its connections live on a loop of their own, so that callers may use any."""

    def __init__(
        self,
        base_url: str,
        model: str | None,
        *,
        engine: str | None,
        api_key: str | None,
        context: int | None,
        timeout: float,
        replicas: int | None,
    ) -> None:
        self._connection = Connection(base_url, api_key, timeout)
        self._bridge = Bridge()
        self._is_closed = False
        try:
            host, model, size = self._bridge.run(discover(self._connection, engine, model))
        except BaseException:
            self.close()
            raise
        self.profile = Profile(
            model,
            host.name,
            model,
            size,
            tax="on request" if host.can_score else "never",
            logprobs="logprobs" not in host.lacks,
            can_close=False,
            can_continue=host.continuing is not None,
            context=context,
            may_see=True,
        )
        self._host = host
        self._sender = Sender(self._connection, host, model, context, replicas)
        self._has_shown_logprobs = False

    async def prepare(self, constraint: Constraint[Any]) -> None:
        await asyncio.to_thread(self._sender.format, constraint)

    async def check_health(self) -> None:
        path = "/health" if self._host.has_health_page else f"{self._connection.api}/models"
        await self._bridge.wait(self._connection.check(path))

    def generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        if self._is_closed:
            raise EngineError("The engine is closed.")
        if request.constraint and request.constraint.has_labels:  # For their probabilities.
            request = replace(request, alternatives=max(request.alternatives, _FOR_LABELS))
        return self._bridge.relay(self._generate(request))

    async def _generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        """A request that is crowded out is made again. Free text cannot be taken back, so it goes
        on from where it was cut off.
        """
        kept: list[Token] = []
        for pause in (*_CROWDED_PAUSES, None):
            sent: list[Token] = []
            try:
                async with aclosing(self._with_room(request)) as events:
                    async for event in events:
                        if isinstance(event, Token):
                            sent.append(event)
                        yield _after(kept, event) if isinstance(event, Generation) else event
                return
            except (LookupError, TypeError, AttributeError) as error:
                raise EngineError(
                    f"The server's reply has an unexpected shape: {error!r}."
                ) from error
            except CrowdedError:
                can_go_on = self.profile.can_continue and not any(t.is_set_apart for t in sent)
                if pause is None or (sent and not request.constraint and not can_go_on):
                    raise
            if isinstance(stage := request.stage, Projecting):
                yield Rewind(0)
            else:
                kept += sent
                stage = replace(stage, begun=(*stage.begun, *(token.data for token in sent)))
                left = max(1, request.max_tokens - len(sent))
                request = replace(request, stage=stage, max_tokens=left)
            await asyncio.sleep(random.uniform(0, pause))  # All at once would fill it again.

    async def _with_room(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        """Reasoning that is left out of a draft or an output must not use up its budget.

        Free text has the caller's own budget, which stands.
        """
        is_long = request.effort in ("high", "xhigh") and not request.constraint
        rooms = [0, _LARGE_ROOM if is_long else _ROOM]
        if (
            isinstance(request.stage, Answering)
            or begun(request)
            or not self._host.may_hide_reasoning
        ):
            rooms = rooms[:1]
        elif may_reason(self._host, request):
            rooms = rooms[1:]
        form = self._sender.format(request.constraint) if request.constraint else None
        spent, written = Prefill(0, 0), 0
        for room in rooms:
            reply = StreamedReply(request, form, self._host.may_echo)
            async with aclosing(self._reply(reply, room, room == rooms[-1])) as events:
                async for event in events:
                    if isinstance(event, Prefill):
                        event = Prefill(
                            spent.prompt_tokens + event.prompt_tokens,
                            spent.cached_tokens + event.cached_tokens,
                        )
                    elif isinstance(event, Generation):
                        yield replace(event, written=event.written and event.written + written)
                        return
                    yield event
            spent, written = reply.prefill or spent, reply.written or 0

    async def _reply(
        self, reply: StreamedReply, room: int, is_last: bool
    ) -> AsyncGenerator[EngineEvent, None]:
        """Gives no `Generation` if reasoning took the whole budget, and another try is to come."""
        request, counted, sent = reply.request, None, 0
        async with aclosing(self._sender.stream(request, request.max_tokens + room)) as deltas:
            async for delta in deltas:
                reply.add(delta)
                if reply.prefill and reply.prefill != counted:
                    yield (counted := reply.prefill)
                self._note_logprobs(reply)
                if reply.is_bare:
                    for token in reply.tokens[sent:]:
                        yield token
                    sent = len(reply.tokens)
                if reply.is_stuck or (room and reply.is_overlong):
                    break
        finish = reply.end()
        if reply.is_all_thought and not is_last:
            return
        if reply.is_all_thought and room and isinstance(request.stage, Drafting):
            raise TruncatedError(
                f"The model spent {request.max_tokens + room:,} tokens on reasoning that the host "
                "hides, and wrote no draft. Raise `draft_tokens`, or lower `reasoning_effort`."
            )
        tokens = reply.output()
        for token in tokens[sent:]:
            yield token
        if finish == "stop" and request.needs_tax and self._host.can_score and reply.is_bare:
            tokens = await self._sender.score(reply)
            yield Rewind(0)  # The same tokens again, now with their feasible mass.
            for token in tokens:
                yield token
        text = b"".join(token.data for token in tokens).decode(errors="replace")
        yield Generation(text, tuple(tokens), finish, state=self._host, written=reply.written)

    def _note_logprobs(self, reply: StreamedReply) -> None:
        """Spares `auto` further attempts that it could not judge, unless any reply has had them."""
        if reply.request.constraint and reply.tokens and not self._has_shown_logprobs:
            self._has_shown_logprobs = any(reply.steps)
            if self.profile.logprobs != self._has_shown_logprobs:
                self.profile = replace(self.profile, logprobs=self._has_shown_logprobs)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._bridge.close(self._connection.close)


def _after(kept: list[Token], rest: Generation) -> Generation:
    text = b"".join(token.data for token in kept).decode(errors="replace") + rest.text
    written = rest.written and rest.written + len(kept)
    return replace(rest, text=text, tokens=(*kept, *rest.tokens), written=written)
