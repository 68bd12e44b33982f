"""Records as CSV for a spreadsheet: the input's columns, then the value's fields, then `error`."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from draftcast.batch.ledger import Ledger, Record
from draftcast.batch.template import cell_text, column_key
from draftcast.rows import ID_NAMES

# Free keys could give each row columns of its own. Past this many, the value stays one JSON cell.
_MOST_FIELDS = 500
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?")

Key = tuple[str, ...]


def render(ledger: Ledger) -> Iterator[bytes]:
    """Two passes: only all the records together give the columns."""
    inputs: dict[Key, None] = {}
    fields: dict[Key, None] = {}
    for record in ledger.records():
        inputs |= dict.fromkeys(_inputs(record))
        if len(fields) <= _MOST_FIELDS:
            fields |= dict.fromkeys(_fields(record))
    is_flat = len(fields) <= _MOST_FIELDS
    fields = fields if is_flat else {(): None}
    taken = {"id", "error"}
    header = [
        "id",
        *(_unique(key[0], "input", taken) for key in inputs),
        *(_unique(".".join(key) or "value", "output", taken) for key in fields),
        "error",
    ]
    yield "\ufeff".encode() + _line(header)  # Without the mark, Excel does not read it as UTF-8.
    for record in ledger.records():
        given = _inputs(record)
        found: dict[Key, Any] = _fields(record) if is_flat else {(): record.get("value")}
        yield _line(
            [record["id"], *map(given.get, inputs), *map(found.get, fields), record.get("error")]
        )


def is_rendering(path: Path, ledger: Ledger) -> bool:
    """Whether the file is just what the records give, so that nothing is lost with it."""
    with path.open("rb") as file:
        return all(file.read(len(line)) == line for line in render(ledger)) and not file.read(1)


def _inputs(record: Record) -> dict[Key, Any]:
    row = record["input"] if isinstance(record["input"], dict) else {"unread row": record["input"]}
    return {(name,): value for name, value in row.items() if name not in ID_NAMES}


def _fields(record: Record) -> dict[Key, Any]:
    def flatten(value: Any, key: Key) -> Iterator[tuple[Key, Any]]:
        if isinstance(value, dict):
            for name, member in value.items():
                yield from flatten(member, (*key, name))
        else:
            yield key, value

    return dict(flatten(record["value"], ())) if "value" in record else {}


def _unique(name: str, prefix: str, taken: set[str]) -> str:
    while column_key(name) in taken:
        name = f"{prefix}.{name}"
    taken.add(column_key(name))
    return name


def _line(values: list[Any]) -> bytes:
    line = io.StringIO()
    # All quoted: where Excel splits at semicolons, one in a bare cell could begin a formula.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return cell_text(value)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
