"""Runs one request's choices, and lets out only what a client may rely on."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from draftcast.concurrency import cancel_all
from draftcast.constraints import Constraint, compile_constraint
from draftcast.conversation import Prompt
from draftcast.engines.protocol import Unsalted
from draftcast.errors import InputError, OutputError, TruncatedError
from draftcast.generator import Generator
from draftcast.options import Options, read_options
from draftcast.result import Result
from draftcast.seeds import DIVERSE_TEMPERATURE, derive_seed
from draftcast.server.answers import Answer, Piece, read_answer
from draftcast.server.fields import Common, Json
from draftcast.server.flow import Flow
from draftcast.server.limits import Limits
from draftcast.server.metrics import Metrics
from draftcast.usage import Usage


@dataclass(frozen=True)
class Work:
    """A request, whichever API it came by."""

    request: Common
    prompts: Sequence[Prompt]
    output_type: object
    options: Json
    n: int = 1  # Choices for each prompt.
    stop: Sequence[str] = ()
    alternatives: int | None = None  # For each token; None if no log-probabilities are wanted.


@dataclass(frozen=True)
class Worker:
    generator: Generator
    defaults: Options
    limits: Limits
    metrics: Metrics

    async def run(self, work: Work) -> AsyncGenerator[Piece | Answer, None]:
        """If the request is for a stream, pieces carry all of an answer's text before it."""
        options = self._options(work)
        constraint = None
        if work.output_type is not None:
            constraint = await asyncio.to_thread(compile_constraint, work.output_type)
        events: asyncio.Queue[Piece | asyncio.Task[Answer]] = asyncio.Queue()
        tasks = []
        for index in range(len(work.prompts) * work.n):
            own = options.copy()
            if index % work.n and (seed := own.get("seed")) is not None:
                own["seed"] = derive_seed(seed, index % work.n)
            choice = self._answer(work, index, constraint, own, events.put_nowait)
            tasks.append(asyncio.create_task(choice))
            tasks[-1].add_done_callback(events.put_nowait)
        try:
            for _ in tasks:
                while isinstance(event := await events.get(), Piece):
                    yield event
                yield event.result()
        finally:
            await cancel_all(tasks)

    def _options(self, work: Work) -> Options:
        salt = None if self.limits.shares_cache else Unsalted()
        options = read_options({**self.defaults, "cache_salt": salt, **work.options})
        for budget in ("max_tokens", "draft_tokens"):
            options[budget] = min(options[budget], self.limits.tokens)
        if work.output_type is None:
            options["k"], options["stop"] = 1, work.stop
        if work.n > 1 and options["temperature"] is None:
            options["temperature"] = DIVERSE_TEMPERATURE
        if work.request.is_partial and options["method"] == "auto":
            options["method"] = "dccd"  # The gate withdraws attempts, which a stream cannot.
        if work.alternatives is not None:
            models = self.generator
            writer = models.drafter if work.output_type is None else models.projector
            if not writer.profile.logprobs:
                raise InputError(f"{writer.profile.engine} gives no `logprobs`. Leave them out.")
            options["top_logprobs"] = max(1, work.alternatives)  # Unasked, a server sends none.
        return options

    async def _answer(
        self,
        work: Work,
        index: int,
        constraint: Constraint[Any] | None,
        options: Options,
        send: Callable[[Piece], None],
    ) -> Answer:
        prompt, flow = work.prompts[index // work.n], Flow(index, constraint, send)
        # Of several candidates only the winner is sent, so none can be sent as it is written.
        is_live = work.request.stream and options["k"] == 1
        shows_output = not constraint or (work.request.is_partial and not work.stop)
        shows_output &= work.alternatives is None  # Clients pair a piece with its logprobs.
        try:
            async with aclosing(self.generator.astream(prompt, constraint, **options)) as stream:
                async for event in stream:
                    if isinstance(event, Result):
                        result = event
                    elif is_live:
                        flow.take(event, shows_output=shows_output)
        except OutputError as error:
            usage, is_cut = error.usage or Usage(), isinstance(error, TruncatedError)
            self.metrics.count("cut_off" if is_cut else "invalid", usage)
            if not is_cut or flow.has_output:  # Some clients would take its start for the whole.
                raise
            answer = Answer(index, None, error.draft, usage, is_cut, report={"error": str(error)})
        else:
            self.metrics.count("direct" if result.draft is None else "drafted", result.usage)
            answer = read_answer(index, result, work.stop, work.alternatives)
        if work.request.stream:
            flow.finish(answer)
        return answer
