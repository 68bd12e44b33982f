"""Drafting, repair and selection."""

import itertools
import json
from contextlib import closing
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field, field_validator

from draftcast import (
    Choice,
    ConstraintError,
    Generator,
    InputError,
    OutputError,
    Prompts,
)
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.method.select import Ballots, select
from tests.conftest import kinds, record
from tests.toy import END, ToyRuntime, generate, running, says, turns, weights


class Film(BaseModel):
    length: int = Field(description="Running time in minutes")

    @field_validator("length")
    @classmethod
    def is_even(cls, length):
        if length % 2:
            raise ValueError("it must be even")
        return length


def contexts(runtime):
    return [runtime.text(prompt).decode() for prompt in runtime.prompts]


def test_the_projection_sees_the_question_the_descriptions_and_the_draft():
    with running(turns("2 x 60 = 120", '{"length": 120}')) as generator:
        result = generator.generate("Two hours.", Film, method="dccd")
        draft, projection = contexts(generator.runtime)
    assert (result.value, result.draft, result.agreement) == (
        Film(length=120),
        "2 x 60 = 120",
        None,
    )
    assert "Running time in minutes" in draft
    assert projection.startswith(draft + "2 x 60 = 120")


def test_constrained_makes_no_draft_and_still_shows_descriptions():
    with running(says('{"length": 2}')) as generator:
        result = generator.generate("?", Film, method="constrained")
        (context,) = contexts(generator.runtime)
    assert (result.draft, result.usage.draft_tokens) == (None, 0)
    assert "Running time in minutes" in context


def test_no_output_type_is_one_free_generation():
    with running(says("Hello.")) as generator:
        result = generator.generate("Hi")
        assert contexts(generator.runtime) == ["<|user|>Hi<|end|><|assistant|>"]
        assert generator.generate("Hi", max_tokens=2).truncated
    assert (result.value, result.tax, result.draft) == ("Hello.", None, None)


def test_a_free_reply_leaves_the_models_thought_out():
    with running(says("<think>Stop and think.</think>\n\nHello. Stop")) as generator:
        *events, result = generator.stream("Hi", stop=[" Stop"])
    assert result.value == "".join(event.text for event in events) == "Hello."


def test_a_projector_may_have_another_tokenizer():
    small = ToyRuntime(says('{"length": 120}'), ["length", "120", "minutes"])
    with (
        running(says("120 minutes"), ["20 m"]) as large,
        closing(EmbeddedEngine(small)) as projector,
    ):
        with Generator(large.engine, projector=projector) as pair:
            assert pair.generate("?", Film, method="dccd").value == Film(length=120)
        assert len(large.runtime.prompts) == 1
    (context,) = contexts(small)
    assert "Running time in minutes" in context
    assert "<|assistant|>120 minutes<|end|>" in context


def test_a_supplied_draft_is_projected_without_drafting():
    with running(says("b")) as generator:
        result = generator.generate("?", Choice("a", "b"), draft="I say b.")
        (context,) = contexts(generator.runtime)
    assert (result.draft, result.usage.draft_tokens) == ("I say b.", 0)
    assert "I say b." in context


def test_prompts_can_be_replaced():
    prompts = Prompts(draft='Think {"of": 1} {format}', project="As {notation}!")
    with running(turns("d", "a")) as generator:
        generator.generate("Q", Choice("a"), method="dccd", prompts=prompts)
        assert contexts(generator.runtime)[-1] == (
            '<|user|>Q\n\nThink {"of": 1} one of "a"<|end|><|assistant|>d<|end|>'
            "<|user|>As text!<|end|><|assistant|>"
        )


def test_a_broken_constraint_costs_no_model_time():
    with running(says("a")) as generator:
        with pytest.raises(ConstraintError):
            generator.generate("?", {"type": "strnig"})
        assert generator.runtime.tokens_read == 0


def test_repair_keeps_the_draft_and_shows_the_error():
    with running(turns("draft", '{"length": 7}', '{"length": 8}')) as generator:
        result = generator.generate("7 or 8?", Film, method="dccd")
        context = contexts(generator.runtime)[-1]
    assert (result.value.length, kinds(result), result.usage.draft_tokens) == (8, ["repaired"], 6)
    assert "at /length: Value error, it must be even" in context
    assert result.usage.output_tokens == 2 * len(result.tokens)
    assert result.usage.prompt_tokens - result.usage.cached_tokens < len(context)


