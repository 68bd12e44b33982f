"""When `auto` drafts, confidence per field, and the early end of a vote."""

import asyncio
import json
from collections import Counter

import numpy as np
import pytest

from draftcast import Choice, DraftText, Generator, Grammar, Prompts, Regex, Withdrawn
from draftcast.method.preview import Preview
from draftcast.method.run import Run
from draftcast.method.sampling import best_of
from draftcast.options import read_options
from tests.conftest import chances, record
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


STEPS, DIRECT = {"Request: ": "steps"}, {"Request: ": "direct"}


def draft_of(prompt, attempt, output_type, answers):
    """The draft, if any, and the questions that the gate asked."""
    with running(hesitant(attempt, final=attempt), answers=answers) as generator:
        result = generator.generate(prompt, output_type, method="auto", mend=False)
        return result.draft, generator.runtime.questions


def drafts(prompt, model, output_type):
    with running(model, answers=DIRECT) as generator:
        return generator.generate(prompt, output_type, method="auto").draft is not None


ANY = record(v={"type": ["string", "number"]}) | {"type": ["object", "null"]}
TWO = record(a={"type": ["string", "number", "null"]}, b={"type": ["boolean", "null"]})


@pytest.mark.parametrize(("attempt", "shown"), [("ls -l", "ls -l"), ("ls -l " * 5, "ls -l ls -l")])
def test_what_a_grammars_attempt_shows_to_be_code_needs_no_draft(attempt, shown):
    def asked(answers):
        draft, questions = draft_of("List them.", attempt, Grammar("start: /[a-z -]+/"), answers)
        return draft, [question.partition("<|end|>")[0] for question in questions]

    both = ["Request: List them.", f"Text: {shown}"]
    assert asked(DIRECT) == (None, both[:1])
    assert asked(STEPS | {"Text: ": "code"}) == (None, both)
    assert asked(STEPS | {"Text: ": "answer"}) == ("draft", both)
    assert asked(STEPS)[0] == "draft"


@pytest.mark.parametrize(
    ("output_type", "attempt"),
    [
        (Choice("a", "b"), "a"),
        (Regex("[a-z]"), "a"),
        (record(answer="string"), '{"answer": "a"}'),
    ],
)
def test_for_a_lone_answer_the_model_is_asked_and_its_confidence_counts_for_nothing(
    output_type, attempt
):
    assert draft_of("a or b?", attempt, output_type, STEPS) == (
        "draft",
        ["Request: a or b?<|end|><|assistant|>"],
    )
    assert draft_of("a or b?", attempt, output_type, DIRECT)[0] is None
    assert not drafts("a or b?", hesitant(attempt, attempt[attempt.rindex("a") :]), output_type)


def test_no_attempt_is_paid_for_where_the_answer_needs_steps():
    with running(hesitant("1", final="2"), answers=STEPS) as generator:
        generator.generate("?", int)
        assert len(generator.runtime.prompts) == 2


def test_a_model_that_gives_no_answer_to_the_question_drafts():
    assert draft_of("a or b?", "a", Choice("a", "b"), {})[0] == "draft"


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [("What is 6 times 7?", True), ("Six sevens?", False), ("It costs 72, or 34.", False)],
)
def test_a_lone_number_that_is_not_among_the_inputs_numbers_is_always_worked_out(prompt, expected):
    assert drafts(prompt, hesitant("72", final="42"), int) == expected


@pytest.mark.parametrize("value", ["Ada", 72, None])
def test_values_that_stand_in_the_input_need_no_question(value):
    attempt = json.dumps({"a": value, "b": None})
    assert draft_of("Ada is 72, not 34.", attempt, TWO, STEPS) == (None, [])


@pytest.mark.parametrize(
    ("value", "name"), [({"a": 38, "b": None}, "a"), ({"a": "Ada", "b": True}, "b")]
)
def test_any_other_value_is_asked_about_by_name(value, name):
    draft, (question,) = draft_of("Ada is 72, not 34.", json.dumps(value), TWO, STEPS)
    assert draft == "draft"
    assert f"Field: `{name}`" in question
    assert draft_of("Ada is 72, not 34.", json.dumps(value), TWO, DIRECT)[0] is None


def test_a_wide_object_costs_only_a_few_questions():
    value = dict.fromkeys("abcdefgh", True)
    schema = record(**dict.fromkeys(value, "boolean"))
    assert len(draft_of("?", json.dumps(value), schema, DIRECT)[1]) == 3


def test_working_in_a_string_is_stopped_early():
    attempt = json.dumps({"a": "we first take the sum " * 40, "b": None})
    with running(hesitant(attempt, final='{"a": 1, "b": null}'), answers=STEPS) as generator:
        result = generator.generate("?", TWO, mend=False)
    assert result.draft == "draft"
    assert result.usage.output_tokens < 60


def test_a_failed_attempt_at_a_mere_reading_gets_a_brief_draft():
    schema = record(n={"type": "integer", "not": {"const": 3}}, m="null")
    model = hesitant('{"n": 3, "m": null}', final='{"n": 4, "m": null}')
    assert (
        generate(model, schema, prompt="3, no, 4", method="auto", answers=DIRECT).draft == "brief"
    )


