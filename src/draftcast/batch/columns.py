"""Records as a table: `id`, the input's columns, the value's fields, `error`, then the ratings."""

from collections.abc import Iterator
from typing import Any

from draftcast.batch.ledger import Record, read_records
from draftcast.constraints import Constraint, pointer
from draftcast.journal import Journal
from draftcast.review.doubt import problem, row_confidence
from draftcast.rows import ID_NAMES, column_key
from draftcast.rows.labels import as_decimal

# Free keys could give each row columns of its own. Past this many, the value stays one JSON cell.
_MOST_FIELDS = 500

# Last, and named last, so that they move and rename none of the columns that users rely on.
RATINGS = ("confidence", "review")
ERROR_COLUMN = -1 - len(RATINGS)

Key = tuple[str, ...]


def table(journal: Journal, constraint: Constraint[Any] | None = None) -> Iterator[list[Any]]:
    """The header, then the rows. Two passes: only all the records together give the columns.

    With their `constraint`, its decimals are numbers, and not the strings that they are in JSON.
    """
    inputs: dict[Key, None] = {}
    fields: dict[Key, None] = {}
    for _, record in read_records(journal):
        inputs |= dict.fromkeys(_inputs(record))
        if len(fields) <= _MOST_FIELDS:
            fields |= dict.fromkeys(_fields(record))
    is_flat = len(fields) <= _MOST_FIELDS
    fields = fields if is_flat else {(): None}
    places = {key: constraint.place(key) for key in fields} if constraint else {}
    taken = {"id", "error"}
    header = ["id", *(_unique(key[0], "input", taken) for key in inputs)]
    names = {pointer(key): _unique(".".join(key) or "value", "output", taken) for key in fields}
    yield [*header, *names.values(), "error", *(_unique(n, "draftcast", taken) for n in RATINGS)]
    for _, record in read_records(journal):
        given = _inputs(record)
        found: dict[Key, Any] = _fields(record) if is_flat else {(): record.get("value")}
        found |= {key: as_decimal(found.get(key), place) for key, place in places.items()}
        confidence = row_confidence(record)
        yield [
            record["id"],
            *map(given.get, inputs),
            *map(found.get, fields),
            problem(record),
            confidence and round(confidence, 4),
            _to_check(record, names),
        ]


def _to_check(record: Record, names: dict[str, str]) -> str | None:
    """The doubtful columns, of those in `names` by pointer. Empty only if all is well."""
    if problem(record):
        return "error"
    if "review" not in record:
        return "not rated"

    def column(field: str) -> str:
        holders = (name for at, name in names.items() if f"{field}/".startswith(f"{at}/"))
        return names.get(field) or next(holders, field or "value")

    return ", ".join(dict.fromkeys(map(column, record["review"]))) or None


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
