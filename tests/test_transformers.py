"""The transformers runtime against plain forward passes, on tiny random models."""

import random

import pytest
import torch
import transformers

from draftcast import Generator, InputError, ModelError, Regex
from draftcast.engines.embedded.pytorch.runtime import TransformersRuntime
from draftcast.engines.embedded.runtime import Feed
from tests.conftest import SMALL_MODEL

SIZES = {
    "vocab_size": 49_200,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
MIXED = ["sliding_attention", "full_attention"]
# Settings, and whether the sequences can share one pool.
MODELS = {
    "llama": ({}, True),
    "gpt2": ({}, True),
    "mistral": ({"sliding_window": 8}, True),
    "gemma3_text": ({"sliding_window": 8, "layer_types": MIXED, "head_dim": 8}, True),
    "bloom": ({}, False),
    "mamba": ({}, False),
    "lfm2": ({"layer_types": ["conv", "full_attention"]}, False),
}


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)


def build(name):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **SIZES, **MODELS[name][0])
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize("name", MODELS)
def test_forks_trims_and_batches_give_the_logits_of_a_plain_pass(name, tokenizer):
    model = build(name)
    runtime = TransformersRuntime(model, tokenizer, context=512)
    assert runtime.can_trim == MODELS[name][1]
    chance, held = random.Random(0), [[], [], []]
    for _ in range(8):
        source, target = chance.sample(range(3), 2)
        if held[source] and chance.random() < 0.6:
            length = chance.randint(1, len(held[source])) if runtime.can_trim else len(held[source])
            runtime.trim(target, 0)
            runtime.fork(source, target, length)
            held[target] = held[source][:length]
        feeds = [
            Feed(n, len(tokens), chance.sample(range(20, 900), chance.randint(1, 7)), 1)
            for n, tokens in enumerate(held)
        ]
        for feed, found in zip(feeds, runtime.forward(feeds), strict=True):
            held[feed.sequence] = held[feed.sequence] + feed.tokens
            with torch.no_grad():
                expected = model(torch.tensor([held[feed.sequence]])).logits[0, -1]
            assert (found - expected).abs().max() < 2e-3 * expected.std()


@pytest.mark.parametrize("name", ["llama", "lfm2"])
def test_a_loaded_model_gives_in_a_batch_what_it_gives_alone(name, tokenizer):
    prompts, options = ["one", "one two", "three"], {"method": "dccd", "draft_tokens": 6}
    with Generator(build(name), tokenizer=tokenizer) as generator:
        alone = [generator.generate(prompt, Regex("[a-z]{6}"), **options) for prompt in prompts]
        together = generator.batch(prompts, Regex("[a-z]{6}"), **options)
    assert [(r.draft, r.value) for r in together] == [(r.draft, r.value) for r in alone]
    assert all(result.usage.cached_tokens > 30 for result in alone)


def test_a_model_with_a_cache_of_its_own_reads_on_in_one_pass(tokenizer):
    model, passes = build("bloom"), []
    runtime = TransformersRuntime(model, tokenizer, context=512)
    model.register_forward_hook(lambda *_: passes.append(1))
    runtime.forward([Feed(0, 0, [20] * 5, 0), Feed(0, 5, [21] * 50, 1)])
    assert len(passes) == 2


def test_the_vocabulary_spells_any_text(tokenizer):
    vocabulary = TransformersRuntime(build("llama"), tokenizer).vocabulary
    text = "<|im_start|> café 天气 🍮\n"
    assert b"".join(vocabulary.pieces[t] for t in vocabulary.encode(text)) == text.encode()
    assert vocabulary.encode(text)[0] in vocabulary.special
    assert len(vocabulary.padding) == 49_200 - len(tokenizer)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match="together"):
        Generator(build("llama"))
    with pytest.raises(ModelError, match="cannot load"):
        Generator(tmp_path, engine="transformers")
    with pytest.raises(InputError, match="device"):
        Generator(SMALL_MODEL, engine="transformers", device="abacus")
