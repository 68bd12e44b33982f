"""Rows of JSON Lines, or of one JSON array."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from draftcast.errors import InputError
from draftcast.files import dump_json, exact_number, parse_json
from draftcast.rows.cells import json_cell
from draftcast.rows.row import Row
from draftcast.rows.text_file import TextFile


def read_rows(path: Path) -> Iterator[Row]:
    """For a data set whose rows are no prompts. Users' files go through `Source`."""
    return json_rows(TextFile(path))


def json_rows(file: TextFile) -> Iterator[Row]:
    """The content decides, not the suffix: many a .json file holds JSON Lines."""
    first = next(filter(None, map(str.strip, file.lines())), "")
    return _document(file) if first.startswith("[") or first == "{" else _lines(file)


def _lines(file: TextFile) -> Iterator[Row]:
    number = 0
    for line_number, line in enumerate(file.lines(), 1):
        # Files that were joined with `cat` have a byte-order mark at each seam.
        if line := line.lstrip("\ufeff").strip():
            number += 1
            try:
                yield _row(number, parse_json(line, _number), f"Line {line_number}")
            except ValueError as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                yield Row(number, line, f"Line {line_number} is not a row: {cause}.")


def _document(file: TextFile) -> Iterator[Row]:
    text = "".join(file.lines())
    try:
        data = parse_json(text, _number)
    except ValueError as error:
        raise InputError(
            f"{file.path} is neither one JSON array nor JSON Lines, with an object on each line: "
            f"{error}."
        ) from error
    for number, item in enumerate(data if isinstance(data, list) else [data], 1):
        yield _row(number, item, f"Item {number}")


def _row(number: int, data: Any, place: str) -> Row:
    if isinstance(data, dict):
        return Row(number, data)
    return Row(number, dump_json(data), f"{place} is not a row: it must be one JSON object.")


def _number(text: str) -> Any:
    return json_cell(exact_number(text))
