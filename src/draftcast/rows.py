"""Rows of a JSON Lines file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from draftcast.constraints import Choice, Regex
from draftcast.errors import InputError
from draftcast.files import open_text, parse_json

ID_NAMES = ("id", "ID", "Id")


@dataclass(frozen=True)
class Row:
    """A line that is not a JSON object is kept as text, so that it can get an error record."""

    number: int
    data: dict[str, Any] | str
    problem: str = ""

    @property
    def id(self) -> Any:
        fields = self.data if isinstance(self.data, dict) else {}
        own = (fields.get(name) for name in ID_NAMES)
        return next((value for value in own if value not in (None, "")), self.number)

    def fields(self) -> dict[str, Any]:
        if isinstance(self.data, str):
            raise InputError(self.problem)
        return self.data

    def prompt(self) -> Any:
        given = [
            value
            for name in ("prompt", "messages")
            if (value := self.fields().get(name)) is not None
        ]
        if len(given) != 1:
            raise InputError("A row needs either `prompt` or `messages`.")
        return given[0]

    def output_type(self, default: object) -> object:
        given = {
            n: v for n in ("schema", "regex", "choices") if (v := self.fields().get(n)) is not None
        }
        match list(given.items()):
            case []:
                return default
            case [("schema", dict() | bool() as schema)]:
                return schema
            case [("regex", str() as pattern)]:
                return Regex(pattern)
            case [("choices", list() as options)]:
                return Choice(options)
        raise InputError(
            "A row may have one of `schema` (an object), `regex` (a string) and `choices` (a list)."
        )


def read_rows(path: Path) -> Iterator[Row]:
    with open_text(path) as file:
        number = 0
        for line_number, line in enumerate(file, 1):
            # Files that were joined with `cat` have a byte-order mark at each seam.
            if line := line.strip().lstrip("\ufeff"):
                number += 1
                try:
                    data = parse_json(line)
                    problem = "" if isinstance(data, dict) else "it must be one JSON object"
                except ValueError as error:
                    problem = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
                yield (
                    Row(number, line, f"Line {line_number} is not a row: {problem}.")
                    if problem
                    else Row(number, data)
                )


def count_rows(path: Path) -> int:
    """Read the file through, so that one of the wrong kind is refused before any work."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    total, first, has_object = 0, "it is empty.", False
    for total, row in enumerate(read_rows(path), 1):
        first = row.problem if total == 1 else first
        has_object = has_object or not row.problem
    if not has_object:
        raise InputError(f"{path} is not JSON Lines, with one object on each line: {first}")
    return total
