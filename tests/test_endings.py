"""Output ends: budgets, loops and closing."""

import json

import jsonschema
import pytest

from draftcast import Grammar, Regex, TruncatedError
from tests.conftest import kinds, record
from tests.toy import PURPOSE, generate, noise, says, turns

STORY = record(story="string", mood={"enum": ["calm", "tense"]})
TALE = " ".join(f"wave{n}" for n in range(100))
WORDS = record(words={"type": "array", "items": {"type": "string"}})
DRIPS = json.dumps({"words": ["drip"] * 500})


def test_a_cut_off_output_is_an_error_that_carries_the_attempt():
    with pytest.raises(TruncatedError, match="budget of 20 tokens") as caught:
        generate(turns("thinking", f'{{"story": "{TALE}'), STORY, method="dccd", max_tokens=20)
    assert (caught.value.draft, caught.value.text) == ("thinking", '{"story": "wave0 wav')


def test_a_cut_is_an_error_even_where_the_text_happens_to_match():
    with pytest.raises(TruncatedError):
        generate(says("123456"), Regex(r"\d+"), max_tokens=3)


def test_an_output_may_use_its_whole_budget():
    assert generate(says("123"), Regex(r"\d+"), max_tokens=3).value == "123"


def test_closing_fits_the_budget_and_lets_the_model_fill_required_values():
    def model(prompt, reply, vocabulary):
        head, found, _ = reply.partition(b'"mood":')
        script = (head + found).decode() + '"tense"}' if found else f'{{"story": "{TALE}'
        return says(script)(prompt, reply, vocabulary)

    result = generate(model, STORY, max_tokens=60, on_limit="close")
    assert result.truncated
    assert kinds(result) == ["closed"]
    assert result.value["mood"] == "tense"
    assert TALE.startswith(result.value["story"])
    assert len(result.value["story"]) > 20
    assert len(result.tokens) - 1 <= 60


@pytest.mark.parametrize("budget", range(20, 32))
def test_closing_never_cuts_a_number(budget):
    result = generate(says(str([12345] * 50)), list[int], max_tokens=budget, on_limit="close")
    assert set(result.value) == {12345}


def test_closing_does_not_make_up_a_whole_value():
    schema = record(width="integer", height="integer")
    with pytest.raises(TruncatedError) as caught:
        generate(says('{"width": 3, "height": 4}'), schema, max_tokens=2, on_limit="close")
    assert caught.value.text == '{"'


def test_a_grammar_is_closed_too():
    grammar = Grammar('start: "(" start ")" | "x"+')
    result = generate(says("((" + "x" * 99), grammar, max_tokens=20, on_limit="close")
    assert result.value == "((" + "x" * 10 + "))"


def test_a_loop_is_stopped_long_before_the_budget():
    with pytest.raises(TruncatedError, match="repeating") as caught:
        generate(says(DRIPS), WORDS, max_tokens=1000, repairs=0)
    assert len(caught.value.text) < 300


def test_a_loop_is_repaired():
    result = generate(turns(DRIPS, '{"words": ["drip"]}'), WORDS, max_tokens=1000)
    assert (result.value, kinds(result)) == ({"words": ["drip"]}, ["repaired"])


def test_a_loop_is_closed_after_its_first_round():
    result = generate(says(DRIPS), WORDS, max_tokens=1000, on_limit="close")
    assert result.truncated
    assert result.value["words"][0] == "drip"
    assert len(result.value["words"]) <= 2


def test_repetition_that_the_schema_asks_for_is_no_loop():
    schema = {"type": "array", "items": {"const": 0}, "minItems": 150, "maxItems": 150}
    assert generate(says(str([0] * 150)), schema, max_tokens=600).value == [0] * 150


def test_a_looping_draft_is_stopped_projected_and_flagged():
    result = generate(turns("and so " * 200, "7"), int, method="dccd")
    assert (result.value, result.draft_truncated) == (7, True)
    assert result.usage.draft_tokens < 300


def test_blanks_are_bounded():
    result = generate(says("{" + " " * 500), record(a={"const": 1}))
    assert len(result.text) < 15


@pytest.mark.parametrize("seed", range(12))
def test_a_random_model_is_closed_validly(seed):
    item = record(id={"type": "string", "format": "uuid"}, size={"type": "number", "minimum": 2})
    schema = record(
        name="string", items={"type": "array", "items": item, "minItems": 1}, last="boolean"
    )
    schema["properties"] |= {"notes": {"type": "string"}, "extra": {}}
    options = {"max_tokens": 250, "on_limit": "close", "temperature": 1.0, "seed": seed}
    result = generate(noise(seed), schema, answers={PURPOSE: "invent"}, **options)
    jsonschema.validate(result.value, schema, format_checker=jsonschema.FormatChecker())
    assert len(result.tokens) - 1 <= 250
