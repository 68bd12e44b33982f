"""The engine protocol over a runtime."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import lru_cache
from typing import Any

from draftcast.concurrency import Process, from_any_thread
from draftcast.constraints import Constraint, Mask
from draftcast.engines.embedded.cache import Owner
from draftcast.engines.embedded.chat import Chat, Transcript
from draftcast.engines.embedded.decoding import Decoder
from draftcast.engines.embedded.runtime import Runtime
from draftcast.engines.embedded.scheduler import Job, Scheduler
from draftcast.engines.protocol import (
    Answering,
    Drafting,
    EngineEvent,
    Generation,
    Prefill,
    Request,
    Rewind,
    Token,
    Unsalted,
)
from draftcast.errors import PromptTooLongError
from draftcast.files import whole_characters
from draftcast.messages import Message

_CACHED_MASKS = 32
_PROBE = Request((Message.of("user", "Hello."),), Answering(), 1)


class EmbeddedEngine:
    """Owns the runtime, and closes it."""

    def __init__(self, runtime: Runtime) -> None:
        vocabulary = self._vocabulary = runtime.vocabulary
        self._context = runtime.context
        self.profile = runtime.profile
        try:
            self._chat = Chat(vocabulary)
        except BaseException:
            runtime.close()
            raise
        self._mask = lru_cache(_CACHED_MASKS)(lambda text: Mask(text, vocabulary.mask_tokenizer))
        self.scheduler = Scheduler(runtime)
        self._process = Process()

    async def prepare(self, constraint: Constraint[Any]) -> None:
        self._process.check()
        await asyncio.to_thread(self._mask, constraint.grammar)

    async def check_health(self) -> None:
        self.scheduler.check()
        if self.scheduler.has_failed:  # The fault may have been that request's, or may last.
            async with aclosing(self.generate(_PROBE)) as events:
                async for _ in events:
                    pass

    async def generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        self._process.check()
        events: asyncio.Queue[Token | Rewind | BaseException | None] = asyncio.Queue()
        deliver = from_any_thread(events)
        # Tokenising and compiling can be slow, and must stall neither the loop nor the scheduler.
        prompt, owner, mask = await asyncio.to_thread(self._read, request)
        drafting = request.stage if isinstance(request.stage, Drafting) else Drafting()
        reply_start, begun = len(prompt), self._vocabulary.as_sampled(drafting.begun)
        prompt, room, follow_up = (
            prompt + begun,
            self._context - len(prompt),
            drafting.follow_up_tokens,
        )
        room = max(0, room - min(follow_up, room // 2) - len(begun))
        if len(prompt) >= self._context:
            raise self._too_long(f"{len(prompt):,} tokens")
        decoder = Decoder(request, self._vocabulary, mask, room, deliver)
        job = Job(
            prompt,
            decoder.limit,
            decoder.run(),
            decoder.propose,
            deliver,
            owner,
            is_follow_up=bool(begun) or any(message.state for message in request.messages),
            expects_follow_up=follow_up > 0,
        )
        try:
            self.scheduler.submit(job)
            event = await events.get()
            yield Prefill(len(prompt), job.cached_tokens)
            while event is not None:
                if isinstance(event, BaseException):
                    raise event
                yield event
                event = await events.get()
        finally:
            job.cancelled = True
        writer = decoder.writer
        yield Generation(
            text=whole_characters(writer.text),
            tokens=tuple(writer.tokens),
            finish=decoder.finish,
            interventions=writer.interventions,
            state=Transcript(self._chat, prompt + writer.ids, reply_start),
        )

    def _read(self, request: Request) -> tuple[list[int], Owner, Mask | None]:
        characters = sum(len(message.text) for message in request.messages)
        if characters > self._context * self._vocabulary.longest_piece:
            raise self._too_long(f"{characters:,} characters")
        constraint = request.constraint
        prompt = self._chat.prompt(request.messages, think=constraint is None)
        if len(prompt) >= self._context:
            raise self._too_long(f"{len(prompt):,} tokens")
        mask = self._mask(constraint.grammar).restart() if constraint else None
        return prompt, self._owner(request, prompt), mask

    def _owner(self, request: Request, prompt: list[int]) -> Owner:
        if not isinstance(request.salt, Unsalted):
            return Owner(request.salt)
        think, with_last = request.constraint is None, not request.ends_in_excerpt
        ends = self._chat.message_ends(request.messages, prompt, think=think, with_last=with_last)
        return Owner(request.salt, ends)

    def _too_long(self, size: str) -> PromptTooLongError:
        return PromptTooLongError(
            f"The prompt is too long: with its instructions it has {size}, and the context holds "
            f"{self._context:,} tokens, answer included. Shorten it, or raise `context` "
            "(--context) if the model allows more."
        )

    def close(self) -> None:
        if self._process.is_current:
            self.scheduler.close()
