"""Sends one request, and gets past a refusal of anything that we can do without.

The table of hosts decides what is sent first. This is for what no table can know: an unknown host,
a model behind an alias, or what one account may do.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import lru_cache
from typing import Any

from draftcast.constraints import Choice, Constraint, compile_constraint
from draftcast.constraints.gbnf import is_gbnf
from draftcast.constraints.limits import CACHED_CONSTRAINTS
from draftcast.engines.protocol import Answering, Projecting, Request, Sampling, Token
from draftcast.engines.remote.body import isolation, write
from draftcast.engines.remote.chunks import Delta, read_ollama, read_openai
from draftcast.engines.remote.connection import Connection
from draftcast.engines.remote.formats import Body, Format
from draftcast.engines.remote.host import Extra, Host
from draftcast.engines.remote.reply import StreamedReply
from draftcast.engines.remote.scoring import score
from draftcast.errors import ConstraintError, DraftcastError, InputError, PromptTooLongError
from draftcast.messages import Message

_PROBE_TOKENS = 16


class Sender:
    def __init__(
        self,
        connection: Connection,
        host: Host,
        model: str,
        context: int | None,
        replicas: int | None,
    ) -> None:
        self._connection, self._host, self._model, self._context = connection, host, model, context
        self._replicas = replicas if host.has_ranks else None
        self._gate = asyncio.Semaphore(connection.most_in_flight)
        self._lacking: set[Extra] = set()  # What the server takes in no request.
        self._doubted: set[Extra] = set()  # What it has refused in some.
        self._probed: set[Extra] = set()
        self.format = lru_cache(CACHED_CONSTRAINTS)(self._format)

    def _format(self, constraint: Constraint[Any]) -> Format:
        if form := self._host.format(constraint):
            return form
        is_lark = constraint.kind == "grammar" and not is_gbnf(constraint.source)
        raise ConstraintError(
            f"{self._host.title} cannot enforce a {'Lark ' * is_lark}{constraint.kind}. "
            "Use vLLM, SGLang, or a local model as the projector."
        )

    async def stream(self, request: Request, budget: int) -> AsyncGenerator[Delta, None]:
        if self._doubted - self._probed:
            await self._probe()
        without = set(self._lacking)
        async with self._gate, aclosing(self._deltas(request, budget, without)) as deltas:
            async for delta in deltas:
                self._doubted |= without
                yield delta

    async def score(self, reply: StreamedReply) -> list[Token]:
        request = reply.request
        async with self._gate:
            return await score(
                self._connection, self._address(request), reply, self._headers(request)
            )

    async def _probe(self) -> None:
        """A refusal may be about anything in a caller's request, so it must not change how
        another's is sent. Only a request of our own shows what the server never takes.
        """
        self._probed |= self._doubted
        without, messages = set(self._lacking), (Message.of("user", "Say yes."),)
        masked = Projecting(await asyncio.to_thread(compile_constraint, Choice("yes")))
        sampling = Sampling(seed=1 if "seed" in self._doubted else None)
        with suppress(DraftcastError):
            for stage in (Answering(), masked):  # Some APIs take only the first.
                deltas = self._deltas(
                    Request(messages, stage, _PROBE_TOKENS, sampling), _PROBE_TOKENS, without
                )
                async with self._gate, aclosing(deltas):
                    await anext(deltas, None)
                self._lacking |= without
                self._probed |= without

    async def _deltas(
        self, request: Request, budget: int | None, without: set[Extra]
    ) -> AsyncGenerator[Delta, None]:
        """Adds to `without` each extra that a refusal names."""
        host, has_begun = self._host, False
        form = self.format(request.constraint) if request.constraint else None
        path, read = f"{self._connection.api}/chat/completions", read_openai
        if host.api == "ollama":
            path, read = "/api/chat", read_ollama
        while True:
            written = write(host, request, form, budget, without)
            written.add(self._address(request))
            if host.api == "ollama" and self._context:
                written.add({"options": {"num_ctx": self._context}})
            chunks = self._connection.stream(path, written.body, self._headers(request))
            try:
                async with aclosing(chunks):
                    async for chunk in chunks:
                        has_begun = True
                        yield read(chunk)
                return
            except PromptTooLongError:
                if has_begun or not budget or not host.counts_budget:
                    raise
                budget = None  # It alone may be too much.
            except InputError as error:
                # Our own words, and the URL in them, name no extra.
                extra = written.blamed(str(error).rpartition(self._connection.url)[2])
                if has_begun or not extra:
                    raise
                without.add(extra)

    def _address(self, request: Request) -> Body:
        """Which model, and whose part of its cache."""
        return {"model": self._model} | isolation(self._host, request)

    def _headers(self, request: Request) -> dict[str, str]:
        replicas = self._replicas
        return {"X-data-parallel-rank": str(request.session % replicas)} if replicas else {}
