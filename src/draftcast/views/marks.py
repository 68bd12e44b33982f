"""An output cut into pieces that can be drawn, each with what the mask did to it."""

import codecs
import math
from collections.abc import Sequence
from dataclasses import dataclass

from draftcast.engines.protocol import Token
from draftcast.record import Record
from draftcast.views.tables import Table

END = "∎"
# Feasible mass at and above which a piece gets each shade, from none to the deepest.
SHADES = (0.9, 0.5, 0.1, 0.0)


@dataclass(frozen=True)
class Mark:
    text: str
    mass: float | None
    wanted: str | None  # What the model would have written, if the mask forbade it.
    tax: float | None  # So far.

    @property
    def shade(self) -> int:
        mass = 1.0 if self.mass is None else self.mass
        return next(level for level, least in enumerate(SHADES) if mass >= least)


@dataclass(frozen=True)
class Panel:
    title: str
    output: Record
    error: str | None = None

    @property
    def marks(self) -> list[Mark]:
        return _marks(self.output.tokens) or [Mark(self.output.text, None, None, None)]

    @property
    def summary(self) -> str:
        tax = self.output.tax
        return self.error or ("Tax not measured" if tax is None else f"Tax {tax:.2f} nats")

    @property
    def tables(self) -> list[Table]:
        masked = [
            (show(m.text), show(m.wanted) if m.wanted else "", f"{m.mass:.3g}", f"{m.tax:.2f}")
            for m in self.marks
            if m.shade or m.wanted
        ]
        confidences = [(name or "/", f"{p:.2f}") for name, p in self.output.confidence.items()]
        done = [(i.kind, i.detail) for i in self.output.interventions]
        tables = [
            Table("Where the mask mattered", ("Written", "Wanted", "Mass", "Tax so far"), masked),
            Table("Fields", ("Field", "Confidence"), confidences),
            Table("Interventions", ("Intervention", "Detail"), done),
        ]
        return [table for table in tables if table.rows]


def show(text: str) -> str:
    return "the end" if text == END else repr(text)


def _marks(tokens: Sequence[Token]) -> list[Mark]:
    """Tokens that share a character become one mark."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    marks, text, tax, log_mass, wanted = [], "", 0.0, 0.0, None
    for token in tokens:
        text += decoder.decode(token.data)
        log_mass += token.log_mass or 0.0
        tax -= token.log_mass or 0.0
        if token.favourite not in (None, token.data) and wanted is None:
            wanted = (token.favourite or b"").decode(errors="replace") or END
        if not decoder.getstate()[0]:
            is_known = token.log_mass is not None
            marks.append(
                Mark(
                    text or END,
                    math.exp(log_mass) if is_known else None,
                    wanted,
                    tax if is_known else None,
                )
            )
            text, log_mass, wanted = "", 0.0, None
    return marks
