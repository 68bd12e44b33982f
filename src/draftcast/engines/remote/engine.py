"""The engine protocol over HTTP."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from draftcast.concurrency import Bridge
from draftcast.constraints import Choice, Constraint, compile_constraint
from draftcast.constraints.limits import CACHED_CONSTRAINTS
from draftcast.constraints.scanner import WORD
from draftcast.engines.protocol import (
    Answering,
    Drafting,
    EngineEvent,
    Generation,
    Profile,
    Projecting,
    Request,
    Rewind,
    Token,
)
from draftcast.engines.remote.connection import MAX_IN_FLIGHT, Connection, RefusedError
from draftcast.engines.remote.dialects import Body, unwrap
from draftcast.engines.remote.discovery import discover
from draftcast.engines.remote.markers import spaced
from draftcast.engines.remote.reply import StreamedReply
from draftcast.engines.remote.scoring import score
from draftcast.errors import DraftcastError, EngineError, PromptTooLongError
from draftcast.messages import Message
from draftcast.tools.prompted import as_text

_PROBE_TOKENS = 16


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
            self._dialect, model, size = self._bridge.run(discover(self._connection, engine, model))
        except BaseException:
            self.close()
            raise
        tax: Any = "on request" if self._dialect.can_score else "never"
        self.profile = Profile(
            model,
            self._dialect.name,
            model,
            size,
            tax=tax,
            can_close=False,
            can_continue=self._dialect.continuing is not None,
        )
        self._context = context
        self._replicas = replicas if self._dialect.has_ranks else None
        self._format = lru_cache(CACHED_CONSTRAINTS)(self._dialect.format)
        self._gate = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._refused: set[str] = set()  # Fields that the server takes in no request.
        self._is_in_doubt = False  # Whether there may be more of them.
        self._has_shown_logprobs = False

    async def prepare(self, constraint: Constraint[Any]) -> None:
        await asyncio.to_thread(self._format, constraint)

    async def check_health(self) -> None:
        path = self._dialect.health_path(self._connection.api)
        await self._bridge.wait(self._connection.check(path))

    def generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        if self._is_closed:
            raise EngineError("The engine is closed.")
        return self._bridge.relay(self._generate(request))

    async def _generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        constraint = request.constraint
        wrapping = self._format(constraint).path if constraint else None
        headers = (
            {"X-data-parallel-rank": str(request.session % self._replicas)}
            if self._replicas
            else {}
        )
        if self._is_in_doubt:
            await self._learn_refusals()
        # A temperature that the caller chose is always sent.
        refused = self._refused - ({"temperature"} if request.sampling.temperature else set())
        reply, counted = StreamedReply(request), None
        try:
            async with self._gate, aclosing(self._chunks(request, headers, refused)) as chunks:
                async for chunk in chunks:
                    tokens = list(reply.add(self._dialect.read(chunk)))
                    if reply.prefill and reply.prefill != counted:
                        yield (counted := reply.prefill)
                    for token in tokens if wrapping is None else []:
                        self._note_logprobs(request, reply)
                        yield token
                    if reply.is_stuck:
                        break
            self._is_in_doubt |= not refused <= self._refused
            finish, text = reply.finish(), reply.text.decode()
            tokens = reply.tokens
            if constraint and wrapping is not None:
                self._note_logprobs(request, reply)
                text = unwrap(text, wrapping, constraint)
                known = [t.logprob for t in tokens if t.logprob is not None and WORD.search(t.data)]
                tokens = [
                    Token(text.encode(errors="replace"), min(known, default=None)),
                    Token(b""),
                ]
                for token in tokens:
                    yield token
            elif finish == "stop":
                yield reply.end_token()
                if request.needs_tax and self._dialect.can_score:
                    async with self._gate:
                        tokens = await score(
                            self._connection, self._address(request), reply, headers
                        )
                    yield Rewind(0)  # The same tokens again, now with their feasible mass.
                    for token in tokens:
                        yield token
        except (LookupError, TypeError, AttributeError) as error:
            raise EngineError(f"The server's reply has an unexpected shape: {error!r}.") from error
        yield Generation(text, tuple(tokens), finish, state=self._dialect, written=reply.written)

    async def _learn_refusals(self) -> None:
        """A refusal may be about anything in a caller's request, so it must not change how
        another's is sent. Only a request of our own shows what the server never takes.
        """
        self._is_in_doubt, refused = False, set(self._refused)
        masked = Projecting(await asyncio.to_thread(compile_constraint, Choice("yes")))
        with suppress(DraftcastError):
            for stage in (Answering(), masked):  # Some APIs take only the first.
                probe = Request((Message.of("user", "Say yes."),), stage, _PROBE_TOKENS)
                async with self._gate, aclosing(self._chunks(probe, {}, refused)) as chunks:
                    await anext(chunks, None)
                self._refused |= refused

    async def _chunks(
        self, request: Request, headers: dict[str, str], refused: set[str]
    ) -> AsyncGenerator[Body, None]:
        """A refusal that names one of our own choices is answered by asking without it.

        Those choices are added to `refused`.
        """
        path, is_budgeted, has_begun = self._dialect.path(self._connection.api), True, False
        while True:
            body = self._body(request, is_budgeted, refused)
            try:
                async with aclosing(self._connection.stream(path, body, headers)) as chunks:
                    async for chunk in chunks:
                        has_begun = True
                        yield chunk
                return
            except PromptTooLongError:
                # The budget alone may be too much. Without it, the server allows what is left.
                if has_begun or not is_budgeted or not self._dialect.counts_budget:
                    raise
                is_budgeted = False
            except RefusedError as error:
                optional = {"logprobs", "stream_options"} | (
                    set() if request.sampling.temperature else {"temperature"}
                )
                named = {name for name in optional if name in str(error)}
                named |= {"max_tokens"} if "max_completion_tokens" in str(error) else set()
                if has_begun or not named & body.keys():
                    raise
                refused |= named

    def _body(self, request: Request, is_budgeted: bool, refused: set[str]) -> Body:
        body = self._dialect.body(request, self._context)
        body |= self._format(request.constraint).fields if request.constraint else {}
        body |= self._address(request) | {"messages": list(map(_turn, request.messages))}
        if request.constraint and (path := self._format(request.constraint).path):
            # The model must know of the wrapping, which an API may not show it or enforce.
            body["messages"][-1]["content"] += (
                f'\n\nPut it inside JSON of this form: {{"{path[0]}": ...}}'
            )
        if isinstance(request.stage, Drafting) and request.stage.begun:
            begun = b"".join(request.stage.begun).decode(errors="replace")
            body["messages"].append(_turn(Message.of("assistant", begun)))
            body |= self._dialect.continuing or {}
        if not is_budgeted:
            del body["max_tokens"]
        elif "max_tokens" in refused:
            body["max_completion_tokens"] = request.max_tokens
        return {name: value for name, value in body.items() if name not in refused}

    def _address(self, request: Request) -> Body:
        """Which model, and whose part of its cache."""
        isolation = {} if request.salt is None else self._dialect.isolation(request)
        return {"model": self.profile.model} | isolation

    def _note_logprobs(self, request: Request, reply: StreamedReply) -> None:
        """Spares `auto` further attempts that it could not judge, unless any reply has had them."""
        if request.constraint and reply.tokens and not self._has_shown_logprobs:
            self._has_shown_logprobs = any(reply.steps)
            self.profile = replace(self.profile, logprobs=self._has_shown_logprobs)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._bridge.close(self._connection.close)


def _turn(message: Message) -> dict[str, str]:
    return {"role": message.role, "content": spaced(as_text(message))}
