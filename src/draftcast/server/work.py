"""Runs one request's choices, and lets out only what a client may rely on."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from draftcast.concurrency import cancel_all
from draftcast.constraints import Constraint, compile_constraint
from draftcast.conversation import Prompt
from draftcast.engines.protocol import Unsalted
from draftcast.errors import InputError, OutputError, TruncatedError
from draftcast.events import DraftText, OutputText
from draftcast.generator import Generator
from draftcast.options import Options, read_options
from draftcast.result import Result
from draftcast.seeds import DIVERSE_TEMPERATURE, derive_seed
from draftcast.server.fields import Common, Json
from draftcast.server.limits import Limits
from draftcast.server.metrics import Metrics
from draftcast.tools import ToolCall, ToolReply
from draftcast.usage import Usage

_REPORTED = ("tax", "agreement", "confidence", "interventions", "draft_truncated")


@dataclass(frozen=True)
class Work:
    """A request, whichever API it came by."""

    request: Common
    prompt: Prompt
    output_type: object
    max_tokens: int | None
    n: int = 1
    stop: Sequence[str] = ()


@dataclass(frozen=True)
class Piece:
    """More of a choice's draft, or of an unconstrained reply."""

    index: int
    text: str
    is_draft: bool


@dataclass(frozen=True)
class Answer:
    index: int
    content: str | None
    draft: str | None
    usage: Usage
    is_cut: bool = False
    calls: tuple[ToolCall, ...] = ()
    report: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Worker:
    generator: Generator
    defaults: Options
    limits: Limits
    metrics: Metrics

    async def run(self, work: Work) -> AsyncGenerator[Piece | Answer, None]:
        options = self._options(work)
        constraint = None
        if work.output_type is not None:
            constraint = await asyncio.to_thread(compile_constraint, work.output_type)
        events: asyncio.Queue[Piece | asyncio.Task[Answer]] = asyncio.Queue()
        tasks = []
        for index in range(work.n):
            own = options.copy()
            if index and (seed := own.get("seed")) is not None:
                own["seed"] = derive_seed(seed, index)
            tasks.append(asyncio.create_task(self._answer(work, index, constraint, own, events)))
            tasks[-1].add_done_callback(events.put_nowait)
        try:
            for _ in tasks:
                while isinstance(event := await events.get(), Piece):
                    yield event
                yield event.result()
        finally:
            await cancel_all(tasks)

    def _options(self, work: Work) -> Options:
        request, limits = work.request, self.limits
        asked = request.model_dump(include={"temperature", "top_p", "seed"})
        asked |= request.draftcast.model_dump() if request.draftcast else {}
        asked["max_tokens"] = work.max_tokens
        asked["cache_salt"] = request.cache_salt or (None if limits.shares_cache else Unsalted())
        options = {**self.defaults, **{k: v for k, v in asked.items() if v is not None}}
        if work.output_type is None:
            options |= {"k": 1, "stop": work.stop}
        if work.n > 1 and options.get("temperature") is None:
            options["temperature"] = DIVERSE_TEMPERATURE
        return read_options(options)

    async def _answer(
        self,
        work: Work,
        index: int,
        constraint: Constraint[Any] | None,
        options: Options,
        events: "asyncio.Queue[Piece | asyncio.Task[Answer]]",
    ) -> Answer:
        # Of several drafts only the winner's is sent, so none can be sent as it is written.
        has_one_draft = options.get("k", 1) == 1
        try:
            async with aclosing(
                self.generator.astream(work.prompt, constraint, **options)
            ) as stream:
                async for event in stream:
                    if isinstance(event, DraftText) and has_one_draft:
                        events.put_nowait(Piece(index, event.text, is_draft=True))
                    elif isinstance(event, OutputText) and not constraint:
                        events.put_nowait(Piece(index, event.text, is_draft=False))
                    elif isinstance(event, Result):
                        result = event
        except OutputError as error:
            usage, is_cut = error.usage or Usage(), isinstance(error, TruncatedError)
            self.metrics.count("cut_off" if is_cut else "invalid", usage)
            if not is_cut:
                raise
            return Answer(index, None, error.draft, usage, is_cut, report={"error": str(error)})
        self.metrics.count("direct" if result.draft is None else "drafted", result.usage)
        record = result.to_dict()
        content = result.text.strip() if result.is_json else result.text
        answer = Answer(index, content, result.draft, result.usage, result.truncated)
        answer = replace(answer, report={name: record[name] for name in _REPORTED})
        is_prose = False
        if isinstance(result.value, ToolReply):
            answer = replace(answer, content=result.value.reply_text, calls=result.value.calls)
            is_prose = result.value.reply == result.value.reply_text
        return _stopped(answer, work.stop, is_prose)


def _stopped(answer: Answer, stops: Sequence[str], is_prose: bool) -> Answer:
    content = answer.content or ""
    found = [content.index(stop) for stop in stops if stop in content]
    if found and not is_prose:
        raise InputError(
            "The valid output holds a `stop` string, and cannot be cut. Leave `stop` out."
        )
    return replace(answer, content=content[: min(found)]) if found else answer
