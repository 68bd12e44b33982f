"""The record of one output."""

import json
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any, Generic, TypeVar

from pydantic_core import to_jsonable_python

from draftcast.constraints.python_schemas import CLASS_KEY
from draftcast.constraints.scanner import Path, pointer
from draftcast.documents.layout import Box
from draftcast.engines.protocol import Intervention, Token
from draftcast.tools import ToolReply

T_co = TypeVar("T_co", covariant=True)
Number = Callable[[str], Any]  # Reads a JSON number that is no integer.


@dataclass(frozen=True)
class Origin:
    """Where a value stands in the input, counted in characters."""

    start: int
    end: int
    quote: str
    message: int | None = None  # Its index, where the prompt has several.
    file: str | None = None  # If set, it counts in that document's text.
    page: int | None = None  # From 1.
    boxes: tuple[Box, ...] | None = None  # On that page: one for each line.

    def to_dict(self) -> dict[str, Any]:
        parts = asdict(self) | {"boxes": self.boxes and list(map(list, self.boxes))}
        return {name: part for name, part in parts.items() if part is not None}


@dataclass(frozen=True)
class Reading:
    """What the model was shown of one document."""

    file: str
    characters: int
    pages: int | None
    is_whole: bool
    passages: tuple[Origin, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"passages": [passage.to_dict() for passage in self.passages]}


@dataclass(frozen=True)
class Field:
    """One scalar of an output, or an empty list or object. Bare text is a single field."""

    path: Path
    value: Any  # As JSON data. None until the field is whole.
    text: str = ""  # As written, with its quotes. Empty until the field is whole.
    chance: float | None = None  # Of its least likely token; None where the engine gives none.
    is_whole: bool = True
    is_label: bool = False  # One of a fixed set: a choice, an enum's value, a boolean or null.
    has_rivals: bool = False  # Whether only labels can stand here, and more than one.
    probabilities: Mapping[str, float] | None = field(default=None, compare=False)  # By `label`.
    # The rest is known once the output is whole.
    source: Origin | None = None
    confidence: float | None = None  # That it is right.
    signs: Mapping[str, float] = field(default_factory=dict, compare=False)  # Behind `confidence`.

    @property
    def label(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value)

    @property
    def pointer(self) -> str:
        return pointer(self.path)


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a candidate and a result have in common."""

    text: str
    draft: str | None = None
    tax: float | None = None  # In nats; None where nothing was masked or measured.
    draft_truncated: bool = False
    truncated: bool = False  # Only with on_limit="close", or without a constraint.
    interventions: tuple[Intervention, ...] = ()
    review: list[str] = field(default_factory=list)  # Pointers that a person should check.
    fields: tuple[Field, ...] = field(default=(), repr=False)
    tokens: tuple[Token, ...] = field(default=(), repr=False)
    is_json: bool = field(default=False, repr=False)
    stop: str | None = field(default=None, repr=False)  # The string that ended free text.

    @property
    def confidence(self) -> dict[str, float]:
        """By JSON Pointer."""
        return {f.pointer: f.confidence for f in self.fields if f.confidence is not None}

    @property
    def row_confidence(self) -> float | None:
        """That every value is right."""
        chances = sorted(self.confidence.values(), reverse=True)
        return math.prod(chances) if chances else None

    @property
    def probabilities(self) -> dict[str, dict[str, float] | None]:
        """For each choice, enum and boolean. None where the engine cannot tell."""
        labelled = (f for f in self.fields if f.has_rivals)
        return {f.pointer: dict(f.probabilities) if f.probabilities else None for f in labelled}

    @property
    def sources(self) -> dict[str, dict[str, Any] | None]:
        """None for a value that is not in the input."""
        return {f.pointer: f.source.to_dict() if f.source else None for f in self.fields}

    @property
    def json_value(self) -> Any:
        """What the model wrote, as JSON data. No validator has changed it."""
        return json.loads(self.text) if self.is_json else self.text

    def _data(self, value: Any, number: Number) -> Any:
        """`value`, which validators may have changed, as JSON data."""
        if not self.is_json:
            return self.text
        if isinstance(value, ToolReply):
            calls = [{"name": call.name, "arguments": call.arguments} for call in value.calls]
            value = {"calls": calls} if calls else {"reply": value.reply}
        written = json.loads(self.text, parse_float=number)
        if isinstance(value, dict | list | str | int | float) and value == self.json_value:
            return written
        data = to_jsonable_python(value, by_alias=True, inf_nan_mode="strings", fallback=str)
        return _restored(data, value, written)

    def _details(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "draft": self.draft,
            "tax": self.tax,
            "confidence": self.confidence,
            "row_confidence": self.row_confidence,
            "review": list(self.review),
            "truncated": self.truncated,
            "draft_truncated": self.draft_truncated,
            "interventions": [{"kind": i.kind, "detail": i.detail} for i in self.interventions],
        }


@dataclass(frozen=True, kw_only=True)
class Candidate(Record, Generic[T_co]):
    """One draft and its projection. If `error` is set, `value` is None."""

    value: T_co | None = None
    error: str | None = None

    def to_dict(self, number: Number = float) -> dict[str, Any]:
        if self.error is not None:
            return {"error": self.error} | self._details()
        return {"value": self._data(self.value, number)} | self._details()


def _restored(data: Any, value: Any, written: Any) -> Any:
    """Puts back what Pydantic's `data` of `value` drops: a union's class, and numbers' digits."""
    match data:
        case dict():
            members, given = _members(value, data), written if isinstance(written, dict) else {}
            is_named = CLASS_KEY in given and not isinstance(value, Mapping)
            return ({CLASS_KEY: type(value).__name__} if is_named else {}) | {
                key: _restored(part, members.get(key), given.get(key)) for key, part in data.items()
            }
        case list():
            values = value if isinstance(value, Collection) else ()
            rows = zip_longest(data, values, written if isinstance(written, list) else ())
            return [_restored(*row) for row in islice(rows, len(data))]
        case str() if isinstance(value, Decimal) and data == str(value):
            return f"{value:f}"  # Not 1E-7.
        case float() if isinstance(written, Decimal) and data == float(written):
            return written
    return data


def _members(value: Any, data: dict[str, Any]) -> dict[str, Any]:
    """The parts of `value`, by their keys in `data`."""
    if isinstance(value, Mapping):
        return dict(zip(data, value.values(), strict=True)) if len(data) == len(value) else {}
    fields = getattr(type(value), "__pydantic_fields__", {})
    names = {field.serialization_alias: name for name, field in fields.items()}
    return {key: getattr(value, names.get(key, key), None) for key in data}
