"""Decodes under the mask, validates, and repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError
from draftcast.engines.protocol import (
    Engine,
    Generation,
    Intervention,
    Message,
    Request,
    Rewind,
    Token,
)
from draftcast.errors import OutputError, PromptTooLongError, TruncatedError
from draftcast.method.auto import UnsureError, Watch
from draftcast.method.confidence import Reading
from draftcast.method.meter import Meter
from draftcast.method.options import Settings
from draftcast.method.preview import Preview
from draftcast.method.prompts import fill
from draftcast.result import Candidate

_CUT_OFF = {
    "length": "The output was cut off by its budget of {budget} tokens. Raise `max_tokens`.",
    "context": "The output was cut off because the context is full. Shorten the prompt or the "
    "draft, or raise `context`.",
    "loop": "The model kept repeating itself, and was stopped. If the output really is that "
    "repetitive, raise `max_tokens`.",
}
# Characters of a looping attempt that its repair is shown; more would start the loop again.
_SHOWN_OF_A_LOOP = 200


class ContextFullError(TruncatedError):
    pass


@dataclass(frozen=True)
class Projector:
    engine: Engine
    constraint: Constraint[Any]
    settings: Settings
    meter: Meter
    preview: Preview

    async def attempt(self, request: Request, watch: Watch) -> Candidate[Any]:
        """One try without a draft. Raises `UnsureError` unless it goes smoothly."""

        def listen(event: Token | Rewind) -> None:
            watch.listen(event)
            self.preview.listen(event)

        request = replace(request, close_at_limit=False)  # A cut-off attempt is given up anyway.
        output = await self.meter.generate(self.engine, request, listen)
        candidate = self._judge(output, None, [])
        if doubts := [candidate.error] if candidate.error else _overrides(candidate):
            raise UnsureError(doubts[0])
        return candidate

    async def project(self, request: Request, draft: Message | None) -> Candidate[Any]:
        """Try, and try again with the error in context while repairs are left."""
        complaints: list[str] = []
        doubtful: Candidate[Any] | None = None
        while True:
            try:
                output = await self.meter.generate(self.engine, request, self.preview.listen)
            except PromptTooLongError:
                if not complaints:
                    raise
                break  # There is no room for a repair.
            candidate = self._judge(output, draft, complaints)
            overrides = _overrides(candidate)
            if doubtful:
                is_sound = not (candidate.error or candidate.truncated)
                return (
                    candidate
                    if is_sound and len(overrides) < len(_overrides(doubtful))
                    else doubtful
                )
            if candidate.error is None:
                if not overrides or candidate.truncated:
                    return candidate
                doubtful = candidate  # Valid, but not what the model meant: it gets one more try.
            if output.finish in ("length", "context") or len(complaints) == self.settings.repairs:
                break
            complaint = "it repeats itself" if output.finish == "loop" else candidate.error
            complaints.append(complaint or "; ".join(overrides[:3]))
            self.preview.withdraw(complaints[-1])
            request = self._repair(request, output, complaints[-1])
        if doubtful:
            return doubtful
        if output.finish != "stop":
            cut = ContextFullError if output.finish == "context" else TruncatedError
            raise cut(str(candidate.error), text=output.text, draft=candidate.draft)
        tries = f" in {len(complaints) + 1} attempts" if complaints else ""
        message = f"The model gave no valid output{tries}: {candidate.error}"
        raise OutputError(message, text=output.text, draft=candidate.draft)

    def _repair(self, request: Request, output: Generation, complaint: str) -> Request:
        attempt = Message("assistant", output.text, source=output)
        if output.finish == "loop":
            attempt = Message("assistant", output.text[:_SHOWN_OF_A_LOOP])
        instruction = Message(
            "user", fill(self.settings.prompts.repair, self.constraint, complaint)
        )
        return replace(request, messages=(*request.messages, attempt, instruction))

    def _judge(
        self, output: Generation, draft: Message | None, complaints: Sequence[str]
    ) -> Candidate[Any]:
        is_cut, is_json = output.finish != "stop", self.constraint.kind == "json"
        candidate: Candidate[Any] = Candidate(
            text=output.text,
            draft=draft.content if draft else None,
            tax=output.tax,
            draft_truncated=bool(draft and draft.source and draft.source.finish != "stop"),
            truncated=is_cut,
            interventions=(
                *(Intervention("repaired", c) for c in complaints),
                *output.interventions,
            ),
            confidence=Reading(is_json, output.tokens).by_field(),
            tokens=output.tokens,
            is_json=is_json,
        )
        cut_off = _CUT_OFF.get(output.finish, "").format(budget=self.settings.max_tokens)
        if is_cut and not any(done.kind == "closed" for done in output.interventions):
            return replace(candidate, error=cut_off)
        try:
            return replace(candidate, value=self.constraint.parse(output.text))
        except InvalidValueError as error:
            cause = f"{cut_off} Closed, it is invalid: {error}" if is_cut else str(error)
            return replace(candidate, error=cause)


def _overrides(candidate: Candidate[Any]) -> list[str]:
    return [done.detail for done in candidate.interventions if done.kind == "overridden"]
