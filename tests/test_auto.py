"""When `auto` drafts, confidence per field, and the early end of a vote."""

import asyncio
import json

import numpy as np
import pytest

from draftcast import Choice, DraftText, Generator, Grammar, Regex, Withdrawn
from draftcast.method.preview import Preview
from draftcast.method.run import Run
from draftcast.method.sampling import best_of
from draftcast.options import read_options
from tests.conftest import record
from tests.test_method import dice
from tests.toy import generate, running, says, turns, weights

DRAFTS = {b"step by step": "draft", b"one short sentence": "brief", b"next step": "draft"}


def hesitant(attempt, at="", doubt=0.65, final="null"):
    """Without a draft it writes `attempt`, giving `doubt` to a rival at the first byte of `at`."""

    def model(prompt, reply, vocabulary):
        for instruction, draft in DRAFTS.items():
            if instruction in prompt:
                return turns(draft, final)(prompt, reply, vocabulary)
        logits = says(attempt)(prompt, reply, vocabulary)
        if at and len(reply) == attempt.index(at):
            rivals = "\n" if at[0] in ' "' else "345" if at[0].isdigit() else "qwzjk"
            logits[list(rivals.encode())] = np.log(doubt / (1 - doubt) / len(rivals))
        return logits

    return model


def drafts(prompt, model, output_type):
    with running(model) as generator:
        return generator.generate(prompt, output_type, method="auto").draft is not None


ANY = record(v={"type": ["string", "number"]}) | {"type": ["object", "null"]}


@pytest.mark.parametrize(
    ("prompt", "value", "at", "doubt", "expected"),
    [
        ("Six sevens?", 72, "7", 0.3, True),
        ("Six sevens?", 72, "7", 0.1, False),
        ("What is 6 times 7?", 72, "", 0, True),
        ("It costs 72, or 34.", 72, "7", 0.3, False),
        ("It is marked 0072.", 72, "7", 0.65, False),
        ("It costs 72, or 34.", 72, "7", 0.65, True),
        ("Who?", "Ada", "A", 0.78, True),
        ("Ada wrote it.", "Ada", "A", 0.78, False),
        ("Sum it up.", "a long tale of the sea and its many moods", "long", 0.78, False),
        ("Ada wrote it.", "Ada", ' "A', 0.45, False),
        ("Six sevens?", "we take 6 * 7 = 42 in all", "", 0, True),
    ],
    ids=[
        "new number",
        "recalled number",
        "sure of a sum",
        "copied number",
        "the only number",
        "unsure copy",
        "new word",
        "copied word",
        "prose",
        "layout",
        "working",
    ],
)
def test_it_drafts_only_where_a_value_must_be_worked_out(prompt, value, at, doubt, expected):
    assert drafts(prompt, hesitant(json.dumps({"v": value}), at, doubt), ANY) == expected


@pytest.mark.parametrize(
    ("value", "at", "beside", "expected"),
    [
        (72, "7", {}, "draft"),
        (72, "7", {"w": "null"}, "draft"),
        ("72 pens", "7", {"w": "null"}, "draft"),
        ("we take 6 * 7 = 42 in all", "", {"w": "null"}, "draft"),
        (86, "8", {}, "draft"),
        (86, "8", {"w": "null"}, "brief"),
        ("2031-05-09", "2", {"w": "null"}, "brief"),
        ("Ada", "A", {"w": "null"}, "brief"),
    ],
)
def test_the_draft_is_brief_where_one_of_several_fields_only_needs_reading(
    value, at, beside, expected
):
    schema = record(v={"type": ["string", "number"]}, **beside) | {"type": ["object", "null"]}
    model = hesitant(
        json.dumps({"v": value} | dict.fromkeys(beside)), at, 0.65 + 0.13 * (at == "A")
    )
    with running(model) as generator:
        assert generator.generate("It is 86, or 19.", schema, method="auto").draft == expected


@pytest.mark.parametrize(("doubt", "expected"), [(0.1, True), (0.01, False)])
def test_a_field_that_may_be_computed_needs_near_certainty(doubt, expected):
    schema = record(v="number", w="null") | {"type": ["object", "null"]}
    assert drafts("6 at 7 each.", hesitant('{"v": 72, "w": null}', "7", doubt), schema) == expected


def test_a_mild_doubt_over_one_of_several_readings_is_no_reason_to_draft():
    schema = {"type": ["object", "null"]}
    model = hesitant('{"v": 86, "w": null}', "8", 0.45)
    assert not drafts("86, or 19.", model, record(v="number", w="null") | schema)
    assert drafts("86, or 19.", hesitant('{"v": 86}', "8", 0.45), record(v="number") | schema)


def test_a_guess_at_an_optional_extra_is_no_reason_to_draft():
    schema = record(a="null", n="integer") | {"type": ["object", "null"]}
    model = hesitant('{"a": null, "n": 72}', "7")
    assert not drafts("?", model, schema | {"required": ["a"]})
    assert drafts("?", model, schema | {"required": []})


def test_choices_and_grammars_get_a_draft_when_unsure():
    for output_type in (Choice("a", "q", "w", "z"), Grammar("start: /[a-z]/")):
        assert drafts("a?", hesitant("a", "a", final="a"), output_type)
        assert not drafts("a?", hesitant("a"), output_type)


