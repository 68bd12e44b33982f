"""The user's own rows: those of `draftcast batch`, each with an `expected` value."""

import json
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from draftcast.constraints import compile_constraint, pointer
from draftcast.constraints.schema.facts import identity
from draftcast.conversation import read_conversation
from draftcast.errors import InputError
from draftcast.evals.problem import Problem, Verdict, read_problems
from draftcast.rows import Row, Source

OWN = "own"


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
    wanted = _fields(expected, ())

    def judge(value: Any) -> Verdict:
        found = _fields(value, ())
        fields = {name: wanted.get(name) == found.get(name) for name in wanted | found}
        return Verdict(all(fields.values()), fields)

    gold = json.dumps(expected, ensure_ascii=False) if constraint.is_json else expected
    return Problem(row.prompt(), output_type, judge, gold, id=row.id, label=gold)


def _fields(value: Any, path: tuple[str, ...]) -> dict[str, Hashable]:
    """Objects are entered; a list is one field."""
    if not isinstance(value, dict) or (path and not value):
        return {pointer(path): identity(value)}
    return {
        name: leaf
        for key, child in value.items()
        for name, leaf in _fields(child, (*path, key)).items()
    }
