"""Reading values as people write them, on seeded random ones."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from draftcast.values.dates import dates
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


@pytest.mark.parametrize("text", ["9:30", "25-30", "1,2,3", "1/3", "seven", "3 or 4"])
def test_no_digit_is_dropped(text):
    assert quantities(text) == []
