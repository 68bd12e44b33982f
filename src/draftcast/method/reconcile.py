"""Holds a projection to its draft and its input: the mask may format an answer, not change it."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from draftcast.concurrency import map_in_order
from draftcast.constraints import InvalidValueError, pointer
from draftcast.constraints.places import member_of
from draftcast.constraints.scanner import Path
from draftcast.constraints.schema.facts import identity
from draftcast.constraints.schema.wording import type_of
from draftcast.engines.protocol import Intervention, Token
from draftcast.files import dump_json, parse_json
from draftcast.method.checks import judge
from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Absent, Move, Refuse, Replace, Retry, Verdict
from draftcast.method.draft import Draft
from draftcast.method.drafted_value import first_valid
from draftcast.method.edits import edited
from draftcast.method.output import Output
from draftcast.method.questions import Questions
from draftcast.method.run import Run
from draftcast.method.task import Task
from draftcast.record import Field

_CHECKS_AT_ONCE = 4


@dataclass
class Reconciled:
    output: Output
    interventions: list[Intervention]
    complaints: list[str] = field(default_factory=list)  # A repair may help.
    refusal: str | None = None  # None will.
    may_need_working: bool = False  # Whether a draft might overturn that refusal.
    lacks_value: bool = False  # Whether something is required that the input does not give.


def keep_draft(task: Task, draft: Draft, output: Output, is_whole: bool) -> Reconciled | None:
    """The draft's own value, if it has a valid one and the projection wrote something else."""
    if draft.text is None or draft.is_truncated:
        return None
    texts = task.stated_in(draft.answer, output.text)
    if is_whole and any(_is_same(text, output.text, task.constraint.is_json) for text in texts):
        return None
    if (text := first_valid(texts, task.masking, task.context)) is None:
        return None
    tokens = edited([token for token in output.tokens if token.data], {(): text}, False)
    end = output.tokens[-1] if output.has_ended else Token(b"")
    note = Intervention("kept", "the draft holds a valid value, which the projection did not copy")
    return Reconciled(Output(task.constraint, [*tokens, end]), [note])


async def check_fields(
    task: Task,
    draft: Draft,
    found: Reconciled,
    rejected: Mapping[Path, Field],
    run: Run,
    is_last_try: bool,
) -> Reconciled:
    constraint, output = task.constraint, found.output
    try:
        data = parse_json(output.text) if constraint.is_json else output.text
    except ValueError:
        return found  # Validation will say so.
    overrides = {i.path: i for i in found.interventions if i.kind == "overridden"}
    fields = output.fields
    has_copies = any(task.source.holds(one.value) for one in fields)
    questions = Questions(task.conversation, run)
    optional = (path for path in output.bent_keys if constraint.place(path, data).is_optional)
    bent = {path: _whole(data, path) for path in optional}

    async def check(one: Field) -> Verdict | None:
        case = Case(
            one,
            constraint.place(one.path, data),
            fields,
            task,
            draft,
            questions,
            overrides.get(one.path),
            rejected.get(one.path),
            next(filter(None, (bent.get(one.path[: n + 1]) for n in range(len(one.path)))), None),
            has_copies,
            is_last_try,
        )
        return await judge(case)

    judged = [verdict async for verdict in map_in_order(check, fields, _CHECKS_AT_ONCE)]
    verdicts = {one.path: verdict for one, verdict in zip(fields, judged, strict=True) if verdict}
    result = await asyncio.to_thread(_applied, verdicts, found, task, data)
    is_edited = result.output is not output
    unfit = await asyncio.to_thread(_unfit, verdicts, result, task) if is_edited else []
    if unfit:
        # A correction that the constraint refuses is no reason to lose a valid value. But a number
        # or a settled reading is what the model meant, so that is an override.
        for path in unfit:
            edit = verdicts.pop(path)
            if isinstance(edit, Replace) and (path in overrides or not edit.text.startswith('"')):
                verdicts[path] = Refuse(edit.text)
        result = await asyncio.to_thread(_applied, verdicts, found, task, data)
    if None in overrides and not is_last_try:
        result.complaints.append(overrides[None].detail)
    return result


