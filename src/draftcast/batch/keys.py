"""What identifies a record: its row's request, and the settings that it was made with."""

import hashlib
from collections import Counter
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from draftcast.constraints import Constraint
from draftcast.declaring import declarations
from draftcast.engines.protocol import pair_name
from draftcast.errors import InputError
from draftcast.generator import Generator
from draftcast.journal import encode_line
from draftcast.options import Options, chosen
from draftcast.rows import Row, cell_text

Made = dict[str, Any]

_BUDGETS = ("max_tokens", "draft_tokens")
_LONGEST_SHOWN = 40


def digest(value: object) -> str:
    return hashlib.sha256(encode_line(value)).hexdigest()[:24]


class RowKeys:
    """Keys for a file's rows, in order. Rows that ask the same get one each: they may be samples.

    A key leaves out the row's place, its id and the columns that its prompt does not use.
    """

    def __init__(self, made: Made) -> None:
        self._constraint = made["constraint"]
        self._seen: Counter[str] = Counter()

    def next(self, row: Row) -> str:
        try:
            request = row.request()
        except InputError as error:
            request = [str(error)]
        key = digest([request, self._constraint])
        self._seen[key] += 1
        return key if self._seen[key] == 1 else f"{key}-{self._seen[key]}"


def how_made(generator: Generator, constraint: Constraint[Any] | None, options: Options) -> Made:
    """Only what the user chose is in it, so that a release's new defaults redo no row."""
    profiles = generator.drafter.profile, generator.projector.profile
    made: Made = {
        "model": pair_name(generator.drafter, generator.projector),
        "weights": digest([profile.identity for profile in profiles]),
        "constraint": constraint and digest([constraint.kind, constraint.source]),
    }
    declared = declarations(Options)
    for name, value in chosen(options).items():
        made[name] = _shown(value, declared[name].option.default)
    return made


def settings_id(made: Made, *, budgets: bool) -> str:
    """A model's name does not count: the same weights may be reached by another."""
    left_out = ("model", *(() if budgets else _BUDGETS))
    return digest([budgets, sorted(item for item in made.items() if item[0] not in left_out)])


def differences(made: Made, other: Made) -> list[str]:
    names = [n for n in made | other if n != "model" and made.get(n) != other.get(n)]
    return ["model" if name == "weights" else name for name in names]


def _shown(value: Any, default: Any) -> Any:
    if is_dataclass(value) and type(value) is type(default):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
        value = {name: part for name, part in own.items() if part != getattr(default, name)}
    data = to_jsonable_python(value, bytes_mode="base64", fallback=_name)
    is_short = not isinstance(data, list | dict) and len(cell_text(data)) <= _LONGEST_SHOWN
    return data if is_short else digest(data)


def _name(value: Any) -> str:
    """Of a function or another object that is no data. Its repr may hold an address."""
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"
