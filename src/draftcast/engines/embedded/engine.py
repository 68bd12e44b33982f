"""The engine protocol over a runtime."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from draftcast.concurrency import Process, from_any_thread
from draftcast.constraints import Constraint, Mask
from draftcast.engines.embedded.cache import Owner, common_prefix
from draftcast.engines.embedded.chat import Chat, Settings, Transcript, may_think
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
_MARKER_TOKENS = 5  # How far past the last token of a text its message may end.
_PROBE = Request((Message.of("user", "Hello."),), Answering(), 1)


class _Input(NamedTuple):
    prompt: list[int]
    opening: bytes  # Of a thought, if the prompt ends in one.
    owner: Owner
    forks: list[int]  # As in `Job`.
    lasting: int  # Likewise.
    mask: Mask | None


class EmbeddedEngine:
    """Owns the runtime, and closes it."""

    def __init__(self, runtime: Runtime) -> None:
        vocabulary = self._vocabulary = runtime.vocabulary
        self._context, self._can_trim = runtime.context, runtime.can_trim
        self.profile = replace(runtime.profile, context=runtime.context)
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
        prompt, opening, owner, forks, lasting, mask = await asyncio.to_thread(self._read, request)
        drafting = request.stage if isinstance(request.stage, Drafting) else Drafting()
        pieces = drafting.begun[drafting.begun[:1] == (opening,) :]
        begun = self._vocabulary.as_sampled(pieces)
        room = self._context - len(prompt)
        room = max(0, room - min(drafting.follow_up_tokens, room // 2) - len(begun))
        prompt += begun
        if len(prompt) >= self._context:
            raise self._too_long(f"{len(prompt):,} tokens")
        decoder = Decoder(request, self._vocabulary, mask, room, deliver)
        job = Job(
            prompt,
            decoder.limit,
            decoder.run(),
            decoder.propose,
            lambda: len(decoder.writer.ids),
            deliver,
            owner,
            forks,
            is_follow_up=bool(begun) or any(message.state for message in request.messages),
            expects_follow_up=drafting.follow_up_tokens > 0,
            lasting=lasting,
        )
        # A thought that the prompt opens is opened in the stream too, so that it can be told apart.
        lead = [Token(opening, 0.0, 0.0, opening)] if opening and not drafting.begun else []
        try:
            self.scheduler.submit(job)
            event = await events.get()
            yield Prefill(len(prompt), job.cached_tokens)
            for token in lead:
                yield token
            while event is not None:
                if isinstance(event, BaseException):
                    raise event
                yield self._shown(event, request) if isinstance(event, Token) else event
                event = await events.get()
        finally:
            job.cancelled = True
        writer = decoder.writer
        tokens = (*lead, *(self._shown(token, request) for token in writer.tokens))
        reply = whole_characters(b"".join([opening, *pieces, writer.text]))
        yield Generation(
            text=whole_characters(b"".join(token.data for token in tokens)),
            tokens=tokens,
            finish=decoder.finish,
            interventions=writer.interventions,
            state=Transcript(self._chat, prompt + writer.ids, reply),
            written=len(writer.tokens) if lead else None,
        )

    def _shown(self, token: Token, request: Request) -> Token:
        """A draft keeps its markers, for the projection to go on from."""
        is_marker = isinstance(request.stage, Answering) and token.data in self._vocabulary.control
        return replace(token, is_set_apart=True) if is_marker else token

    def _read(self, request: Request) -> _Input:
        messages, stage = request.messages, request.stage
        begun = whole_characters(b"".join(stage.begun)) if isinstance(stage, Answering) else ""
        characters = sum(len(message.text) for message in messages) + len(begun)
        if characters > self._context * self._vocabulary.longest_piece:
            raise self._too_long(f"{characters:,} characters")
        think, settings = may_think(request), Settings(request.effort, request.template_options)
        prompt = self._chat.prompt(messages, think=think, settings=settings, begun=begun)
        if len(prompt) >= self._context:
            raise self._too_long(f"{len(prompt):,} tokens")
        ends: frozenset[int] = frozenset()
        if isinstance(request.salt, Unsalted):
            ends = self._chat.message_ends(
                messages,
                prompt,
                think=think,
                settings=settings,
                with_last=not request.ends_in_excerpt,
            )
        mask = self._mask(request.constraint.grammar).restart() if request.constraint else None
        opening = self._chat.opening(prompt) if think else b""
        forks = [] if self._can_trim else self._chat.part_ends(messages, prompt)
        # Strangers share only whole messages.
        forks = [min(ends.intersection(range(at, at + _MARKER_TOKENS)), default=at) for at in forks]
        lasting = 0
        # A template may write its variables, such as a caller's documents, into the prefix.
        if not request.template_options and (shared := messages[: request.lasting]):
            lasting = common_prefix(prompt[:-1], self._chat.before_user(shared, think, settings))
        return _Input(prompt, opening, Owner(request.salt, ends), forks, lasting, mask)

    def _too_long(self, size: str) -> PromptTooLongError:
        return PromptTooLongError(
            f"The prompt is too long: with its instructions it has {size}, and the context holds "
            f"{self._context:,} tokens, answer included. Give long text as a `Document` "
            "(--file), or raise `context` (--context) if the model allows more."
        )

    def close(self) -> None:
        if self._process.is_current:
            self.scheduler.close()
