"""Finds values in the text that they should come from."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from draftcast.values.dates import is_mentioned
from draftcast.values.mentions import (
    ENGLISH,
    OTHER_LANGUAGES,
    Day,
    Extent,
    indexed,
    named_dates,
    numeric_dates,
)
from draftcast.values.numbers import NUMERAL, amounts, numbers_in, quantities
from draftcast.values.words import letters

# A copy may be off by one letter in this many. Shorter texts that differ are other words.
_LETTERS_TO_A_SLIP = 16
_LONGEST_ALIGNED = 1000
_DIGITS = re.compile(r"\d+")
_ONE_GROUP = re.compile(r"(?<![\d.,])([1-9]\d{0,2}),(\d{3})(?![.,]?\d)")
_UNESCAPED = str.maketrans({"\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_PLAINLY_LATEX = re.compile(r"\\(?:times\b|theta\b|text(?=\{))")
_LIKE_LINE_BREAKS = {rf"\n{rest}" for rest in ("abla", "e", "eg", "eq", "ot", "otin", "u")}
_letters_of = lru_cache(4096)(letters)


class Source:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def numbers(self) -> set[Decimal]:
        return numbers_in(self.text)

    @cached_property
    def joined(self) -> str:
        """On one line."""
        return " ".join(self.text.split())

    def holds(self, value: Any) -> bool:
        """Whether the value stands here, in any spelling."""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return False
        if not isinstance(value, str):
            return Decimal(repr(value)).copy_abs() in self.numbers
        if not letters(value):
            return value.strip() in self.text
        if re.fullmatch(r"-?\d+(\.\d+)?", value) and Decimal(value).copy_abs() in self.numbers:
            return True
        with suppress(ValueError):
            if self._holds_date(date.fromisoformat(value[:10])):
                return True
        return any(self._spans(letters(value)))

    def _holds_date(self, day: date) -> bool:
        """In a form that we cannot read, as March 5-7, 2024, its parts must stand together."""
        if self.date_spans(day):
            return True
        others = ((year, of_month) for (year, _, of_month), _ in self._named_dates)
        return is_mentioned(day, self.text) and (day.year, day.day) not in others

    def date_spans(self, day: date, *, has_year: bool = True) -> list[Extent]:
        for year in (day.year, day.year % 100) if has_year else [None]:
            key = year, day.month, day.day
            if found := self._plain_dates.get(key) or self._foreign_dates.get(key):
                return found
        return []

    def spellings_of(self, days: Iterable[date]) -> set[str]:
        """Each way in which the text gives one of these days with its year."""
        keys = [(year, day.month, day.day) for day in days for year in (day.year, day.year % 100)]
        return {self.text[a:b] for key in keys for a, b in self._plain_dates.get(key, ())}

    @cached_property
    def _plain_dates(self) -> dict[Day, list[Extent]]:
        return indexed([*numeric_dates(self.text), *self._named_dates])

    @cached_property
    def _named_dates(self) -> list[tuple[Day, Extent]]:
        return list(named_dates(self.text, ENGLISH))

    @cached_property
    def _foreign_dates(self) -> dict[Day, list[Extent]]:
        """Apart, as their months' names are slow to load."""
        return indexed(named_dates(self.text, OTHER_LANGUAGES))

    def holds_quantity(self, text: str) -> bool:
        return any(quantity.copy_abs() in self.numbers for quantity in quantities(text))

    def ambiguous_numeral(self, number: Decimal) -> str | None:
        """One that `number` reads as a fraction, though its mark may just as well group digits."""
        readings = {numeral: amounts(numeral) for numeral in NUMERAL.findall(self.text)}
        found = [numeral for numeral, each in readings.items() if number in each]
        if not found or any(readings[numeral][0] == number for numeral in found):
            return None
        return None if self._has_decimals_after(found[0][-4]) else found[0]

    def _has_decimals_after(self, mark: str) -> bool:
        """Whether some number shows that this text has that mark before decimals."""
        return any(
            len(amounts(numeral)) == 1 and re.fullmatch(rf"[^{mark}]+\{mark}\d+", numeral)
            for numeral in NUMERAL.findall(self.text)
        )

    def groups_with_commas(self, numeral: str) -> bool:
        """Whether the other numbers here show that the comma of this one groups digits."""
        if not _ONE_GROUP.fullmatch(numeral) or self._has_decimals_after(","):
            return False
        others = set(NUMERAL.findall(self.text)) - {numeral}
        return self._has_decimals_after(".") or any(re.search(r",\d{3}\b", n) for n in others)

    @cached_property
    def numbers_as_meant(self) -> set[Decimal]:
        """In a model's own text, 8,736 is no fraction, unless it has other decimal commas."""
        if self._has_decimals_after(","):
            return self.numbers
        return numbers_in(_ONE_GROUP.sub(r"\1\2", self.text))

    def unescaped(self, value: str) -> str:
        r"""`value`, with `\times` back where JSON has read a tab and `imes`."""
        literal = value.translate(_UNESCAPED)
        if literal == value or value in self.text:
            return value
        if literal in self.text:
            return literal
        commands = set(re.findall(r"\\[nrt][A-Za-z]+", self.text))
        commands |= set(_PLAINLY_LATEX.findall(literal))
        # No one means a backspace or a form feed. The others need the source's word for it.
        if re.search(r"[\b\f][A-Za-z]", value):
            commands |= {*re.findall(r"\\[bfrt][A-Za-z]+", literal), *_LIKE_LINE_BREAKS}
        return re.sub(
            r"[\b\f\n\r\t][A-Za-z]+",
            lambda m: own if (own := m[0].translate(_UNESCAPED)) in commands else m[0],
            value,
        )

    def spelling(self, value: str, letters_to_a_slip: int = _LETTERS_TO_A_SLIP) -> str | None:
        """The text that `value` is a copy of, if it is a copy with slips."""
        key = letters(value)
        if not 1 < len(key) <= _LONGEST_ALIGNED:
            return None
        found = [self._with_edges(*span, value) for span in self._spans(key)]
        if not found and (span := self._nearest(key, len(key) // letters_to_a_slip)):
            found = [self._with_edges(*span, value)]
        # Other digits make another value, and so do the same ones with other marks between them.
        found = [text for text in found if _DIGITS.findall(text) == _DIGITS.findall(value)]
        return min(found, key=lambda text: Levenshtein.distance(text, value), default=None)

    def exact_spans(self, value: str, offset: int) -> Iterator[tuple[int, int]]:
        at = self.text.find(value, offset) if value.strip() else -1
        while at >= 0:
            if self._is_edge(at) and self._is_edge(at + len(value)):
                yield at, at + len(value)
            at = self.text.find(value, at + 1)

    def loose_spans(self, value: str, offset: int) -> Iterator[tuple[int, int]]:
        """With the same letters and numbers, whatever the case, blanks and punctuation."""
        if key := letters(value):
            digits = _DIGITS.findall(value)
            for start, end in self._spans(key, bisect_left(self._index[1], offset)):
                if _DIGITS.findall(self.text, start, end) == digits:
                    yield start, end

    @cached_property
    def _index(self) -> tuple[str, "array[int]"]:
        """The text's letters, and where each of them stands."""
        pieces = list(map(_letters_of, self.text))
        return "".join(pieces), array("l", (at for at, piece in enumerate(pieces) for _ in piece))

    def _spans(self, key: str, first: int = 0) -> Iterator[tuple[int, int]]:
        text, places = self._index
        at = text.find(key, first)
        while at >= 0:
            start, end = places[at], places[at + len(key) - 1] + 1
            if self._is_edge(start) and self._is_edge(end):
                yield start, end
            at = text.find(key, at + 1)

    def _is_edge(self, offset: int) -> bool:
        """Scripts without case mostly have no blanks between words either."""
        pair = self.text[max(0, offset - 1) : offset + 1]
        is_word = all(c.islower() or c.isupper() for c in pair) or pair.isdecimal()
        return len(pair) < 2 or not is_word

    def _nearest(self, key: str, slips: int) -> tuple[int, int] | None:
        text, places = self._index
        window = slips and fuzz.partial_ratio_alignment(key, text, score_cutoff=85)
        if not window:
            return None
        starts = range(max(0, window.dest_start - slips), window.dest_start + slips + 1)
        ends = range(window.dest_end - slips, min(len(text), window.dest_end + slips) + 1)
        starts_at_edge = [a for a in starts if a < len(text) and self._is_edge(places[a])]
        ends_at_edge = [b for b in ends if b > 0 and self._is_edge(places[b - 1] + 1)]
        pairs = [(a, b) for a in starts_at_edge for b in ends_at_edge if a < b]
        if not pairs:
            return None
        a, b = min(pairs, key=lambda pair: Levenshtein.distance(key, text[pair[0] : pair[1]]))
        is_slip = Levenshtein.distance(key, text[a:b]) <= slips
        return (places[a], places[b - 1] + 1) if is_slip else None

    def _with_edges(self, start: int, end: int, value: str) -> str:
        """The span, with the value's own outer punctuation, and the brackets that it opens."""
        lead, trail = (re.match(r"[\W_]*", text) for text in (value, value[::-1]))
        assert lead
        assert trail
        text = lead[0] + self.text[start:end] + trail[0][::-1]
        is_open = text.count("(") > text.count(")") and self.text[end : end + 1] == ")"
        return text + ")" * is_open
