"""One call of the method: draft, project, select."""

import asyncio
import itertools
import random
from dataclasses import dataclass, fields, replace
from typing import Any

from draftcast.concurrency import cancel_all
from draftcast.constraints import Constraint
from draftcast.constraints.tools import holds_result
from draftcast.engines.protocol import Engine, Message, Request
from draftcast.errors import EngineError, InputError, OutputError, PromptTooLongError
from draftcast.method.auto import CallWatch, UnsureError, Watch
from draftcast.method.conversation import with_system
from draftcast.method.free import generate_freely
from draftcast.method.meter import Meter
from draftcast.method.options import Settings
from draftcast.method.preview import Emit, Preview, draft_listener
from draftcast.method.projection import ContextFullError, Projector
from draftcast.method.prompts import fill, instructed
from draftcast.method.select import Ballots, select, votes_missing
from draftcast.result import Candidate, Result

DIVERSE_TEMPERATURE = 0.6
_FOLLOW_UP_TOKENS = 64
_SHORTENINGS = 3
_calls = itertools.count()


@dataclass(frozen=True)
class _Outcome:
    candidate: Candidate[Any]
    error: OutputError | EngineError | None = None


def derive_seed(seed: int, index: int) -> int:
    """Not seed + index: calls with neighbouring seeds would share samples."""
    return random.Random(f"{seed} {index}").getrandbits(31)


async def check(projector: Engine, constraint: Constraint[Any] | None, settings: Settings) -> None:
    """Refuse, before any draft, what cannot be honoured."""
    profile = projector.profile
    if not constraint:
        if settings.draft is not None:
            raise InputError("A draft of your own needs an output type to be projected on.")
        return
    if settings.stop:
        raise InputError("`stop` is for free text: it would cut a valid output short.")
    if settings.select == "mass" and profile.tax == "never":
        raise InputError(f"`mass` needs the tax, which {profile.engine} cannot give. Use `vote`.")
    if settings.on_limit == "close" and not profile.can_close:
        raise InputError(f"on_limit='close' needs a local projector, not {profile.engine}.")
    await projector.prepare(constraint)


