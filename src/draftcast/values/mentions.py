"""Every place in a text that may be a date or a time of day, found in one pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from typing import TypeVar

from draftcast.values.words import letters

K = TypeVar("K")
Extent = tuple[int, int]
Day = tuple[int | None, int, int]  # The year as it is written, if it is; the month; the day.

ENGLISH = ("en",)
OTHER_LANGUAGES = (
    *("de", "fr", "es", "it", "nl", "pt", "da", "sv", "nb", "fi", "pl", "cs", "ro"),
    *("hu", "ru", "uk", "el", "tr", "id", "ar", "he", "fa", "hi", "th"),
)
_NAME, _DAY = r"(?P<name>[^\W\d_]{3,20})", r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er)?"
_JOIN = r"\W{0,3}(?i:day )?(?:[^\W\d]{2} )?"  # As the `of` in 5th of March.
_YEAR = rf"(?:{_JOIN}(?P<year>\d{{4}}|(?<=[-/'])\d\d)(?!\d))?"
# Each looks ahead, so that a number which only seems to begin a date does not use up the next.
_NUMERIC = re.compile(r"(?<!\d)(?=((\d{1,4})\D{1,2}(\d\d?)\D{1,2}(\d{1,4})(?!\d)[日일]?))")
_NAMED = (
    re.compile(rf"(?<!\d)(?=({_DAY}{_JOIN}{_NAME}{_YEAR}))"),
    re.compile(rf"\b(?=({_NAME}\W{{1,2}}{_DAY}{_YEAR}))"),
)
_CLOCK = re.compile(
    r"(?<![\d:.])(\d\d?)(?:[:.h](\d\d)(?::\d\d)?|(?=\s?[ap]\.?m\b))(?!\d)(?:\s?([ap])\.?m\b)?",
    re.IGNORECASE,
)


def indexed(found: Iterable[tuple[K, Extent]]) -> dict[K, list[Extent]]:
    index = defaultdict(list)
    for key, place in found:
        index[key].append(place)
    return {key: sorted(places) for key, places in index.items()}


def numeric_dates(text: str) -> Iterator[tuple[Day, Extent]]:
    for found in _NUMERIC.finditer(text):
        a, b, c = map(int, found.group(2, 3, 4))
        for day in dict.fromkeys([(c, b, a), (c, a, b), (a, b, c)]):
            yield day, found.span(1)


def named_dates(text: str, languages: tuple[str, ...]) -> Iterator[tuple[Day, Extent]]:
    for found in (found for pattern in _NAMED for found in pattern.finditer(text)):
        year = int(found["year"]) if found["year"] else None
        for month in _months(languages).get(letters(found["name"]), ()):
            yield (year, month, int(found["day"])), found.span(1)


def whole_date(text: str) -> list[date]:
    """What a text can mean that is nothing but a date with its century."""
    found = []
    for (year, month, day), extent in (*numeric_dates(text[:40]), *named_dates(text[:40], ENGLISH)):
        if year and year >= 1000 and extent == (0, len(text)):
            with suppress(ValueError):
                found.append(date(year, month, day))
    return found


def times(text: str) -> Iterator[tuple[tuple[int, int], Extent]]:
    for clock in _CLOCK.finditer(text):
        hour, half = int(clock[1]), (clock[3] or "").lower()
        hour = hour % 12 + 12 * (half == "p") if half else hour
        yield (hour, int(clock[2] or 0)), clock.span()


@cache
def _months(languages: tuple[str, ...]) -> dict[str, set[int]]:
    from babel import Locale  # Slow to import.

    months = defaultdict(set)
    for context in (each for name in languages for each in Locale(name).months.values()):
        for number, name in (*context["wide"].items(), *context["abbreviated"].items()):
            months[letters(name)].add(number)
    return dict(months)
