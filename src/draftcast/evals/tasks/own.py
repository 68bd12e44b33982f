"""The user's own rows: those of `draftcast batch`, each with an `expected` value."""

import json
from collections.abc import Hashable
from typing import Any

from draftcast.constraints import compile_constraint, pointer
from draftcast.constraints.schema.facts import identity
from draftcast.conversation import read_conversation
from draftcast.errors import InputError
from draftcast.evals.problem import Problem, Verdict
from draftcast.rows import Row


def problem(row: Row, default: object) -> Problem:
    expected, output_type = row.fields()["expected"], row.output_type(default)
    if output_type is None:
        raise InputError("it has no `schema`, `regex` or `choices`, and the command gives none")
    read_conversation(row.prompt(), None)
    is_json = compile_constraint(output_type).is_json
    if not is_json and not isinstance(expected, str):
        raise InputError("`expected` must be a string, as its output is bare text")
    wanted = _fields(expected, ())

    def judge(value: Any) -> Verdict:
        found = _fields(value, ())
        fields = {name: wanted.get(name) == found.get(name) for name in wanted | found}
        return Verdict(all(fields.values()), fields)

    gold = json.dumps(expected, ensure_ascii=False) if is_json else expected
    return Problem(row.prompt(), output_type, judge, gold)


def _fields(value: Any, path: tuple[str, ...]) -> dict[str, Hashable]:
    """Objects are entered; a list is one field."""
    if not isinstance(value, dict) or (path and not value):
        return {pointer(path): identity(value)}
    return {
        name: leaf
        for key, child in value.items()
        for name, leaf in _fields(child, (*path, key)).items()
    }
