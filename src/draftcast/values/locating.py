"""Where in a text a value stands, though it may have been converted on its way."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from draftcast.values.mentions import Extent, indexed, times
from draftcast.values.numbers import in_words, written_numbers
from draftcast.values.source import Source

_COMPARED = 32  # Places where one value stands.
_MOST_IN_WORDS = 100
_BEFORE = 40  # Characters before a value in which its name may stand.
_LINE = 200
_WORD = re.compile(r"[^\W\d_A-Z]{3,}|[A-Z][a-z]{2,}")


class Locator:
    """Each kind of value has an index, which is made in one pass when it is first needed."""

    def __init__(self, text: str) -> None:
        self._text, self._source = text, Source(text)
        self._words: dict[int, list[Extent]] = {}

    def locate(
        self, value: Any, name: str = "", after: int = 0, *, is_beside: bool = False
    ) -> Extent | None:
        """Of several places: one that `name` leads up to, or else the next from `after` on.

        With `is_beside` the line of `after` comes before both, as the values of a row share it.
        """
        first = last = after
        if is_beside:
            first -= len(self._text[max(0, after - _LINE) : after].rpartition("\n")[2])
            last += len(self._text[after : after + _LINE].partition("\n")[0])

        def rank(place: Extent) -> tuple[bool, int, bool, int]:
            is_elsewhere = not first <= place[0] < last
            return is_elsewhere, -self.naming(place, name), place[0] < after, place[0]

        return min(self._places(value, first), key=rank, default=None)

    def naming(self, place: Extent, name: str) -> int:
        """How many words of the name lead up to it."""
        line = self._text[max(0, place[0] - _BEFORE) : place[0]].rpartition("\n")[2].casefold()
        return sum(word in line for word in words_of_name(name))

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
                return self._dates(date.fromisoformat(value[:10]))
            if re.match(r"\d\d:\d\d", value):
                moment = time.fromisoformat(value)
                return self._times.get((moment.hour, moment.minute), [])
        return []

    def _dates(self, day: date) -> list[Extent]:
        return self._source.date_spans(day) or self._source.date_spans(day, has_year=False)

    @cached_property
    def _numbers(self) -> dict[Decimal, list[Extent]]:
        written = written_numbers(self._text)
        return indexed((n, (start, end)) for start, end, meanings in written for n in meanings)

    @cached_property
    def _times(self) -> dict[tuple[int, int], list[Extent]]:
        return indexed(times(self._text))


def words_of_name(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _around(places: list[Extent], offset: int) -> list[Extent]:
    at = max(0, bisect_left(places, (offset, 0)) - _COMPARED // 2)
    return places[at : at + _COMPARED]