@pytest.mark.parametrize("attempt", ['{"n": 2.5}', '{"n": 3}'], ids=["overridden", "invalid"])
def test_a_failed_attempt_leads_to_a_draft(attempt):
    schema = record(n={"type": "integer", "not": {"const": 3}})
    result = generate(hesitant(attempt, final='{"n": 4}'), schema, method="auto")
    assert (result.value, result.draft, result.interventions) == ({"n": 4}, "draft", ())


def test_the_attempt_is_abandoned_early_withdrawn_and_counted_and_the_document_is_read_once():
    attempt, final = json.dumps({"n": 72, "s": "and so on " * 30}), '{"n": 1, "s": ""}'
    with running(hesitant(attempt, final=final), answers=STEPS, context=8192) as generator:
        events = list(
            generator.stream("text " * 1000 + "1", record(n="integer", s="string"), mend=False)
        )
    types = [type(event) for event in events]
    assert types.index(Withdrawn) < types.index(DraftText)
    usage = events[-1].usage
    assert usage.output_tokens == len('{"n": 72,') + len("steps") + len(final) + 2
    assert usage.prompt_tokens > 15000
    assert usage.prompt_tokens - usage.cached_tokens < 7500


def test_k_a_supplied_draft_and_a_separate_projector_skip_the_attempt():
    model = hesitant("1", final="2")
    assert generate(model, int, method="auto", answers=DIRECT).value == 1
    assert generate(model, int, method="auto", k=2, seed=0).value == 2
    assert generate(model, int, method="auto", draft="mine").value == 2
    with (
        running(model, answers=DIRECT) as a,
        running(model) as b,
        Generator(a.engine, projector=b.engine) as pair,
    ):
        assert pair.generate("?", int, method="auto").value == 2


def test_chance_is_per_field_and_leaves_layout_out():
    text = json.dumps({"a/b": [10, 72], "s": "x"})
    schema = record(**{"a/b": {"type": "array", "items": {"type": "integer"}}, "s": "string"})
    found = chances(generate(hesitant(text, "7", 0.4), schema))
    assert found == pytest.approx({"/a~1b/0": 1, "/a~1b/1": 0.6, "/s": 1}, abs=0.02)
    assert chances(generate(hesitant(text, ' "x', 0.4), schema))["/s"] > 0.98


def test_a_long_list_does_not_hide_the_question_from_the_gate():
    options = [f"option {n}" for n in range(40)]
    prompt = "A story. " * 30 + "Who sits last?" + "".join(f"\n- {each}" for each in options)
    with running(says("option 1"), answers={"Request: ": "direct"}) as generator:
        generator.generate(prompt, Choice(options))
        assert "Who sits last? - option 0" in generator.runtime.questions[0]


@pytest.mark.parametrize(("k", "made"), [(2, 2), (3, 2), (5, 2), (9, 3), (15, 5)])
def test_a_vote_stops_at_a_clear_lead_and_starts_no_draft_that_it_may_not_need(k, made):
    result = generate(turns("d", "7"), int, method="dccd", k=k, temperature=0.0)
    assert (len(result.candidates), result.agreement) == (made, 1.0)
    assert result.usage.draft_tokens == made * 2


@pytest.mark.parametrize("seed", range(20))
def test_a_vote_goes_on_just_until_an_answer_leads_by_two_or_has_a_majority(seed):
    early = generate(dice, int, k=5, seed=seed)
    every = [one.value for one in generate(dice, int, k=5, seed=seed, select="mass").candidates]

    def is_settled(values):
        first, second, *_ = [*sorted(Counter(values).values(), reverse=True), 0]
        return first >= 3 or first - second >= 2

    values = next((every[:n] for n in range(1, 5) if is_settled(every[:n])), every)
    assert [one.value for one in early.candidates] == values
    assert values.count(early.value) == max(map(values.count, values))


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
    assert chances(result) == pytest.approx({"": 0.51}, abs=0.01)


def test_a_forced_value_never_looks_certain():
    assert chances(generate(says("b"), Regex("a"), mend=False))[""] < 0.01
    assert chances(generate(says("car"), Choice("carrot")))[""] < 0.01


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
    run = Run(None, None, options, print, Preview(lambda _: None))
    result = asyncio.run(best_of(3, "vote", make, run))
    assert result.value["answer"] in answers[1:]
    assert result.agreement == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("size", "own", "asked"),
    [
        (10, {}, "Work it out"),
        (1200, {}, "First say what is asked"),
        (1200, {"draft": "Mine."}, "Mine."),
        (1200, {"draft": "Mine.", "long_draft": "Long."}, "Long."),
    ],
)
def test_only_a_long_input_has_its_facts_quoted_first(size, own, asked):
    with running(turns("d", "7")) as generator:
        generator.generate("x" * size, int, method="dccd", prompts=Prompts(**own))
        assert f"x\n\n{asked}" in generator.runtime.text(generator.runtime.prompts[0]).decode()