class Call:
    def __init__(
        self,
        drafter: Engine,
        projector: Engine,
        messages: tuple[Message, ...],
        constraint: Constraint[Any] | None,
        settings: Settings,
        emit: Emit,
    ) -> None:
        self._drafter, self._projector = drafter, projector
        if constraint and constraint.catalogue:
            # Not after the user's text, as other instructions are: many requests share the tools.
            messages = with_system(messages, after=fill(settings.prompts.tools, constraint))
        self._messages = messages
        self._number = next(_calls)
        self._constraint = constraint
        self._settings = settings
        self._emit = emit
        self._preview = Preview(constraint, emit)
        self._meter = Meter()

    async def run(self, *, is_alone: bool) -> Result[Any]:
        """`is_alone` says that no other call is competing for the engines."""
        await check(self._projector, self._constraint, self._settings)
        outcomes = await self._outcomes(is_alone)
        valid = [outcome.candidate for outcome in outcomes if not outcome.error]
        if not valid:
            self._preview.withdraw("there is no valid output")
            error = next(outcome.error for outcome in outcomes if outcome.error)
            if isinstance(error, OutputError):
                error.usage = self._meter.usage
            raise error
        index, agreement = 0, None
        if len(outcomes) > 1:
            index = select(valid, self._settings.select)
            agreement = Ballots(valid).agreeing(index) / len(outcomes)
        winner = valid[index]
        self._preview.show(winner.text, "another candidate was chosen")
        return Result(
            **{f.name: getattr(winner, f.name) for f in fields(winner) if f.name != "error"},
            agreement=agreement,
            candidates=tuple(outcome.candidate for outcome in outcomes),
            usage=self._meter.usage,
        )

    async def _outcomes(self, is_alone: bool) -> list[_Outcome]:
        """A vote ends at the first candidate, in order, that gives an answer a majority.

        On idle engines all start at once, which is fastest. On busy ones, only as many start as
        could settle the matter, which wastes no token. The result is the same.
        """
        k = self._settings.k
        outcomes: list[_Outcome] = []
        tasks: list[asyncio.Task[_Outcome]] = []
        try:
            while True:
                needed = k - len(outcomes)
                if self._settings.select == "vote":
                    valid = [outcome.candidate for outcome in outcomes if not outcome.error]
                    needed = min(needed, votes_missing(valid, k))
                if not needed:
                    return outcomes
                for index in range(len(tasks), k if is_alone else len(outcomes) + needed):
                    tasks.append(asyncio.create_task(self._outcome(index)))
                outcomes.append(await tasks[len(outcomes)])
        finally:
            await cancel_all(tasks)

    async def _outcome(self, index: int) -> _Outcome:
        """One failed candidate does not lose the others."""
        try:
            return _Outcome(await self._candidate(index))
        except OutputError as error:
            return _Outcome(Candidate(text=error.text, draft=error.draft, error=str(error)), error)
        except EngineError as error:
            return _Outcome(Candidate(text="", error=str(error)), error)

    async def _candidate(self, index: int) -> Candidate[Any]:
        settings, constraint, prompts = self._settings, self._constraint, self._settings.prompts
        # Only the first candidate is previewed; the winner replaces it if need be.
        preview = self._preview if index == 0 else Preview(constraint, lambda _: None)
        request = self._request(index)
        if not constraint:
            return await generate_freely(
                self._drafter, request, settings.stop, self._meter, preview
            )

        projector = Projector(self._projector, constraint, settings, self._meter, preview)
        direct = replace(
            request, messages=instructed(self._messages, fill(prompts.constrained, constraint))
        )
        if settings.method == "constrained":
            return await projector.project(direct, None)
        instruction = prompts.draft
        if self._may_skip_draft(constraint):
            watch = CallWatch if constraint.decide else Watch
            try:
                return await projector.attempt(direct, watch(constraint, self._messages))
            except UnsureError as doubt:
                preview.withdraw(str(doubt))
                instruction = prompts.draft if doubt.needs_working else prompts.brief_draft
        if constraint.catalogue:
            instruction = prompts.tool_draft
        request = replace(
            request, messages=instructed(self._messages, fill(instruction, constraint))
        )
        if settings.draft is not None:
            return await self._project(projector, request, Message("assistant", settings.draft))
        draft = await self._draft(request, index)
        # The draft has made the choices.
        return await self._project(projector, replace(request, temperature=0.0), draft)

    def _may_skip_draft(self, constraint: Constraint[Any]) -> bool:
        settings = self._settings
        return (
            settings.method == "auto"
            and settings.k == 1
            and settings.draft is None
            # A separate projector is there to restate a better model's draft, not to answer for it.
            and self._projector is self._drafter
            and self._projector.profile.logprobs
            # A model that has just been given a result is as sure of the same call as before.
            and not (constraint.decide and holds_result(self._messages[-1].content))
        )

    async def _project(
        self, projector: Projector, request: Request, draft: Message
    ) -> Candidate[Any]:
        """A server or another model may have no room for the whole draft. Its end matters most."""
        if projector.constraint.decide:
            history = "\n".join(message.content for message in self._messages)
            constraint = await asyncio.to_thread(
                projector.constraint.decide, draft.content, history
            )
            projector, request = (
                replace(projector, constraint=constraint),
                replace(request, constraint=constraint),
            )
        prompts = self._settings.prompts
        instruction = prompts.tool_project if projector.constraint.catalogue else prompts.project
        follow_up = Message("user", fill(instruction, projector.constraint))
        shown, tries_left = draft, _SHORTENINGS if draft.source else 0
        while True:
            try:
                messages = (*request.messages, shown, follow_up)
                candidate = await projector.project(replace(request, messages=messages), draft)
                return candidate if shown is draft else replace(candidate, draft_truncated=True)
            except (PromptTooLongError, ContextFullError):
                if not tries_left:
                    raise
            projector.preview.withdraw("the context is full")
            shown = Message("assistant", shown.content[len(shown.content) // 2 :])
            tries_left -= 1

    def _request(self, index: int) -> Request:
        settings = self._settings
        temperature = settings.temperature or 0.0
        if settings.k > 1 and index == 0:
            temperature = 0.0
        elif settings.k > 1 and settings.temperature is None:
            temperature = DIVERSE_TEMPERATURE
        seed = settings.seed
        return Request(
            self._messages,
            settings.max_tokens,
            self._constraint,
            temperature=temperature,
            top_p=settings.top_p,
            seed=None if seed is None else derive_seed(seed, index),
            mend=settings.mend,
            close_at_limit=settings.on_limit == "close",
            measure_tax=bool(self._constraint)
            and (settings.tax or settings.select == "mass")
            and self._projector.profile.tax == "on request",
            call=self._number,
        )

    async def _draft(self, request: Request, index: int) -> Message:
        follows = self._projector is self._drafter
        request = replace(
            request,
            constraint=None,
            is_draft=True,
            measure_tax=False,
            max_tokens=self._settings.draft_tokens,
            reserve=_FOLLOW_UP_TOKENS + self._settings.max_tokens if follows else 0,
        )
        listener = draft_listener(self._emit, index)
        draft = await self._meter.generate(self._drafter, request, listener)
        return Message("assistant", draft.text, source=draft)
