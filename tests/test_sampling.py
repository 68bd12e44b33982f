"""The options that shape a draw."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

from draftcast import Regex
from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.protocol import Sampling
from tests.toy import END, generate, running, says, turns, vocabulary, weights

TABLE = {"a": 0.5, "b": 0.3, "c": 0.15, "d": 0.05}
WORDS = vocabulary()
arrays = pytest.mark.parametrize("array", [np.asarray, torch.asarray])


def step(array, shift=0.0):
    return Step(array(weights(WORDS, TABLE).astype(np.float32) + shift), None, WORDS)


@arrays
@pytest.mark.parametrize(
    ("limit", "kept"),
    [({"top_k": 2}, "ab"), ({"min_p": 0.2}, "abc"), ({"top_k": 3, "top_p": 0.52}, "a")],
)
def test_only_the_likeliest_tokens_are_drawn(array, limit, kept):
    at, random = step(array), np.random.default_rng(0)
    seen = Counter(chr(at.choose(Sampling(1.0, **limit), random)) for _ in range(600))
    assert set(seen) == set(kept)
    assert seen["a"] / 600 == pytest.approx(0.5 / sum(map(TABLE.get, kept)), abs=0.06)


@arrays
@pytest.mark.parametrize(
    ("penalty", "written", "shift", "chosen"),
    [
        ({"presence_penalty": 0.3}, "aa", 0, "a"),
        ({"presence_penalty": 0.6}, "a", 0, "b"),
        ({"frequency_penalty": 0.3}, "aa", 0, "b"),
        ({"frequency_penalty": -0.7}, "cc", 0, "c"),
        ({"repetition_penalty": 1.1}, "a", 1, "a"),
        ({"repetition_penalty": 1.1}, "a", 10, "b"),
        ({"repetition_penalty": 1.1}, "a", -10, "b"),
    ],
)
def test_penalties_count_the_tokens_written(array, penalty, written, shift, chosen):
    token = step(array, shift).choose(Sampling(**penalty), None, list(written.encode()))
    assert chr(token) == chosen


def test_a_penalty_does_not_keep_the_projection_from_copying():
    def wavering(prompt, reply, words):
        return weights(words, {"a": 0.6, "b": 0.4} if len(reply) < 3 else {END: 1})

    options = {"presence_penalty": 1.0, "mend": False}
    assert generate(wavering, Regex("[ab]+"), **options).value == "aba"
    assert generate(turns("aaa", wavering), Regex("[ab]+"), method="dccd", **options).value == "aaa"


def test_tokens_list_their_alternatives_when_asked():
    def model(prompt, reply, words):
        return weights(words, {END: 1} if reply else TABLE)

    assert generate(model, None).tokens[0].alternatives == ()
    listed = generate(model, None, top_logprobs=2).tokens[0].alternatives
    assert [(data, round(math.exp(p), 3)) for data, p in listed] == [(b"a", 0.5), (b"b", 0.3)]


@pytest.mark.parametrize(("effort", "drafts"), [("none", False), ("medium", False), ("high", True)])
def test_high_effort_always_drafts(effort, drafts):
    with running(says("a"), answers={"Request: ": "direct"}) as generator:
        result = generator.generate("Say a.", Regex("[ab]"), reasoning_effort=effort)
    assert (result.draft is not None) == drafts
