"""The record of one output."""

import json
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from draftcast.constraints.scanner import Path, pointer
from draftcast.engines.protocol import Intervention, Token

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Field:
    """One scalar of an output, or an empty list or object. Bare text is a single field."""

    path: Path
    value: Any  # As JSON data. None until the field is whole.
    text: str = ""  # As written, with its quotes. Empty until the field is whole.
    confidence: float | None = None  # None where the engine gives no probabilities.
    is_whole: bool = True
    is_label: bool = False  # One of a fixed set: a choice, an enum's value, a boolean or null.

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
    fields: tuple[Field, ...] = field(default=(), repr=False)
    tokens: tuple[Token, ...] = field(default=(), repr=False)
    is_json: bool = field(default=False, repr=False)

    @property
    def confidence(self) -> dict[str, float]:
        """By JSON Pointer."""
        return {f.pointer: f.confidence for f in self.fields if f.confidence is not None}

    @property
    def json_value(self) -> Any:
        """The value as plain JSON data, whatever Python type it has."""
        return json.loads(self.text) if self.is_json else self.text

    def _details(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "draft": self.draft,
            "tax": self.tax,
            "confidence": self.confidence,
            "truncated": self.truncated,
            "draft_truncated": self.draft_truncated,
            "interventions": [{"kind": i.kind, "detail": i.detail} for i in self.interventions],
        }


@dataclass(frozen=True, kw_only=True)
class Candidate(Record, Generic[T_co]):
    """One draft and its projection. If `error` is set, `value` is None."""

    value: T_co | None = None
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        outcome = {"value": self.json_value} if self.error is None else {"error": self.error}
        return outcome | self._details()
