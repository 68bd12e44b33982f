"""The record of one call."""

import json
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Generic, TypeVar

from draftcast.engines.protocol import Intervention, Token
from draftcast.result.marks import Panel
from draftcast.result.page import fragment

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Usage:
    """Tokens, summed over all stages and candidates."""

    prompt_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    draft_tokens: int = 0
    output_tokens: int = 0  # Abandoned attempts included.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, kw_only=True)
class _Output:
    text: str
    draft: str | None = None
    tax: float | None = None  # In nats; None where nothing was masked or measured.
    draft_truncated: bool = False
    truncated: bool = False  # Only with on_limit="close", or without a constraint.
    interventions: tuple[Intervention, ...] = ()
    # For each scalar, by JSON Pointer: the masked probability of its least likely token.
    confidence: dict[str, float] = field(default_factory=dict)
    tokens: tuple[Token, ...] = field(default=(), repr=False)
    is_json: bool = field(default=False, repr=False)

    @property
    def json_value(self) -> Any:
        """The value as plain JSON data, whatever Python type it has."""
        return json.loads(self.text) if self.is_json else self.text

    def _fields(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "draft": self.draft,
            "tax": self.tax,
            "confidence": self.confidence,
            "truncated": self.truncated,
            "draft_truncated": self.draft_truncated,
            "interventions": [asdict(intervention) for intervention in self.interventions],
        }


@dataclass(frozen=True, kw_only=True)
class Candidate(_Output, Generic[T_co]):
    """One draft and its projection. If `error` is set, `value` is None."""

    value: T_co | None = None
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        outcome = {"value": self.json_value} if self.error is None else {"error": self.error}
        return outcome | self._fields()


@dataclass(frozen=True, kw_only=True)
class Result(_Output, Generic[T_co]):
    """The chosen candidate, and what it took to get it."""

    value: T_co
    agreement: float | None = (
        None  # The share of candidates with this answer, if there are several.
    )
    candidates: tuple[Candidate[T_co], ...] = field(default=(), repr=False)
    usage: Usage = Usage()

    def _repr_html_(self) -> str:
        return fragment([Panel("Without a draft" if self.draft is None else "With a draft", self)])

    def to_dict(self) -> dict[str, Any]:
        return {
            "value": self.json_value,
            **self._fields(),
            "agreement": self.agreement,
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "usage": asdict(self.usage),
        }
