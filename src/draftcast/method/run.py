"""One call's engines, budgets, usage and events."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Self

from draftcast.engines.protocol import (
    Drafting,
    Engine,
    Generation,
    Prefill,
    Request,
    Rewind,
    Sampling,
    Stage,
    Token,
)
from draftcast.errors import EngineError
from draftcast.events import Event
from draftcast.messages import Messages
from draftcast.method.preview import Preview
from draftcast.method.sight import fitted_to
from draftcast.options import Options
from draftcast.record import Field
from draftcast.seeds import DIVERSE_TEMPERATURE, derive_seed
from draftcast.usage import Usage


@dataclass
class Answer:
    """To a question of ours. Whoever holds the lock asks it, and the others wait."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    reply: Field | None = None
    is_known: bool = False


@dataclass(frozen=True, eq=False)
class Run:
    drafter: Engine
    projector: Engine
    options: Options  # With every key present.
    emit: Callable[[Event], None]
    preview: Preview
    index: int = 0  # Of the candidate.
    # The examples that all rows are shown, if they and the system message may be kept on disk.
    fixed: Messages | None = None
    session: int = field(default_factory=itertools.count().__next__)
    # All the candidates share these two.
    answers: dict[tuple[str, ...], Answer] = field(default_factory=dict)  # To our questions.
    _costs: list[Usage] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return sum(self._costs, Usage())

    def for_candidate(self, index: int) -> Self:
        """Only the first is previewed; the winner replaces it if need be."""
        return replace(self, index=index, preview=Preview(lambda _: None)) if index else self

    @property
    def sampling(self) -> Sampling:
        """Of several candidates the first is greedy, and the others must differ."""
        temperature, seed = self.options["temperature"], self.options["seed"]
        if self.options["k"] > 1 and (temperature is None or not self.index):
            temperature = DIVERSE_TEMPERATURE if self.index else 0.0
        seed = None if seed is None else derive_seed(seed, self.index)
        options = self.options
        return Sampling(
            temperature or 0.0,
            options["top_p"],
            seed,
            options["top_k"],
            options["min_p"],
            options["presence_penalty"],
            options["frequency_penalty"],
            options["repetition_penalty"],
        )

    def request(self, messages: Messages, stage: Stage) -> Request:
        options = self.options
        return Request(
            messages,
            stage,
            options["draft_tokens" if isinstance(stage, Drafting) else "max_tokens"],
            self.sampling,
            self.session,
            options["cache_salt"],
            effort=options["reasoning_effort"],
            template_options=options["chat_template_kwargs"],
            alternatives=0 if isinstance(stage, Drafting) else options["top_logprobs"],
            lasting=self._lasting(messages),
        )

    def _lasting(self, messages: Messages) -> int:
        if self.fixed is None:
            return 0
        first = int(messages[0].role == "system")
        return first + len(self.fixed) * (messages[first:-1][: len(self.fixed)] == self.fixed)

    async def stream(
        self, engine: Engine, request: Request
    ) -> AsyncGenerator[Token | Rewind | Generation, None]:
        """Ends with a `Generation`. The tokens count even if it is closed before that."""
        prefill, written, is_finished = Prefill(0, 0), 0, False
        try:
            async with aclosing(engine.generate(await fitted_to(engine, request))) as events:
                async for event in events:
                    match event:
                        case Prefill():
                            prefill = event
                            continue
                        case Generation():
                            written, is_finished = event.written or written, True
                        case _:
                            written = event.keep if isinstance(event, Rewind) else written + 1
                    yield event
        finally:
            generated = (written, 0) if isinstance(request.stage, Drafting) else (0, written)
            self._costs.append(Usage(prefill.prompt_tokens, prefill.cached_tokens, *generated))
        if not is_finished:
            raise EngineError("The engine stopped without finishing its reply.")