@pytest.mark.parametrize("attempt", ['{"n": 2.5}', '{"n": 3}'], ids=["overridden", "invalid"])
def test_a_failed_attempt_leads_to_a_draft(attempt):
    schema = record(n={"type": "integer", "not": {"const": 3}})
    result = generate(hesitant(attempt, final='{"n": 4}'), schema, method="auto")
    assert (result.value, result.draft, result.interventions) == ({"n": 4}, "draft", ())


def test_the_attempt_is_abandoned_early_withdrawn_and_counted_and_the_document_is_read_once():
    attempt, final = json.dumps({"n": 72, "s": "and so on " * 30}), '{"n": 1, "s": ""}'
    with running(hesitant(attempt, "7", final=final)) as generator:
        events = list(
            generator.stream("text " * 400 + "1", record(n="integer", s="string"), method="auto")
        )
    types = [type(event) for event in events]
    assert types.index(Withdrawn) < types.index(DraftText)
    usage = events[-1].usage
    assert usage.output_tokens == len('{"n": 72,') + len(final) + 1
    assert usage.prompt_tokens > 6000
    assert usage.prompt_tokens - usage.cached_tokens < 2400


def test_k_a_supplied_draft_and_a_separate_projector_skip_the_attempt():
    model = hesitant("1", final="2")
    assert generate(model, int, method="auto").value == 1
    assert generate(model, int, method="auto", k=2, seed=0).value == 2
    assert generate(model, int, method="auto", draft="mine").value == 2
    with running(model) as a, running(model) as b, Generator(a.engine, projector=b.engine) as pair:
        assert pair.generate("?", int, method="auto").value == 2


def test_confidence_is_per_field_and_leaves_layout_out():
    text = json.dumps({"a/b": [10, 72], "s": "x"})
    schema = record(**{"a/b": {"type": "array", "items": {"type": "integer"}}, "s": "string"})
    confidence = generate(hesitant(text, "7", 0.4), schema).confidence
    assert confidence == pytest.approx({"/a~1b/0": 1, "/a~1b/1": 0.6, "/s": 1}, abs=0.02)
    assert generate(hesitant(text, ' "x', 0.4), schema).confidence["/s"] > 0.98


def test_a_vote_stops_once_an_answer_has_a_majority():
    result = generate(turns("d", "7"), int, k=5, temperature=0.0)
    assert (len(result.candidates), result.agreement) == (3, 1.0)


@pytest.mark.parametrize("seed", range(20))
def test_stopping_early_never_changes_the_winner(seed):
    early = generate(dice, int, k=5, seed=seed)
    values = [
        candidate.value
        for candidate in generate(dice, int, k=5, seed=seed, select="mass").candidates
    ]
    assert values.count(early.value) == max(map(values.count, values))


def test_among_other_calls_a_vote_starts_no_draft_that_it_may_not_need():
    with running(turns("d", "7")) as generator:
        lone, crowded = generator.batch(["a", "b"], int, k=5, temperature=0.0)
    assert len(lone.candidates) == len(crowded.candidates) == 3
    assert crowded.usage.draft_tokens == 3 * 2


def toss(first, second, at):
    """Writes either text, with odds of 51 to 49 where they part."""

    def model(prompt, reply, vocabulary):
        if len(reply) == at:
            return weights(vocabulary, {first[at]: 0.51, second[at]: 0.49})
        return says(first, second)(prompt, reply, vocabulary)

    return model


LONG = "the parcel was left with a neighbour", "the parcel was left in the rain outside"


@pytest.mark.parametrize(
    ("output_type", "first", "second", "at"),
    [
        (Choice("<", ">"), "<", ">", 0),
        (int, "-40", "40", 0),
        (list[int], "[]", "[1]", 1),
        (Choice(LONG), *LONG, 20),
    ],
)
def test_a_toss_over_a_sign_a_symbol_or_a_long_label_shows(output_type, first, second, at):
    result = generate(toss(first, second, at), output_type)
    assert result.confidence == pytest.approx({"": 0.51}, abs=0.01)
    assert first == "[]" or drafts("40 or 41?", toss(first, second, at), output_type)


def test_a_forced_value_never_looks_certain():
    assert generate(says("b"), Regex("a"), mend=False).confidence[""] < 0.01
    assert generate(says("car"), Choice("carrot")).confidence[""] < 0.01


@pytest.mark.parametrize("price", ["1,234.56", "1.234,56", "1 234,56"])
def test_a_number_copied_from_any_locale_needs_no_draft(price):
    assert not drafts(f"2 cost {price}.", hesitant('{"v": 1234.56}'), ANY)


@pytest.mark.parametrize(
    "answers",
    [
        ["I think it is about 17", "42", "42"],
        ["I think it is probably in Lyon", "Paris", "Paris"],
        ["I think it is about 17", "I think it is about 42", "So it comes to roughly 42"],
    ],
)
def test_a_wordy_answer_cannot_end_a_vote_early(answers):
    texts = iter([json.dumps({"answer": answer, "unit": "kg"}) for answer in answers])

    async def make(run):
        return (await asyncio.to_thread(generate, says(next(texts)), {})).candidates[0]

    options = read_options({"k": 3})
    run = Run(None, None, options, print, Preview(lambda _: None), is_alone=False)
    result = asyncio.run(best_of(3, "vote", make, run))
    assert result.value["answer"] in answers[1:]
    assert result.agreement == pytest.approx(2 / 3)
