"""Guessing ahead saves passes and changes nothing else. A `token_cost` of 1 turns it off."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch

from draftcast import Choice, Grammar, OutputError, Regex
from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.passes import Batching
from draftcast.engines.protocol import Sampling
from tests.conftest import eventually, record
from tests.toy import noise, running, says, turns, vocabulary, weights

WORDS = ["name", '":', '{"', '",', " the", "ing", "12", "ab", "\\n", '"}']
DRAFT = 'She said "the thing" twice,\nand counted 12 of the things in the ring. So it is 12.'
TYPES = [
    record(name="string", a_long_forced_key="integer"),
    record(steps={"type": "array", "items": {"type": "string"}}, answer={"enum": ["abab", "abc"]}),
    Regex(r"the thing is [a-z ]{5,40} of the things"),
    Choice("the thing", "the things in the ring"),
    Grammar('start: ("the thing " /[0-9]{1,3}/ ";")+'),
    None,
]


def parrot(seed):
    """Random logits that lean towards copying from the context, as real models do."""

    def model(prompt, reply, vocabulary):
        logits = noise(seed)(prompt, reply, vocabulary)
        logits[128:256] = -99
        start = prompt.rfind(reply[-3:] or b"She")
        for token, piece in enumerate(vocabulary.pieces):
            if start >= 0 and prompt.startswith(piece, start + len(reply[-3:])):
                logits[token] += 7
        return logits

    return model


def outcome(generator, output_type, **options):
    try:
        result = generator.generate(DRAFT, output_type, **options)
    except OutputError as error:
        return error.text, error.draft
    return result.tokens, result.draft, result.tax, result.interventions


@pytest.mark.parametrize("temperature", [0.0, 1.0])
@pytest.mark.parametrize("output_type", TYPES, ids=range(len(TYPES)))
def test_tokens_and_tax_are_the_same_with_and_without(output_type, temperature):
    """Equal for every seed means equal in distribution, which test_tax.py checks by enumeration."""
    options = {"method": "dccd", "draft_tokens": 40, "max_tokens": 70, "on_limit": "close"}
    passes = Counter()
    for seed in range(4):
        outcomes = []
        for cost, saving in ((1, 0), (0.4, 0), (0, 0), (0.75, 1.25)):
            with running(parrot(seed), WORDS, token_cost=cost, tile_saving=saving) as generator:
                outcomes.append(
                    outcome(generator, output_type, temperature=temperature, seed=seed, **options)
                )
                passes[cost] += len(generator.runtime.passes)
        assert outcomes[0] == outcomes[1] == outcomes[2] == outcomes[3]
    assert passes[0] < passes[1]


def decoding_passes(model, output_type, **options):
    with running(model) as generator:
        result = generator.generate("?", output_type, **options)
        return result, [feeds[0] for feeds in generator.runtime.passes if feeds[0].rows]


def test_a_projection_copies_its_draft_in_few_passes_escapes_included():
    text = json.dumps({"quote": DRAFT})
    result, feeds = decoding_passes(turns("", text), record(quote="string"), draft=DRAFT)
    assert result.text == text
    assert len(feeds) < len(text) / 3


def test_forced_text_is_guessed_and_still_taxed():
    word = "qwertyuiopasdfghjklzxcvbnm"
    grammar = Grammar("start: " + " ".join(f'"{letter}"' for letter in word))
    result, feeds = decoding_passes(noise(), grammar, method="constrained", mend=False)
    assert len(feeds) <= 5
    assert all(token.feasible_mass < 0.9 for token in result.tokens)


def test_the_grammar_cuts_a_guess():
    _, feeds = decoding_passes(
        turns("", "1234567"), Regex(r"\d+"), draft="123456789 apples", mend=False
    )
    guessed = [token for feed in feeds[1:] for token in feed.tokens]
    assert any(feed.rows > 1 for feed in feeds)
    assert bytes(guessed).isdigit()


def test_guessing_dies_down_where_it_keeps_failing():
    items = "".join(f"item number {chr(33 + n)}{chr(125 - n)}" for n in range(40))
    _, feeds = decoding_passes(says(items), None)
    wasted = sum(feed.rows for feed in feeds) - len(items)
    assert wasted < 0.4 * len(items)
    assert len(feeds) < 0.6 * len(items)


def test_a_busy_engine_guesses_less():
    def guesses(count):
        with running(says(DRAFT), sequences=32) as generator:
            generator.batch([DRAFT] * count, max_tokens=80)
            feeds = [feed for feeds in generator.runtime.passes for feed in feeds]
        return sum(max(0, feed.rows - 1) for feed in feeds) / count

    assert guesses(12) < guesses(1) / 2


TILED = {"mixes": False, "token_cost": 0.75, "tile_saving": 1.25, "sequences": 32}


@pytest.mark.parametrize(
    ("jobs", "wanted", "chances", "size"),
    [
        (1, 1, [0.4, 0.2, 0.1], 1),
        (1, 1, [0.6, 0.4, 0.3, 0.2], 4),
        (1, 1, [0.9] * 7, 8),
        (2, 2, [0.4, 0.1], 4),
        (3, 3, [0.0], 4),
        (4, 4, [0.7] * 4, 4),
        (5, 5, [0.3] * 3, 4),
        (5, 5, [0.9] * 3, 8),
        (7, 7, [0.6], 8),
    ],
)
def test_a_pass_takes_whole_tiles(jobs, wanted, chances, size):
    assert Batching(64, 0.75, 1.25).best_size(jobs, 1, wanted, chances) == size


def test_many_jobs_rather_sit_out_than_make_a_pass_uneven():
    batching = Batching(64, 0.75, 1.25, uneven_cost=0.01)
    assert batching.best_size(15, 1, 15, [0.7]) == 12
    assert batching.best_size(3, 1, 3, [0.0]) == 4


@pytest.mark.parametrize("count", [3, 5, 6, 9])
def test_jobs_that_sit_out_take_turns_and_give_the_same_output(count):
    prompts = [f"{number}?" for number in range(count)]
    options = {"max_tokens": 60, "temperature": 1.0, "seed": 0}

    def endless(prompt, reply, vocabulary):
        logits = noise(0)(prompt, reply, vocabulary)
        logits[128:] = -99
        return logits

    with running(endless, token_cost=1) as generator:
        expected = [result.text for result in generator.batch(prompts, **options)]
    with running(endless, **TILED) as generator:
        runtime, forward = generator.runtime, generator.runtime.forward

        def once_all_have_arrived(feeds):
            eventually(lambda: runtime.passes or generator.engine.scheduler.load == count)
            return forward(feeds)

        runtime.forward = once_all_have_arrived
        assert [result.text for result in generator.batch(prompts, **options)] == expected
    steady = runtime.passes[3 * count : 3 * count + 25]  # All prompts are read; no job has ended.
    assert all(sum(len(feed.tokens) for feed in feeds) % 4 == 0 for feeds in steady)
    for pair in pairwise(steady):
        assert len({feed.sequence for feeds in pair for feed in feeds}) == count


@pytest.mark.parametrize("array", [np.asarray, torch.asarray])
def test_top_p_samples_the_renormalised_nucleus(array):
    words = vocabulary([f"w{n}" for n in range(900)])
    table = {"a": 0.4, "w300": 0.3, "w899": 0.15, "b": 0.1, "c": 0.05}
    step = Step(array(weights(words, table).astype(np.float32)), None, words)
    random = np.random.default_rng(0)
    seen = Counter(
        words.pieces[step.choose(Sampling(1.0, 0.8), random)].decode() for _ in range(2000)
    )
    assert set(seen) == {"a", "w300", "w899"}
    for piece, count in seen.items():
        assert count / 2000 == pytest.approx(table[piece] / 0.85, abs=0.035)
