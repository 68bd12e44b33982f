"""Values are traced to the input."""

import json
import random
from decimal import Decimal

import pytest

from draftcast.values.locating import Locator
from tests.conftest import record
from tests.toy import generate, says


def quote(text, value, name=""):
    place = Locator(text).locate(value, name)
    return place and text[slice(*place)]


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("Annabel met Anna.", "Anna", "Anna"),
        ("at 4 MILL RD,\nLeeds today", "4 Mill Rd Leeds", "4 MILL RD,\nLeeds"),
        ("Straße in Köln", "Koln", "Köln"),
        ("我想去北京吃饭", "北京", "北京"),
        ("😀 احجز في الرياض", "الرياض", "الرياض"),
        ("Annabel", "Anna", None),
        ("version 12.5", "1.25", None),
        ("x", "", None),
        ("true", True, None),
        ("Total: 1.080,50 €", Decimal("1080.5"), "1.080,50"),
        ("Total: 1,080.50", "1080.50", "1,080.50"),
        ("1 250 000 people", 1250000, "1 250 000"),
        ("sold for $1.5 million", 1500000, "1.5 million"),
        ("a rate of 15%", Decimal("0.15"), "15%"),
        ("a loss of (70)", -70, "(70)"),
        ("it is -4 outside", -4, "-4"),
        ("pages 3-4", -4, None),
        ("٢٥ كتابا", 25, "٢٥"),
        ("Twenty five of us", 25, "Twenty five"),
        ("wir sind zwölf", 12, "zwölf"),
        ("订五个人的位子", 5, "五"),
        ("it is due to someone", 2, None),
        ("room 125", 25, None),
        ("Due March 5, 2024.", "2024-03-05", "March 5, 2024"),
        ("Due on the 5th of March 2024 at noon", "2024-03-05", "5th of March 2024"),
        ("am 5. März 2024 um 9", "2024-03-05", "5. März 2024"),
        ("el 5 de marzo de 2024", "2024-03-05", "5 de marzo de 2024"),
        ("до 5 марта 2024 года", "2024-03-05", "5 марта 2024"),
        ("请在2024年3月5日前", "2024-03-05", "2024年3月5日"),
        ("No. 7 05/03/24 10:15", "2024-03-05T10:15:00", "05/03/24"),
        ("Made this 5th day of March, 2024.", "2024-03-05", "5th day of March, 2024"),
        ("See you on March 5th!", "2024-03-05", "March 5th"),
        ("Due March 5, 2023.", "2024-03-05", None),
        ("Due 5 March 2023.", "2024-03-05", None),
        ("paid 05-MAR-24, 10:15", "2024-03-05", "05-MAR-24"),
        ("Due April 5, 2024.", "2024-03-05", None),
        ("Come at 7:30 pm.", "19:30:00", "7:30 pm"),
        ("Come at 12am", "00:00:00", "12am"),
        ("Come at 7:30 am.", "19:30:00", None),
    ],
)
def test_a_value_is_found_as_it_is_written(text, value, expected):
    assert quote(text, value) == expected


def test_of_several_places_the_named_one_is_taken():
    text = "Soda 2.50\nTotal 2.50\nCash 2.50"
    assert Locator(text).locate(Decimal("2.5"), "grandTotal") == (16, 20)


def test_repeated_items_get_their_own_places_in_order():
    schema = {"type": "array", "items": {"type": "string"}}
    result = generate(says('["tea", "jam", "tea"]'), schema, prompt="tea, jam and tea")
    assert [source["start"] for source in result.sources.values()] == [0, 5, 13]


def test_the_record_counts_in_the_prompt_and_leaves_our_own_text_out():
    schema = record(name="string", age="integer", city="string")
    model = says(json.dumps({"name": "Zoë", "age": 41, "city": "Graz"}))
    result = generate(model, schema, prompt="🙂 Zoë is 41.", system="Guess Graz.", mend=False)
    assert result.to_dict()["sources"] == {
        "/name": {"start": 2, "end": 5, "quote": "Zoë"},
        "/age": {"start": 9, "end": 11, "quote": "41"},
        "/city": None,
    }


def test_in_a_chat_a_source_names_its_message():
    roles, texts = ["system", "user", "assistant", "user"], ["Be brief.", "I am Ada.", "Hi.", "Me?"]
    chat = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    result = generate(says('{"name": "Ada"}'), record(name="string"), prompt=chat, system="More.")
    assert result.sources == {"/name": {"start": 5, "end": 8, "quote": "Ada", "message": 1}}


def test_whatever_is_cut_from_a_text_is_found_in_it():
    choose = random.Random(0)
    words = ["İstanbul", "ß", "ﬁn", "北京", "é", "1,5", "😀", "a.b", "\n", "Ω", "-3", "(x)"]
    for _ in range(200):
        parts = choose.choices(words, k=8)
        value = " ".join(parts[choose.randrange(4) : choose.randrange(4, 9)]).strip()
        assert quote(" ".join(parts), value) == (value or None)
