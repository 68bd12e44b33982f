"""The engine protocol over a runtime."""

import asyncio
import codecs
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from draftcast.constraints import Constraint, Mask
from draftcast.engines.embedded.chat import Chat, Transcript
from draftcast.engines.embedded.decoding import Decoder
from draftcast.engines.embedded.runtime import Runtime
from draftcast.engines.embedded.scheduler import Job, Scheduler
from draftcast.engines.protocol import EngineEvent, Generation, Prefill, Request, Rewind, Token
from draftcast.errors import PromptTooLongError

_CACHED_MASKS = 32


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

    async def prepare(self, constraint: Constraint[Any]) -> None:
        await asyncio.to_thread(self._mask, constraint.grammar)

    async def generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        loop = asyncio.get_running_loop()
        events: asyncio.Queue[Token | Rewind | BaseException | None] = asyncio.Queue()

        def deliver(event: Token | Rewind | BaseException | None) -> None:
            with suppress(RuntimeError):  # The caller's loop has closed: nobody is listening.
                loop.call_soon_threadsafe(events.put_nowait, event)

        # Tokenising and compiling can be slow, and must stall neither the loop nor the scheduler.
        prompt, mask = await asyncio.to_thread(self._read, request)
        room = self._context - len(prompt)
        room -= min(request.reserve, room // 2)
        decoder = Decoder(request, self._vocabulary, mask, room, deliver)
        job = Job(
            prompt,
            decoder.limit,
            decoder.run(),
            decoder.propose,
            deliver,
            is_follow_up=any(message.source for message in request.messages),
            expects_follow_up=request.reserve > 0,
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
            # An incremental decoder holds back the half character that a cut can leave.
            text=codecs.getincrementaldecoder("utf-8")("replace").decode(writer.text),
            tokens=tuple(writer.tokens),
            finish=decoder.finish,
            interventions=writer.interventions,
            state=Transcript(self._chat, prompt + writer.ids, len(prompt)),
        )

    def _read(self, request: Request) -> tuple[list[int], Mask | None]:
        characters = sum(len(message.content) for message in request.messages)
        if characters > self._context * self._vocabulary.longest_piece:
            raise self._too_long(f"{characters:,} characters")
        constraint = request.constraint
        prompt = self._chat.prompt(request.messages, think=constraint is None)
        if len(prompt) >= self._context:
            raise self._too_long(f"{len(prompt):,} tokens")
        return prompt, self._mask(constraint.grammar).restart() if constraint else None

    def _too_long(self, size: str) -> PromptTooLongError:
        return PromptTooLongError(
            f"The prompt is too long: with its instructions it has {size}, and the context holds "
            f"{self._context:,} tokens, answer included. Shorten it, or raise `context` if the "
            "model allows more."
        )

    def close(self) -> None:
        self.scheduler.close()
