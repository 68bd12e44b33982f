"""One row, and what it asks of the model."""

import json
from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Choice, Constraint, InvalidValueError, Regex
from draftcast.documents.document import Document
from draftcast.errors import InputError
from draftcast.files import dump_json
from draftcast.rows.attachments import Attachments
from draftcast.rows.cells import Formatted, Unreadable, cell_text, column_key, usable
from draftcast.rows.labels import read_label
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

    @property
    def has_expected(self) -> bool:
        return "expected" in map(column_key, self.fields())

    def label(self) -> Any:
        """The `expected` cell or else all of them, as `read_label` takes it."""

        def cell(name: str) -> Any:
            found = self.get(name)
            return [str(found), found.digits] if isinstance(found, Formatted) else found

        return cell("expected") if self.has_expected else {n: cell(n) for n in self.fields()}

    def expected(self, constraint: Constraint[Any]) -> Any:
        """The value in `expected`, or else in its fields' columns, as JSON data or bare text."""
        try:
            value = read_label(self.label(), constraint, self.is_text, not self.has_expected)
            if constraint.is_json and (self.is_text or not self.has_expected):
                constraint.parse(dump_json(value))
        except InvalidValueError as error:
            raise InputError(f"The row gives no value of the output type: {error}") from None
        return _with_floats(value)

    def _instructions(self, *names: str) -> dict[str, Any]:
        fields = {} if self.template else self.fields()
        return {name: value for name in names if (value := fields.get(name)) is not None}


def _with_floats(data: Any) -> Any:
    return json.loads(dump_json(data))