@pytest.mark.parametrize("repairs", [0, 2])
def test_repairs_are_bounded_and_the_error_carries_draft_and_attempt(repairs):
    with running(turns("draft", '{"length": 7}')) as generator:
        with pytest.raises(OutputError, match="must be even") as caught:
            generator.generate("?", Film, method="dccd", repairs=repairs)
        assert len(generator.runtime.prompts) == 2 + repairs
    assert (caught.value.draft, caught.value.text) == ("draft", '{"length": 7}')


def test_what_the_mask_lets_through_is_caught():
    schema = record(day={"type": "string", "format": "date"})
    with pytest.raises(OutputError, match="2023-02-29"):
        generate(says('{"day": "2023-02-29"}'), schema)


def dice(prompt, reply, vocabulary):
    """Drafts 1, 2 or 3, and restates it; most readily if it is 3."""
    if prompt.count(b"<|assistant|>") == 1:
        return weights(vocabulary, {END: 1} if reply else {"1": 0.34, "2": 0.33, "3": 0.33})
    drafted = prompt.split(b"<|assistant|>")[1][:1].decode()
    return weights(
        vocabulary,
        {END: 1}
        if reply
        else {drafted: 0.99 if drafted == "3" else 0.7, "?": 0.01 if drafted == "3" else 0.3},
    )


def test_best_of_k():
    options = {"method": "dccd", "k": 9, "seed": 4}
    voted = generate(dice, int, select="vote", **options)
    values = [candidate.value for candidate in voted.candidates]
    assert values[0] == 1  # The first draft is greedy.
    assert set(values) == {1, 2, 3}
    assert values.count(voted.value) == max(map(values.count, values))
    assert voted.agreement == values.count(voted.value) / len(values)
    assert generate(dice, int, select="mass", **options).value == 3
    assert generate(dice, int, select=lambda c: -abs(c.value - 2), **options).value == 2


def test_a_seed_repeats_and_another_differs():
    def drafts(seed):
        result = generate(dice, int, method="dccd", k=9, seed=seed, select="mass")
        return [candidate.draft for candidate in result.candidates]

    assert drafts(1) == drafts(1) != drafts(2)


def test_invalid_candidates_lose_but_stay_on_the_record():
    schema = {"type": "integer", "not": {"multipleOf": 2}}
    result = generate(dice, schema, method="dccd", k=9, seed=3, repairs=0, select="mass")
    failed = [candidate for candidate in result.candidates if candidate.error]
    assert {candidate.text for candidate in failed} == {"2"}
    assert "value" not in failed[0].to_dict()
    assert result.value == 3


def test_a_scorer_must_give_a_number():
    with pytest.raises(InputError, match="scorer"):
        generate(dice, int, method="dccd", k=2, select=lambda candidate: None)


def candidates(*values):
    texts = map(json.dumps, values)
    return [replace(generate(says(text), {}).candidates[0], tax=1.0) for text in texts]


def test_free_text_does_not_outvote_a_short_answer():
    same = {"steps": ["we add 2", "we add 3", "done"], "why": "because that is how sums are done"}
    values = [
        same | {"answer": "5"},
        same | {"answer": "6"},
        {"steps": ["take it all"], "why": "other words entirely", "answer": "1,000"},
        {"steps": [], "why": "no", "answer": "1000.0"},
    ]
    for order in itertools.permutations(candidates(*values)):
        winner = select(order, "vote")
        assert order[winner].value in values[2:]
        assert Ballots(order).agreeing(winner) == 2


def test_the_vote_returns_the_most_central_candidate_not_a_mixture():
    values = [
        {"a": 1, "b": 9, "c": 9},
        {"a": 1, "b": 2, "c": 8},
        {"a": 7, "b": 2, "c": 3},
        {"a": 1, "b": 6, "c": 5},
    ]
    assert select(candidates(*values), "vote") == 1


@pytest.mark.parametrize(
    ("a", "b", "agreeing"),
    [
        (1, 1.0, 2),
        ("Paris ", "paris", 2),
        (1, True, 1),
        ("007", "7", 1),
        ([], None, 1),
        ([1, 2], [2, 1], 1),
        (2**63, 2**63 + 1, 1),
    ],
)
def test_canonical_values(a, b, agreeing):
    assert Ballots(candidates(a, b)).agreeing(0) == agreeing
