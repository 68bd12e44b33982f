"""The confidence of values, and the list of those to review."""

import json
import math
import random

import pytest

from draftcast import Choice, Regex
from draftcast.method.confidence import doubtful
from draftcast.record import Field
from tests.conftest import record
from tests.toy import END, generate, says, turns, weights

PERSON = record(name="string", city="string")


def extracted(prompt, **value):
    return generate(says(json.dumps(value)), PERSON, prompt=prompt, mend=False)


def test_a_value_without_a_source_is_less_sure():
    found = extracted("Ada of Graz", name="Ada", city="Graz")
    made_up = extracted("Ada of Linz", name="Ada", city="Graz")
    assert made_up.confidence["/city"] < found.confidence["/city"]
    assert made_up.row_confidence == pytest.approx(math.prod(made_up.confidence.values()))


def test_two_fields_from_the_same_words_are_less_sure():
    twice = extracted("Ada of Graz", name="Ada", city="Ada")
    once = extracted("Ada of Graz", name="Ada", city="Graz")
    assert all(twice.confidence[name] < once.confidence[name] for name in ("/name", "/city"))


def torn(share):
    def model(prompt, reply, vocabulary):
        return weights(vocabulary, {END: 1} if reply else {"a": share, "b": 1 - share}, rest=1e-9)

    return model


def test_a_close_rival_sends_a_label_to_review():
    assert generate(torn(0.55), Choice("a", "b")).review == [""]
    assert generate(torn(0.99999), Choice("a", "b")).review == []
    assert generate(torn(0.55), Choice("a", "b"), review_below=0).review == []


def test_a_forced_value_goes_to_review():
    assert generate(says("b"), Regex("a"), mend=False).review == [""]
    assert generate(says("car"), Choice("carrot", "pea")).review == [""]


def test_a_wavering_draft_lowers_a_sure_copy():
    def after(share):
        model = turns(torn(share), "a")
        return generate(model, Choice("a", "b"), method="dccd").confidence[""]

    assert after(0.55) < after(0.999)


def test_a_split_vote_lowers_the_winner():
    def voted(share):
        options = {"k": 5, "temperature": 1.0, "seed": 1, "select": "mass"}
        result = generate(torn(share), Choice("a", "b"), **options)
        alone = next(c for c in result.candidates if c.value == result.value)
        return result.agreement, result.confidence[""] - alone.confidence[""]

    (split, lost), (united, gained) = voted(0.5001), voted(0.99)
    assert split < 1 == united
    assert lost <= 0 < gained


def test_a_row_passes_just_when_nothing_is_listed():
    draw = random.Random(0)
    for _ in range(300):
        chances, least = [draw.betavariate(9, 1) for _ in range(5)], draw.random()
        fields = [Field((str(at),), 0, confidence=chance) for at, chance in enumerate(chances)]
        listed = [chances[int(pointer[1:])] for pointer in doubtful(fields, least)]
        assert (not listed) == (math.prod(chances) >= least)
        assert sorted(listed) == sorted(chances)[: len(listed)]
        assert math.prod(sorted(chances)[len(listed) :]) >= least


def test_of_a_long_list_only_the_weak_items_are_listed():
    def listed(*chances):
        fields = [Field((at, "n"), 0, confidence=chance) for at, chance in enumerate(chances)]
        return doubtful(fields, 0.8)

    assert listed(0.5, *[0.95] * 50, 0.7) == ["/0/n", "/51/n"]
    assert listed(0.95, 0.9, *[0.95] * 50) == ["/1/n"]
    assert listed(0.95, 0.9) == []


def test_without_probabilities_the_values_that_lack_a_source_are_listed():
    fields = [Field(("a",), "x"), Field(("b",), "y", signs={"unsourced": 1.0})]
    assert [doubtful(fields, least) for least in (0, 0.8, 1)] == [[], ["/b"], ["/a", "/b"]]
