"""What a call returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Generic

from draftcast.record import Candidate, Number, Reading, Record, T_co
from draftcast.usage import Usage
from draftcast.views.marks import Panel
from draftcast.views.page import fragment


@dataclass(frozen=True, kw_only=True)
class Result(Record, Generic[T_co]):
    """The chosen candidate, and what it took to get it."""

    value: T_co
    agreement: float | None = None  # Of several candidates, the share that give this answer.
    candidates: tuple[Candidate[T_co], ...] = field(default=(), repr=False)
    usage: Usage = field(default_factory=Usage)
    read: tuple[Reading, ...] = ()  # One for each document.

    def _repr_html_(self) -> str:
        return fragment([Panel("Without a draft" if self.draft is None else "With a draft", self)])

    def to_dict(self, number: Number = float) -> dict[str, Any]:
        """JSON data. `number` reads the value's fractions: `Decimal` keeps all their digits."""
        return {
            "value": self._data(self.value, number),
            **self._details(),
            "probabilities": self.probabilities,
            "sources": self.sources,
            **({"read": [reading.to_dict() for reading in self.read]} if self.read else {}),
            "agreement": self.agreement,
            "candidates": [candidate.to_dict(number) for candidate in self.candidates],
            "usage": asdict(self.usage),
        }
