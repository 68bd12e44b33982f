"""SmolLM2-135M-Instruct on llama.cpp."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Literal

import llama_cpp
import numpy as np
import pytest
import torch
import transformers
from pydantic import BaseModel, Field

from draftcast import (
    Choice,
    EngineError,
    Generator,
    Grammar,
    Prompts,
    PromptTooLongError,
    Regex,
    TruncatedError,
    load_engine,
)
from draftcast.engines.embedded.chat import Chat
from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.engines.embedded.runtime import Feed
from draftcast.messages import Message
from tests.conftest import SMALL_MODEL, record

PERSON = "Maria is 34 years old."
CAPITAL = "What is the capital of France?"


class Person(BaseModel):
    name: str = Field(description="First name")
    age: int


@pytest.mark.parametrize("method", ["dccd", "constrained"])
@pytest.mark.parametrize(
    ("prompt", "output_type", "is_right"),
    [
        (PERSON, Person, lambda value: value == Person(name="Maria", age=34)),
        (PERSON, record(age="integer"), lambda value: value == {"age": 34}),
        (CAPITAL, Literal["Paris", "Rome"], lambda value: value == "Paris"),
        (CAPITAL, Choice("Rome", "Paris"), lambda value: value == "Paris"),
        ("When did the Second World War end?", Regex(r"\d{4}"), re.compile(r"\d{4}").fullmatch),
        ("Add 2 and 3.", Grammar('start: D "+" D\nD: /[0-9]/'), re.compile(r"\d\+\d").fullmatch),
        (
            CAPITAL,
            Grammar('root ::= "city=" ("Paris" | "Rome")'),
            lambda value: value == "city=Paris",
        ),
    ],
    ids=["pydantic", "schema", "literal", "choice", "regex", "lark", "gbnf"],
)
def test_each_kind_of_constraint(small, method, prompt, output_type, is_right):
    result = small.generate(prompt, output_type, method=method, draft_tokens=48)
    assert is_right(result.value)
    assert (result.draft is None) == (method == "constrained")
    assert result.tax > 0


def test_the_projection_reads_only_its_instruction_and_k_drafts_share_the_prompt(small):
    prompt = "A report follows. " + "Nothing happened on that day. " * 60 + CAPITAL
    usage = small.generate(
        prompt, Choice("Paris", "Rome"), k=4, select="mass", draft_tokens=40, seed=0, mend=False
    ).usage
    one_prompt = (usage.prompt_tokens - usage.draft_tokens) / 8
    assert one_prompt > 400
    assert usage.prompt_tokens - usage.cached_tokens < one_prompt + 4 * 32


def test_a_draft_that_holds_the_answer_lowers_the_tax(small):
    def tax(draft):
        return small.generate("What is the word?", Choice("zebra"), draft=draft, mend=False).tax

    assert tax("zebra") < tax("I do not know.")


def test_limits_are_errors(small):
    with pytest.raises(TruncatedError):
        small.generate(PERSON, Person, method="constrained", max_tokens=3)
    with pytest.raises(PromptTooLongError):
        small.generate("word " * 9000, Person)


def test_a_closed_engine_is_an_error_not_a_crash():
    engine = load_engine(SMALL_MODEL, context=256)
    with Generator(engine) as generator:
        engine.close()
        with pytest.raises(EngineError, match="closed"):
            generator.generate(CAPITAL, Choice("Paris"))


def test_many_optional_keys_and_a_large_enum(small):
    schema = {"type": "object", "properties": {f"key{n}": {"type": "integer"} for n in range(500)}}
    prompts = Prompts(
        constrained="Answer in JSON."
    )  # Their descriptions would take minutes to read.
    options = {"method": "constrained", "prompts": prompts, "on_limit": "close", "max_tokens": 48}
    assert (
        small.generate("Set key77 to 5.", schema, **options).value.keys()
        <= schema["properties"].keys()
    )
    labels = [f"label{n}" for n in range(10_000)]
    assert small.generate("Say label4321.", {"enum": labels}, **options).value in labels


@pytest.fixture(scope="module")
def exact():
    with closing(LlamaCppRuntime(resolve(f"{SMALL_MODEL}:F32"), context=512)) as runtime:
        yield runtime


def read(runtime, sequence, position, tokens):
    return runtime.forward([Feed(sequence, position, tokens, rows=1)])[0].copy()


def test_one_thread_computes_whoever_calls(exact, monkeypatch):
    """A second OpenMP team would slow both."""
    threads, decode = set(), llama_cpp.llama_decode
    monkeypatch.setattr(
        llama_cpp,
        "llama_decode",
        lambda *given: threads.add(threading.get_ident()) or decode(*given),
    )
    read(exact, 9, 0, [100])
    with ThreadPoolExecutor() as pool:
        pool.submit(read, exact, 9, 1, [100]).result()
    exact.trim(9, 0)
    assert len(threads) == 1


def test_logits_and_prompt_match_transformers(exact):
    text = "It's 1,080 cafés:\n\n  天气 🍮"
    words = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokens = words.apply_chat_template(
        [{"role": "user", "content": text}], add_generation_prompt=True
    )["input_ids"]
    assert Chat(exact.vocabulary).prompt([Message.of("user", text)], think=True) == tokens
    model = transformers.AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    with torch.no_grad():
        expected = model(torch.tensor([tokens])).logits[0, -1].numpy()
    assert np.abs(read(exact, 0, 0, tokens) - expected).max() < 0.05 * expected.std()


def test_cached_and_uncached_runs_give_the_same_logits(exact):
    tokens = exact.vocabulary.encode(
        "The quick brown fox jumps over the lazy dog, and then it runs off to"
    )
    uncached = read(exact, 1, 0, tokens)
    read(exact, 2, 0, [*tokens[:9], 500, 600])
    exact.fork(2, 3, 6)
    exact.trim(2, 9)
    rows = exact.forward([Feed(2, 9, tokens[9:], 1), Feed(3, 6, tokens[6:], 1)])
    for cached in rows:
        assert np.abs(cached - uncached).max() < 0.05 * uncached.std()


def test_the_command_with_a_separate_projector():
    arguments = [
        "--model",
        SMALL_MODEL,
        "--projector",
        f"{SMALL_MODEL}:F32",
        "--threads",
        "1",
        "--draft-tokens",
        "32",
        "--method",
        "dccd",
    ]
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "draftcast",
            "generate",
            *arguments,
            "--choice",
            "Rome",
            "--choice",
            "Paris",
            "--json",
        ],
        input=CAPITAL,
        capture_output=True,
        text=True,
        check=True,
    )
    found = json.loads(run.stdout)
    assert found["value"] == "Paris"
    assert found["draft"] in run.stderr
