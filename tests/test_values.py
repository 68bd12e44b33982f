"""Reading values as people write them, on seeded random ones."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from draftcast.values.dates import date_times, dates, times
from draftcast.values.numbers import quantities
from draftcast.values.source import Source

LOCALES = ["en_US", "en_GB", "de_DE", "fr_FR", "de_CH", "en_IN", "es_ES", "pt_BR", "ru_RU", "ja_JP"]


@pytest.mark.parametrize("locale", LOCALES)
def test_a_number_in_any_locale_is_among_its_readings(locale):
    chance = random.Random(locale)
    for _ in range(100):
        number = Decimal(chance.randint(-(10**9), 10**9) // 10 ** chance.randint(0, 8))
        number = number.scaleb(-chance.randint(0, 3))
        text = format_decimal(number, locale=locale)
        assert number in quantities(text), text
        assert len(quantities(text)) <= 2
        assert Source(f"It was {text} in all.").holds(float(number))
        price = format_currency(round(number, 2), "EUR", locale=locale)
        assert quantities(price)[0] == round(number, 2), price


@pytest.mark.parametrize("locale", LOCALES)
def test_a_date_in_any_locale_is_among_its_readings(locale):
    chance = random.Random(locale)
    for _ in range(10):
        day = date(2001, 1, 1) + timedelta(chance.randrange(10_000))
        short, long = (format_date(day, form, locale=locale) for form in ("short", "long"))
        assert day.isoformat() in dates(short), short
        assert dates(long) == [day.isoformat()], long
        for text in (short, long):
            assert Source(f"Paid on {text} by card.").holds(day.isoformat()), text


@pytest.mark.parametrize("text", ["3 May", "tomorrow", "2023-02-29", "31/31/2020", "2016"])
def test_no_part_of_a_date_is_made_up(text):
    assert dates(text) == []


@pytest.mark.parametrize("text", ["9:30", "25-30", "1,2,3", "1/3", "seven", "3 or 4", "2⅓"])
def test_no_digit_is_dropped(text):
    assert quantities(text) == []


@pytest.mark.parametrize(
    ("text", "meanings"),
    [
        ("2½ cups", "2.5"),
        ("25 m²", "25"),
        ("1.2B", "1.2e9 1.2"),
        ("3 lakh", "3e5 3"),
        ("minus 5", "-5"),
        ("5-", "-5 5"),
    ],
)
def test_all_that_is_part_of_a_number_counts(text, meanings):
    assert quantities(text)[-len(meanings.split()) :] == list(map(Decimal, meanings.split()))


def test_a_short_year_far_ahead_may_be_of_either_century():
    assert {"1968-05-25", "2068-05-25"} <= set(dates("25.05.68"))
    assert dates("25.05.2068") == ["2068-05-25"]


def test_the_end_of_a_span_is_no_time_zone():
    assert times("10:00-11:00") == date_times("5 May 2024, 10:00 - 11:00") == []
    assert date_times("2024-05-05T10:00-11:00") == ["2024-05-05T10:00:00-11:00"]


def test_a_date_in_another_month_does_not_stand_in_the_text():
    assert not Source("On 5 March 2024.").holds("2024-04-05")
    for text in ("March 5-7, 2024", "05MAR24", "Tue Mar 5 10:00:00 2024"):
        assert Source(text).holds("2024-03-05")
