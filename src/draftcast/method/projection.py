"""Decodes under the mask with the draft in context, validates, and repairs."""

from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from draftcast.constraints import InvalidValueError
from draftcast.engines.protocol import Generation, Intervention, Projecting, Request
from draftcast.errors import OutputError, PromptTooLongError, TruncatedError
from draftcast.messages import Message, Messages
from draftcast.method.draft import Draft
from draftcast.method.gate import Doubt, Gate
from draftcast.method.output import Output
from draftcast.method.run import Run
from draftcast.method.task import Task
from draftcast.prompts import fill
from draftcast.record import Candidate

_CUT_OFF = {
    "length": "The output was cut off by its budget of {budget} tokens. Raise `max_tokens`.",
    "context": "The output was cut off because the context is full. Shorten the prompt or the "
    "draft, or raise `context`.",
    "loop": "The model kept repeating itself, and was stopped. If the output really is that "
    "repetitive, raise `max_tokens`.",
}
# Characters of a looping attempt that its repair is shown; more would start the loop again.
_SHOWN_OF_A_LOOP = 200
_SHORTENINGS = 3


@dataclass(frozen=True)
class Projection:
    task: Task
    draft: Draft
    request: Request
    candidate: Candidate[Any]
    generation: Generation | None = None  # None if the gate stopped it.
    doubt: Doubt | None = None  # Why the gate does not let it stand.
    complaint: str | None = None  # What a repair would be told, if one may help.
    complaints: tuple[str, ...] = ()  # What the repairs so far were told.

    def result(self) -> Candidate[Any]:
        """The valid candidate, or an `OutputError`."""
        candidate = self.candidate
        if candidate.error is None:
            return candidate
        if candidate.truncated:
            raise TruncatedError(candidate.error, text=candidate.text, draft=candidate.draft)
        tries = f" in {len(self.complaints) + 1} attempts" if self.complaints else ""
        message = f"The model gave no valid output{tries}: {candidate.error}"
        raise OutputError(message, text=candidate.text, draft=candidate.draft)


async def project(task: Task, draft: Draft, run: Run, gate: Gate | None = None) -> Projection:
    """A server or another model may have no room for the whole draft. Its end matters most."""
    shown = draft.text
    for _ in range(_SHORTENINGS if draft.is_generated else 0):
        try:
            projection = await _decode(
                task, draft, _request(task, draft, shown, run, gate), run, gate
            )
            assert projection.generation
            if projection.generation.finish != "context" or not projection.candidate.error:
                return projection
        except PromptTooLongError:
            pass
        run.preview.withdraw("the context is full")
        draft = replace(draft, state=None, is_truncated=True)
        shown = shown and shown[len(shown) // 2 :]
    return await _decode(task, draft, _request(task, draft, shown, run, gate), run, gate)


async def repair(failed: Projection, run: Run) -> Projection:
    """Project again, with the attempt and its fault in context."""
    task, generation, complaint = failed.task, failed.generation, failed.complaint
    assert generation
    assert complaint
    run.preview.withdraw(complaint)
    attempt = Message.of("assistant", generation.text, generation.state)
    if generation.finish == "loop":
        attempt = Message.of("assistant", generation.text[:_SHOWN_OF_A_LOOP])
    instruction = Message.of("user", fill(task.prompts.repair, task.constraint, complaint))
    request = replace(failed.request, messages=(*failed.request.messages, attempt, instruction))
    try:
        again = await _decode(
            task, failed.draft, request, run, None, (*failed.complaints, complaint)
        )
    except PromptTooLongError:
        return replace(failed, complaint=None)
    if failed.candidate.error:
        return again
    # It was valid, but not what the model meant: that gets one more try, and the better stands.
    is_sound = not (again.candidate.error or again.candidate.truncated)
    is_better = is_sound and len(_overrides(again.candidate)) < len(_overrides(failed.candidate))
    return replace(again if is_better else failed, complaint=None)


def _request(task: Task, draft: Draft, shown: str | None, run: Run, gate: Gate | None) -> Request:
    options = run.options
    messages: Messages = draft.request
    if shown is not None:
        follow_up = Message.of("user", fill(task.prompts.project, task.constraint))
        messages = (*messages, Message.of("assistant", shown, draft.state), follow_up)
    stage = Projecting(
        task.constraint,
        mend=options["mend"],
        close_at_limit=options["on_limit"] == "close" and not gate,  # A gate refuses cut output.
        needs_tax=options["tax"] or options["select"] == "mass",
    )
    request = run.request(messages, stage)
    if draft.is_generated:
        return replace(request, sampling=replace(request.sampling, temperature=0.0))
    return request


async def _decode(
    task: Task,
    draft: Draft,
    request: Request,
    run: Run,
    gate: Gate | None,
    complaints: tuple[str, ...] = (),
) -> Projection:
    output = Output(task.constraint)
    async with aclosing(run.stream(run.projector, request)) as events:
        async for event in events:
            if isinstance(event, Generation):
                continue
            changed = output.take(event)
            if gate and (doubt := gate.doubt(changed, output)):
                return Projection(task, draft, request, Candidate(text=""), doubt=doubt)
            run.preview.follow(output.settled_text)
    assert isinstance(event, Generation)
    candidate: Candidate[Any] = Candidate(
        text=event.text,
        draft=draft.text,
        tax=event.tax,
        draft_truncated=draft.is_truncated,
        truncated=event.finish != "stop",
        interventions=(*(Intervention("repaired", c) for c in complaints), *event.interventions),
        fields=output.fields,
        tokens=event.tokens,
        is_json=task.constraint.is_json,
    )
    candidate = _validated(
        candidate, task, _CUT_OFF.get(event.finish, "").format(budget=request.max_tokens)
    )
    faults = [candidate.error] if candidate.error else _overrides(candidate)
    complaint = "; ".join(faults[:3]) or None
    if candidate.truncated:  # A second try would run into the same limit, but may not loop.
        complaint = "it repeats itself" if event.finish == "loop" and candidate.error else None
    doubt = Doubt(faults[0]) if gate and faults else None
    return Projection(task, draft, request, candidate, event, doubt, complaint, complaints)


def _validated(candidate: Candidate[Any], task: Task, cut_off: str) -> Candidate[Any]:
    if cut_off and not any(done.kind == "closed" for done in candidate.interventions):
        return replace(candidate, error=cut_off)
    try:
        return replace(candidate, value=task.constraint.parse(candidate.text))
    except InvalidValueError as error:
        cause = f"{cut_off} Closed, it is invalid: {error}" if cut_off else str(error)
        return replace(candidate, error=cause)


def _overrides(candidate: Candidate[Any]) -> list[str]:
    return [done.detail for done in candidate.interventions if done.kind == "overridden"]
