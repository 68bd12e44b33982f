"""Dates, times and zones as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

_LONGEST = 80
_CLOCK = re.compile(r"\d[:.h]\d\d|\d\s?[ap]\.?m\b", re.IGNORECASE)
_CLOCK_BESIDE_A_DATE = re.compile(r"\d[:h]\d\d|\d\s?[ap]\.?m\b", re.IGNORECASE)
_DATE = re.compile(
    r"\b(?:\d{1,4}[./-]\d\d?[./-]\d{1,4}"
    r"|\d\d?[a-z]{0,2}\W{1,2}[^\W\d]{3,12}\W{1,2}\d{4}"
    r"|[^\W\d]{3,12}\.? \d\d?[a-z]{0,2},? \d{4})\b"
)
_NEAR = 30  # Characters from a date's year to its day.
_SPAN = re.compile(r"(?<![T:\d])\d\d?:\d\d ?[-\u2013] ?\d\d?:\d\d")  # Its end is no zone.
_YEARS_AHEAD = 10  # Past this, a year in two digits may as well be a birth's.


@lru_cache(1024)
def moments(text: str) -> tuple[datetime, ...]:
    """What a whole date can mean: `03/04/25` is one of three. Nothing is filled in from today."""
    with suppress(ValueError):
        return (datetime.fromisoformat(text),)
    if len(text) > _LONGEST or len(re.findall(r"\d+", text)) < 2:
        return ()
    orders = ["YMD"] if re.match(r"\d{4}", text) else ["DMY", "MDY"]
    orders += ["YMD"] if re.match(r"\d\d\W\d\d?\W\d\d?\b", text) else []
    found = dict.fromkeys(filter(None, (_parsed(text, order) for order in orders)))
    is_short, horizon = not re.search(r"\d{4}", text), date.today().year + _YEARS_AHEAD
    earlier = [x.replace(year=x.year - 100) for x in found if is_short and x.year > horizon]
    return (*found, *earlier)


def dates(text: str) -> list[str]:
    return list(dict.fromkeys(moment.date().isoformat() for moment in moments(text)))


def latest_dates(text: str, most: int) -> list[str]:
    """Every reading of the last few dates in a text, the last first."""
    written = _DATE.findall(text)[-most:]
    return list(dict.fromkeys(day for each in reversed(written) for day in dates(each)))


def date_times(text: str) -> list[str]:
    """A date alone is none: its time would be made up."""
    has_time = _CLOCK_BESIDE_A_DATE.search(text) and not _SPAN.search(text)
    return [moment.isoformat() for moment in moments(text)] if has_time else []


def times(text: str) -> list[str]:
    if not _CLOCK.search(text) or _SPAN.search(text):
        return []
    clock = re.sub(r"^(\d\d?)[.h](\d\d)", r"\1:\2", text.strip())
    found = moments(text) if _CLOCK_BESIDE_A_DATE.search(text) else ()
    return [moment.timetz().isoformat() for moment in (found or moments(f"2000-01-01 {clock}"))[:1]]


def is_mentioned(day: date, text: str) -> bool:
    """Whether its year, its day and a month stand close together. A month's name is not read."""
    for year in re.finditer(rf"(?<!\d)(?:{day.year}|{day.year % 100:02})(?!\d)", text):
        around = f"{text[max(0, year.start() - _NEAR) : year.start()]}|{text[year.end() :][:_NEAR]}"
        parts = [int(part) for part in re.findall(r"\d+", around)]
        has_name = re.search(
            rf"(?<!\d)0?{day.day}\D{{0,5}}[^\W\d]{{3}}|[^\W\d]{{3}}\W+0?{day.day}(?!\d)", around
        )
        if day.day in parts and (day.month in parts or has_name):
            return True
    return False


def _parsed(text: str, order: str) -> datetime | None:
    from dateparser import parse  # Slow to import.

    with suppress(ValueError, OverflowError):
        return parse(
            text,
            # Trying every language takes seconds, and digits are the same in all.
            languages=None if re.search(r"[^\W\d]", text) else ["en"],
            settings={
                "DATE_ORDER": order,
                "PREFER_LOCALE_DATE_ORDER": False,
                "PARSERS": ["absolute-time"],
                "STRICT_PARSING": True,
            },
        )
    return None
