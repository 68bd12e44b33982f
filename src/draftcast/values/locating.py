"""Where in a text a value stands, though it may have been converted on its way."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import Any

from draftcast.values.numbers import in_words, written_numbers
from draftcast.values.source import Source
from draftcast.values.words import letters

Extent = tuple[int, int]

_LANGUAGES = "en de fr es it nl pt da sv nb fi pl cs ro hu ru uk el tr id ar he fa hi th"
_COMPARED = 32  # Places where one value stands.
_MOST_IN_WORDS = 100
_BEFORE = 40  # Characters before a value in which its name may stand.
_PIECE = re.compile(r"\d+|[^\W\d_]+")
_PIECES_IN_A_DATE = 6
_LONGEST_GAP = 3
_DAY_SUFFIX = re.compile(r"(?:st|nd|rd|th)\b|[日일]")
_CLOCK = re.compile(
    r"(?<![\d:.])(\d\d?)(?:[:.h](\d\d)(?::\d\d)?|(?=\s?[ap]\.?m\b))(?!\d)(?:\s?([ap])\.?m\b)?",
    re.IGNORECASE,
)


class Locator:
    """Each kind of value has an index, which is made in one pass when it is first needed."""

    def __init__(self, text: str) -> None:
        self._text, self._source = text, Source(text)
        self._words: dict[int, list[Extent]] = {}

    def locate(self, value: Any, name: str = "", after: int = 0) -> Extent | None:
        """Of several places: one that `name` leads up to, or else the next from `after` on."""
        places = self._places(value, after)
        words = [word.casefold() for word in re.findall(r"[^\W\d_A-Z]{3,}|[A-Z][a-z]{2,}", name)]

        def rank(place: Extent) -> tuple[int, bool, int]:
            line = self._text[max(0, place[0] - _BEFORE) : place[0]].rpartition("\n")[2].casefold()
            return -sum(word in line for word in words), place[0] < after, place[0]

        return min(places, key=rank, default=None)

    def _places(self, value: Any, after: int) -> list[Extent]:
        if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
            return []
        if not isinstance(value, str):
            number = Decimal(str(value))
            return _around(self._numbers.get(number) or self._in_words(number), after)
        return self._spelt(value, after) or _around(self._converted(value), after)

    def _in_words(self, number: Decimal) -> list[Extent]:
        if not 0 <= number <= _MOST_IN_WORDS or number % 1:
            return []
        if (whole := int(number)) not in self._words:
            self._words[whole] = self._find_words(whole, True) or self._find_words(whole, False)
        return self._words[whole]

    def _find_words(self, number: int, is_english: bool) -> list[Extent]:
        words = in_words(number, is_english=is_english)
        return sorted({place for word in words for place in self._source.loose_spans(word, 0)})

    def _spelt(self, value: str, after: int) -> list[Extent]:
        for find in (self._source.exact_spans, self._source.loose_spans):
            for offset in dict.fromkeys([after, 0]):
                if found := list(islice(find(value, offset), _COMPARED)):
                    return found
        return []

    def _converted(self, value: str) -> list[Extent]:
        if re.fullmatch(r"-?\d{1,100}(\.\d{1,100})?", value):
            return self._numbers.get(Decimal(value), [])
        with suppress(ValueError):
            if re.match(r"\d{4}-\d\d-\d\d", value):
                return sorted(self._dates(date.fromisoformat(value[:10])))
            if re.match(r"\d\d:\d\d", value):
                moment = time.fromisoformat(value)
                return self._times.get((moment.hour, moment.minute), [])
        return []

    @cached_property
    def _numbers(self) -> dict[Decimal, list[Extent]]:
        index = defaultdict(list)
        for start, end, meanings in written_numbers(self._text):
            for number in meanings:
                index[number].append((start, end))
        return {number: sorted(places) for number, places in index.items()}

    @cached_property
    def _times(self) -> dict[tuple[int, int], list[Extent]]:
        index = defaultdict(list)
        for clock in _CLOCK.finditer(self._text):
            hour, half = int(clock[1]), (clock[3] or "").lower()
            hour = hour % 12 + 12 * (half == "p") if half else hour
            index[hour, int(clock[2] or 0)].append(clock.span())
        return dict(index)

    @cached_property
    def _pieces(self) -> tuple[list[re.Match[str]], dict[int, list[int]]]:
        """Runs of digits or letters, and which of them may be each day of a month."""
        pieces, days = list(_PIECE.finditer(self._text)), defaultdict(list)
        for at, piece in enumerate(pieces):
            if piece[0].isdecimal() and len(piece[0]) <= 2:
                days[int(piece[0])].append(at)
        return pieces, dict(days)

    def _dates(self, day: date) -> Iterator[Extent]:
        pieces, days = self._pieces
        for at in days.get(day.day, []):
            runs = (
                pieces[first : first + size]
                for size in range(_PIECES_IN_A_DATE, 1, -1)
                for first in range(max(0, at - size + 1), at + 1)
            )
            if run := next((run for run in runs if _is_date(run, pieces[at], day)), None):
                suffix = run[-1] is pieces[at] and _DAY_SUFFIX.match(self._text, run[-1].end())
                start, end = run[0].start(), (suffix or run[-1]).end()
                # Without a year, it must not be part of a date in another year.
                if not re.match(r"\W{1,2}\d{4}\b", self._text[end : end + 7]):
                    yield start, end


def _around(places: list[Extent], offset: int) -> list[Extent]:
    at = max(0, bisect_left(places, (offset, 0)) - _COMPARED // 2)
    return places[at : at + _COMPARED]


def _is_date(run: list[re.Match[str]], own: re.Match[str], day: date) -> bool:
    """A day with its month and year, or with its month's name. Short words may join them."""
    others = [piece for piece in run if piece is not own]
    numbers = [int(p[0]) for p in others if p[0].isdecimal() and len(p[0]) <= 4]
    words = [p for p in others if not p[0].isdecimal()]
    if len(numbers) + len(words) < len(others) or not others:
        return False
    years = [[day.year], [day.year % 100]]
    is_numeric = any(sorted(numbers) == sorted([day.month, *year]) for year in years)
    if not is_numeric and numbers not in ([], *years):
        return False
    month = None if is_numeric else next((w for w in words if _names(w[0], day.month)), None)
    fillers = [word for word in words if word is not month]
    is_tight = all(b.start() - a.end() <= _LONGEST_GAP for a, b in pairwise(run))
    is_joined = all(len(word[0]) <= 3 and word not in (run[0], run[-1]) for word in fillers)
    return bool(is_numeric or month) and is_tight and is_joined


def _names(word: str, month: int) -> bool:
    return any(_months(language).get(letters(word)) == month for language in _LANGUAGES.split())


@cache
def _months(language: str) -> dict[str, int]:
    from babel import Locale  # Slow to import.

    return {
        letters(name): number
        for context in Locale(language).months.values()
        for width in ("wide", "abbreviated")
        for number, name in context[width].items()
    }
