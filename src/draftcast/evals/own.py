"""The user's own rows: those of `draftcast batch`, each with an `expected` value."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from draftcast.constraints import compile_constraint, pointer
from draftcast.constraints.schema.facts import identity
from draftcast.conversation import read_conversation
from draftcast.errors import InputError
from draftcast.evals.meaning import meant
from draftcast.evals.problem import Problem, Verdict, read_problems
from draftcast.rows import Row, Source

OWN = "own"

_ABSENT = object()


def own_problems(
    path: Path,
    output_type: object,
    prompt: str | None,
    sheet: str | None,
    encoding: str | None,
    files: Sequence[str],
) -> list[Problem]:
    """Of a workbook's sheets, the one with `expected`. Without that, the fields have columns."""
    try:
        source = Source(path, prompt, sheet, encoding, needs=["expected"], files=files)
    except InputError:
        source = Source(path, prompt, sheet, encoding, files=files)
    return read_problems(source.rows(), lambda row: problem(row, output_type), path, OWN)


def problem(row: Row, default: object) -> Problem:
    if (output_type := row.output_type(default)) is None:
        raise InputError("It has no output type. Give one, such as --schema or --choice.")
    read_conversation(row.prompt(), None)
    constraint = compile_constraint(output_type)
    expected = row.expected(constraint)
    judge = partial(_judge, expected, partial(meant, constraint))
    gold = json.dumps(expected, ensure_ascii=False) if constraint.is_json else expected
    return Problem(row.prompt(), output_type, judge, gold, id=row.id, label=gold)


def judged_literally(given: Problem) -> Problem:
    """A run of format 1 knows its rows by their verdicts, to which only equal JSON was right."""
    is_json = compile_constraint(given.output_type).is_json
    expected = json.loads(str(given.gold)) if is_json else given.gold
    return replace(given, judge=partial(_judge, expected, lambda value: value))


def _judge(expected: Any, read: Callable[[Any], Any], value: Any) -> Verdict:
    wanted, found = read(expected), read(value)

    def agree(path: tuple[str, ...]) -> bool:
        return identity(_at(wanted, path)) == identity(_at(found, path))

    fields = {pointer(path): agree(path) for path in (*_fields(expected, ()), *_fields(value, ()))}
    for side in (wanted, found):  # They may differ in a default that neither spells out.
        unequal = (path for path in _fields(side, ()) if _at(side, path) != {} and not agree(path))
        fields |= dict.fromkeys(map(pointer, unequal), False)
    return Verdict(all(fields.values()), fields)


def _fields(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Objects are entered; a list is one field."""
    if not isinstance(value, dict) or (path and not value):
        yield path
    else:
        for key, child in value.items():
            yield from _fields(child, (*path, key))


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value
