"""One row, and what it asks of the model."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Choice, Constraint, InvalidValueError, Regex
from draftcast.documents.document import Document
from draftcast.errors import InputError
from draftcast.files import dump_json, parse_json
from draftcast.rows.attachments import Attachments
from draftcast.rows.cells import Unreadable, cell_text, column_key, usable
from draftcast.rows.labels import from_columns
from draftcast.rows.template import Template

ID_NAMES = ("id", "ID", "Id")
PROMPT_NAMES = ("prompt", "messages")
_TYPE_NAMES = ("schema", "regex", "choices")


@dataclass(frozen=True)
class Row:
    """A row that cannot be read is kept as text, so that it can get an error record.

    Its methods then raise `InputError`, as they do for any other fault of the row.
    """

    number: int  # From 1.
    data: dict[str, Any] | str
    problem: str = ""
    template: Template | None = None  # With one, every column is data, and none an instruction.
    is_text: bool = False  # Whether it comes from a table, whose cells have no types.
    default_id: str | None = None  # Where the row's number is another row's id.
    attachments: Attachments | None = None

    @property
    def own_id(self) -> Any:
        fields = self.data if isinstance(self.data, dict) else {}
        given = (fields.get(name) for name in ID_NAMES)
        return next(
            (v for v in given if cell_text(v).strip() and not isinstance(v, Unreadable)), None
        )

    @property
    def id(self) -> Any:
        return (self.default_id or self.number) if (own := self.own_id) is None else own

    def fields(self) -> dict[str, Any]:
        """The row's columns."""
        if isinstance(self.data, str):
            raise InputError(self.problem)
        return self.data

    def get(self, column: str) -> Any:
        """A cell, by its column's name in any case. None if there is no such column."""
        fields = self.fields()
        alike = (name for name in fields if column_key(name) == column_key(column))
        return usable(fields.get(column if column in fields else next(alike, column)))

    def prompt(self) -> Any:
        words = self._words()
        if not (documents := self.documents()):
            return words
        if not isinstance(words, str):
            raise InputError("--file goes with a `prompt` that is text, and not with `messages`.")
        return [words, *documents] if words else documents

    def documents(self) -> list[Document]:
        return self.attachments.of(self.fields()) if self.attachments else []

    def _words(self) -> Any:
        if self.template:
            return self.template.fill(self.fields())
        given = self._instructions(*PROMPT_NAMES)
        if self.attachments and not given:
            return ""
        if len(given) != 1:
            raise InputError("A row needs either `prompt` or `messages`.")
        return usable(given.popitem()[1])

    def output_type(self, default: object = None) -> object:
        match list(self.own_type().items()):
            case []:
                return default
            case [("schema", dict() | bool() as schema)]:
                return _with_floats(schema)
            case [("regex", str() as pattern)]:
                return Regex(pattern)
            case [("choices", list() as options)]:
                return Choice(options)
        raise InputError(
            "A row may have one of `schema` (an object), `regex` (a string) and `choices` (a list)."
        )

    def own_type(self) -> dict[str, Any]:
        return self._instructions(*_TYPE_NAMES)

    def options(self) -> dict[str, Any]:
        """Those that it sets for itself."""
        return self._instructions("max_tokens")

    def request(self) -> list[Any]:
        """As JSON data, all of the row that the model's answer depends on."""
        files = [[document.name, document.digest] for document in self.documents()]
        return [self._words(), self.own_type(), self.options(), *files]

    def expected(self, constraint: Constraint[Any]) -> Any:
        """The value in `expected`, or else in its fields' columns, as JSON data or bare text."""
        if "expected" not in map(column_key, self.fields()):
            try:
                cells = {name: self.get(name) for name in self.fields()}
                value = from_columns(cells, constraint.place(()), self.is_text)
                constraint.parse(dump_json(value))
            except InvalidValueError as error:
                raise InputError(f"The row gives no value of the output type: {error}") from None
            return _with_floats(value)
        cell = self.get("expected")
        if self.is_text:
            return _read_cell(cell.strip(), constraint)
        if not constraint.is_json and not isinstance(cell, str):
            raise InputError("`expected` must be a string, as the output is bare text.")
        return _with_floats(cell)

    def _instructions(self, *names: str) -> dict[str, Any]:
        fields = {} if self.template else self.fields()
        return {name: value for name in names if (value := fields.get(name)) is not None}


def _read_cell(text: str, constraint: Constraint[Any]) -> Any:
    """The type says whether `12` is a number or a string, and Excel's `TRUE` a boolean."""
    if not text:
        raise InputError("The row's `expected` is empty.")
    if not constraint.is_json:
        return text
    as_json = text.lower() if text.lower() in ("true", "false") else text
    for reading in (as_json, dump_json(text)):
        with suppress(InvalidValueError):
            constraint.parse(reading)
            return parse_json(reading)
    raise InputError(f"`expected` is not a value of the output type: {text[:80]}")


def _with_floats(data: Any) -> Any:
    return json.loads(dump_json(data))
