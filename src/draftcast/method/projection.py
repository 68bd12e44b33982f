"""Decodes under the mask with the draft in context, validates, and repairs."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from draftcast.constraints import InvalidValueError
from draftcast.constraints.scanner import Path
from draftcast.engines.protocol import (
    Finish,
    Generation,
    Intervention,
    Projecting,
    Request,
    Sampling,
)
from draftcast.errors import OutputError, OverrideError, PromptTooLongError, TruncatedError
from draftcast.messages import Message, Messages
from draftcast.method.draft import Draft
from draftcast.method.gate import Doubt, Gate
from draftcast.method.output import Output
from draftcast.method.reconcile import Reconciled, check_fields, keep_draft
from draftcast.method.run import Run
from draftcast.method.task import Task
from draftcast.prompts import fill
from draftcast.record import Candidate, Field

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
    finish: Finish = "stop"
    state: object = None  # As in `Message`.
    doubt: Doubt | None = None  # Why the gate does not let it stand.
    complaint: str | None = None  # What a repair would be told, if one may help.
    complaints: tuple[str, ...] = ()  # What the repairs so far were told.
    rejected: Mapping[Path, Field] = field(default_factory=dict)  # By validation, in any attempt.
    is_refused: bool = False  # Whether the model's answer is one that the constraint forbids.
    lacks_value: bool = False  # As in `Reconciled`.

    def result(self) -> Candidate[Any]:
        """The valid candidate, or an `OutputError`."""
        candidate = self.candidate
        if candidate.error is None:
            return candidate
        message = candidate.error
        kind: type[OutputError] = TruncatedError if candidate.truncated else OverrideError
        if not candidate.truncated and not self.is_refused:
            tries = f" in {len(self.complaints) + 1} attempts" if self.complaints else ""
            kind, message = OutputError, f"The model gave no valid output{tries}: {message}"
        error = kind(message, text=candidate.text, draft=candidate.draft)
        error.draft_truncated = candidate.draft_truncated
        raise error


async def project(task: Task, draft: Draft, run: Run, gate: Gate | None = None) -> Projection:
    """A server or another model may have no room for the whole draft. Its end matters most."""
    shown, tries_left = draft.text, _SHORTENINGS if draft.is_generated else 0
    while True:
        begun = Projection(task, draft, _request(task, draft, shown, run, gate), Candidate(text=""))
        try:
            projection = await _decode(begun, run, gate)
            if projection.finish != "context" or not projection.candidate.error or not tries_left:
                return projection
        except PromptTooLongError:
            if not tries_left:
                raise
        run.preview.withdraw("the context is full")
        draft, tries_left = replace(draft, state=None, is_truncated=True), tries_left - 1
        shown = shown and shown[len(shown) // 2 :]


async def repair(failed: Projection, run: Run) -> Projection:
    """Project again, with the attempt and its fault in context."""
    task, text, complaint = failed.task, failed.candidate.text, failed.complaint
    assert complaint
    run.preview.withdraw(complaint)
    attempt = Message.of("assistant", text, failed.state)
    if failed.finish == "loop":
        attempt = Message.of("assistant", text[:_SHOWN_OF_A_LOOP])
    instruction = Message.of("user", fill(task.prompts.repair, task.constraint, complaint))
    request = replace(failed.request, messages=(*failed.request.messages, attempt, instruction))
    try:
        again = replace(failed, request=request, complaints=(*failed.complaints, complaint))
        return await _decode(again, run, None)
    except PromptTooLongError:
        return replace(failed, complaint=None)


def _request(task: Task, draft: Draft, shown: str | None, run: Run, gate: Gate | None) -> Request:
    options = run.options
    messages: Messages = draft.request
    if shown is not None:
        follow_up = Message.of("user", fill(task.prompts.project, task.constraint))
        messages = (*messages, Message.of("assistant", shown, draft.state), follow_up)
    stage = Projecting(
        task.masking,
        mend=options["mend"],
        close_at_limit=options["on_limit"] == "close" and not gate,  # A gate refuses cut output.
        needs_tax=options["tax"] or options["select"] == "mass",
        prior=draft.prior,
    )
    request = run.request(messages, stage)
    if draft.is_generated:
        return replace(request, sampling=Sampling(seed=request.sampling.seed))
    return request


async def _decode(begun: Projection, run: Run, gate: Gate | None) -> Projection:
    task, draft = begun.task, begun.draft
    output = Output(task.constraint)
    async with aclosing(run.stream(run.projector, begun.request)) as events:
        async for event in events:
            if not isinstance(event, Generation):
                changed = output.take(event)
                if gate and (doubt := await gate.doubt(changed, output)):
                    return replace(
                        begun, doubt=doubt, candidate=Candidate(text="", fields=output.fields)
                    )
                run.preview.follow(output.settled_text)
    assert isinstance(event, Generation)
    found, finish = Reconciled(output, list(event.interventions)), event.finish
    if run.options["mend"]:
        if finish != "length" and (
            kept := await asyncio.to_thread(keep_draft, task, draft, output, finish == "stop")
        ):
            found, finish = kept, "stop"
        if finish == "stop" and task.constraint.kind != "grammar":  # That has no fields to check.
            # One repair shows whether the model can reword a value; more would only wear it down.
            is_last_try = not gate and len(begun.complaints) >= min(1, run.options["repairs"])
            found = await check_fields(task, draft, found, begun.rejected, run, is_last_try)
    state = event.state if found.output is output else None
    ended = replace(begun, finish=finish, state=state)
    # Validation waits for a worker process, so it is kept off the event loop.
    projection = await asyncio.to_thread(_validated, ended, found, event.tax)
    error = projection.candidate.error
    is_final = found.refusal and not found.may_need_working
    if not gate or not error or is_final:
        return projection
    doubt = Doubt(error) if found.may_need_working else await gate.after_fault(error)
    return replace(projection, doubt=doubt)


def _validated(projection: Projection, found: Reconciled, tax: float | None) -> Projection:
    task, output, finish = projection.task, found.output, projection.finish
    repairs = (Intervention("repaired", complaint) for complaint in projection.complaints)
    candidate: Candidate[Any] = Candidate(
        text=output.text,
        draft=projection.draft.text,
        tax=tax,
        draft_truncated=projection.draft.is_truncated,
        truncated=finish != "stop",
        interventions=(*projection.draft.interventions, *repairs, *found.interventions),
        fields=output.fields,
        tokens=tuple(output.tokens),
        is_json=task.constraint.is_json,
    )
    cut_off = _CUT_OFF.get(finish, "").format(budget=projection.request.max_tokens)
    is_closed = any(done.kind == "closed" for done in found.interventions)
    error = found.refusal or "; ".join(found.complaints[:3]) or ("" if is_closed else cut_off)
    rejected = dict(projection.rejected)
    if not error:
        try:
            candidate = replace(candidate, value=task.masking.parse(output.text, task.context))
        except InvalidValueError as invalid:
            error = f"{cut_off} Closed, it is invalid: {invalid}" if cut_off else str(invalid)
            rejected = {f.path: f for f in output.fields if f.path in invalid.paths} | rejected
    complaint = None if found.refusal else error or None
    if cut_off:  # A second try would run into the same limit, but may not loop.
        complaint = "it repeats itself" if finish == "loop" and error else None
    return replace(
        projection,
        candidate=replace(candidate, error=error or None),
        complaint=complaint,
        rejected=rejected,
        is_refused=bool(found.refusal),
        lacks_value=found.lacks_value,
    )