def _whole(data: Any, path: Path) -> Field:
    value = reduce(member_of, path, data)
    return Field(path, value, dump_json(value))


def _applied(
    verdicts: Mapping[Path, Verdict], found: Reconciled, task: Task, data: Any
) -> Reconciled:
    done = [i for i in found.interventions if i.kind != "overridden" or i.path not in verdicts]
    result = Reconciled(found.output, done)
    edits: dict[Path, str | None] = {}
    output, written = result.output, {one.path: one.text for one in result.output.fields}
    for path, verdict in verdicts.items():
        where = f"at {pointer(path) or '/'}"
        if isinstance(verdict, Move):
            if verdict.to in edits or verdict.to in verdicts:
                continue  # That place is spoken for, and the value must not be lost.
            edits |= {} if written[verdict.to] == written[path] else {verdict.to: written[path]}
        match verdict:
            case Replace(text, kind, detail):
                edits |= {} if text == written[path] else {path: text}
                result.interventions.append(Intervention(kind, f"{where}: {detail}"))
            case Absent(detail) if omission := _omission(path, verdicts, output.fields, task, data):
                edits.update([omission])
                result.interventions.append(Intervention("absent", f"{where}: {detail}"))
            case Absent(detail):
                result.lacks_value = True
                result.refusal = result.refusal or f"A value is required {where}, but {detail}."
            case Retry(complaint):
                result.complaints.append(f"{where}: {complaint}")
            case Refuse(meant, cause, is_worked_out):
                result.may_need_working |= is_worked_out
                result.refusal = result.refusal or _refusal(task, output, path, meant, cause)
    if edits and not result.refusal:
        tokens = edited(output.tokens, edits, task.constraint.is_json)
        result.output = Output(task.constraint, tokens)
    return result


def _unfit(verdicts: Mapping[Path, Verdict], result: Reconciled, task: Task) -> list[Path]:
    """The fields whose replacements or moves make the output invalid."""
    try:
        task.masking.parse(result.output.text, task.context)
    except InvalidValueError as error:
        return [
            path
            for path, edit in verdicts.items()
            if (isinstance(edit, Replace) and path in error.paths)
            or (isinstance(edit, Move) and edit.to in error.paths)
        ]
    return []


def _refusal(task: Task, output: Output, path: Path, meant: str, cause: str = "") -> str:
    """Names the field, what the model meant, and the rule that forbids it."""
    constraint = task.constraint
    if not cause:
        rule = " or ".join(dict.fromkeys(map(type_of, constraint.place(path).values)))
        cause = f"but it must be: {rule}{_objection(task, output, path, meant)}"
    return f"At {pointer(path) or '/'} the model meant {meant[:200]}, {cause}."


def _objection(task: Task, output: Output, path: Path, meant: str) -> str:
    """The validator's own words, which name the keyword or come from the user's code."""
    try:
        json.loads(meant)
        tokens = edited(output.tokens, {path: meant}, task.constraint.is_json)
        task.masking.parse(b"".join(token.data for token in tokens).decode(), task.context)
    except ValueError:
        pass
    except InvalidValueError as error:
        return f" ({error})"
    return ""


def _omission(
    path: Path, verdicts: Mapping[Path, Verdict], fields: Sequence[Field], task: Task, data: Any
) -> tuple[Path, str | None] | None:
    """Null, or nothing: for the value itself, or for an object around it that has no other."""
    for outer in (path[:depth] for depth in range(len(path), -1, -1)):
        inside = (one for one in fields if one.path[: len(outer)] == outer and one.path != path)
        if outer != path and not all(
            one.value in (None, [], {})
            or (one.is_label and not task.source.holds(one.value))
            or isinstance(verdicts.get(one.path), Absent)
            for one in inside
        ):
            break
        place = task.constraint.place(outer, data)
        if place.is_nullable or place.is_optional:
            return outer, "null" if place.is_nullable else None
    return (part, None) if (part := task.dispensable(path)) else None


def _is_same(first: str, second: str, is_json: bool) -> bool:
    with suppress(ValueError, RecursionError):
        return first == second or (
            is_json and identity(json.loads(first)) == identity(json.loads(second))
        )
    return False
