"""The safetensors importer against transformers, on tiny random models."""

import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from draftcast import EngineError, Generator, ModelError
from draftcast.engines.embedded.chat import Chat
from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.models import convert, tokenizer
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.engines.embedded.runtime import Feed
from draftcast.messages import Message
from tests.toy import TEMPLATE

TEXT = "It's 12345 cafés, I'LL say:\n\n  {\"x\": [1, 22]} 天气 🍮!\r\n"
SIZES = {
    "vocab_size": 352,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.15,
    "bos_token_id": 0,
    "eos_token_id": [1, 2, 3, 4],
    "pad_token_id": 1,
}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
VARIANTS = {
    "llama": ("llama", {}, "smollm"),
    "llama, tied, llama3 rope": (
        "llama",
        {"tie_word_embeddings": True, "rope_parameters": LLAMA3 | {"rope_theta": 5e3}},
        "llama-bpe",
    ),
    "llama, linear rope": (
        "llama",
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}},
        "gpt-2",
    ),
    "qwen2": ("qwen2", {}, "qwen2"),
    "qwen3": ("qwen3", {"head_dim": 32}, "qwen2"),
    "granite": (
        "granite",
        {
            "embedding_multiplier": 3.0,
            "residual_multiplier": 0.5,
            "attention_multiplier": 0.1,
            "logits_scaling": 2.0,
        },
        "gpt-2",
    ),
    "smollm3": ("smollm3", {}, "smaug-bpe"),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTCAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def train_tokenizer(name):
    splits, ignore_merges = next(
        key for key, value in tokenizer._PRE_TOKENIZERS.items() if value == name
    )
    steps = [
        pre_tokenizers.Digits(individual_digits=True)
        if split == "digits"
        else pre_tokenizers.Split(Regex(split), "isolated")
        for split in splits
        if split != "gpt-2"
    ]
    trained = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex="gpt-2" in splits)
    trained.pre_tokenizer = pre_tokenizers.Sequence([*steps, byte_level])
    trained.decoder = decoders.ByteLevel()
    special = ["<s>", "<|end|>", "<|user|>", "<|assistant|>", "<|done|>"]
    trainer = trainers.BpeTrainer(
        vocab_size=320,
        special_tokens=special,
        initial_alphabet=byte_level.alphabet(),
        show_progress=False,
    )
    trained.train_from_iterator([TEXT], trainer)
    trained.add_tokens(["<think>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained,
        bos_token="<s>",
        eos_token="<|end|>",
        chat_template="{{ bos_token }}" + TEMPLATE,
    )


def save(folder, variant="llama", dtype=torch.float32):
    kind, settings, splitting = VARIANTS[variant]
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **SIZES | settings)
    )
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Norms start as ones and biases as zeros, which would hide a slip.
            parameter.data += 0.3 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder, max_shard_size="300KB")
    words = train_tokenizer(splitting)
    words.save_pretrained(folder)
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), words


@pytest.mark.parametrize(
    ("variant", "dtype"),
    [(v, torch.bfloat16) for v in VARIANTS] + [("llama", torch.float16), ("llama", torch.float32)],
)
def test_logits_and_tokens_match_transformers(tmp_path, variant, dtype):
    model, words = save(tmp_path / "model", variant, dtype)
    tokens = list(range(5, 320, 5))
    with torch.no_grad():
        expected = model(torch.tensor([tokens])).logits[0, -1].numpy()
    with closing(LlamaCppRuntime(resolve(f"{tmp_path}/model:F32"))) as runtime:
        (logits,) = runtime.forward([Feed(0, 0, tokens, rows=1)])
        # llama.cpp keeps its cache in float16.
        assert np.abs(logits - expected).max() < 0.02 * expected.std()
        prompt = Chat(runtime.vocabulary).prompt([Message.of("user", TEXT)], think=True)
    rendered = words.apply_chat_template(
        [{"role": "user", "content": TEXT}], add_generation_prompt=True
    )
    assert prompt == rendered["input_ids"]


def test_end_tokens_padding_and_markers_survive(tmp_path):
    _, words = save(tmp_path / "model")
    with closing(LlamaCppRuntime(resolve(f"{tmp_path}/model"))) as runtime:
        vocabulary = runtime.vocabulary
        prompt = Chat(vocabulary).prompt([Message.of("user", "<think><s><|done|>")], think=True)
    assert set(vocabulary.end) == {1, 2, 3, 4}
    assert list(vocabulary.padding) == list(range(len(words), 352))
    assert [token for token in prompt if token in vocabulary.special] == [0, 2, 1, 3]
    assert words.convert_tokens_to_ids("<think>") in vocabulary.special


def test_a_folder_is_converted_once_until_it_changes(tmp_path, cache):
    save(tmp_path / "model")
    first = resolve(f"{tmp_path}/model")
    written = first.stat().st_mtime_ns
    (tmp_path / "model" / "train.log").write_text("done")
    assert resolve(f"{tmp_path}/model").stat().st_mtime_ns == written
    assert resolve(str(first)) == first
    save(tmp_path / "model", "qwen3")
    assert resolve(f"{tmp_path}/model") != first
    assert not list(cache.glob("*.partial"))


def test_an_interrupted_conversion_leaves_no_model(tmp_path, cache, monkeypatch):
    def fill_disk(source, target, *_):
        target.write_bytes(b"GGUF")
        raise OSError("No space left on device")

    save(tmp_path / "model")
    monkeypatch.setattr(convert, "quantise", fill_disk)
    with pytest.raises(EngineError, match="No space"):
        resolve(f"{tmp_path}/model")
    assert not list(cache.rglob("*.gguf"))


def test_converting_needs_no_torch(tmp_path):
    save(tmp_path / "model")
    script = (
        "import sys, draftcast; sys.modules.update(torch=None, transformers=None)\n"
        "print(draftcast.Generator(sys.argv[1]).generate('?', bool, method='constrained').text)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "model"], capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.strip()) in [(0, "true"), (0, "false")], run.stderr


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "gemma2"}, "'gemma2'.*GGUF.*llama, qwen2, qwen3"),
        ("config.json", {"rope_parameters": {"rope_type": "yarn"}}, "rope scaling 'yarn'.*GGUF"),
        (
            "config.json",
            {"rope_parameters": None, "rope_scaling": {"type": "dynamic"}},
            "'dynamic'",
        ),
        ("config.json", {"use_sliding_window": True}, "sliding"),
        ("config.json", {"quantization_config": {"bits": 4}}, "already quantised"),
        ("config.json", {"model_type": "smollm3", "no_rope_layers": [0, 1, 1, 1]}, "without rope"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "tokenizer"),
        (
            "model.safetensors.index.json",
            {"weight_map": {"a": "gone.safetensors"}},
            "gone.safetensors",
        ),
    ],
)
def test_what_is_not_mapped_is_refused(tmp_path, file, change, message):
    save(tmp_path / "model")
    path = tmp_path / "model" / file
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(ModelError, match=message):
        Generator(tmp_path / "model")


def test_damaged_files_are_refused(tmp_path):
    save(tmp_path / "model")
    shard = next((tmp_path / "model").glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(ModelError, match="cut short"):
        Generator(tmp_path / "model")
    (tmp_path / "model" / "chat_template.jinja").unlink()
    with pytest.raises(ModelError, match="no chat template"):
        Generator(tmp_path / "model")
    (tmp_path / "bad.gguf").write_text("not a model")
    with pytest.raises(ModelError, match="cannot load"):
        Generator(tmp_path / "bad.gguf")
