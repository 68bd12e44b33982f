"""What every engine must do, on the real 135M model.

`make test-servers` runs this on real servers, one at a time, through DRAFTCAST_TEST_SERVER.
"""

import asyncio
import os
from contextlib import ExitStack
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from draftcast import (
    Choice,
    ConstraintError,
    DraftText,
    Generator,
    Grammar,
    InputError,
    OutputError,
    OutputText,
    Prompts,
    PromptTooLongError,
    Regex,
    Tools,
    TruncatedError,
    Withdrawn,
)
from draftcast.engines.protocol import Answering, Drafting, Request
from draftcast.messages import Message
from tests.conftest import SMALL_MODEL
from tests.serving import serving

SERVER, _, URL = os.environ.get("DRAFTCAST_TEST_SERVER", "").partition("=")
CAPITAL = "What is the capital of France?"
BRIEF = {"draft_tokens": 16, "max_tokens": 80}
# What each lacks. `openai` is our own server, taken for an unknown hosted API.
LACKS = {"llama-server": {"regex", "lark"}} | dict.fromkeys(
    ["ollama", "openai"], ("regex", "lark", "gbnf")
)


class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=130)


def weather(city: Literal["Paris", "Rome"]):
    """The weather in a city."""


@pytest.fixture(
    scope="module", params=[SERVER] if SERVER else ["llama.cpp", "transformers", "openai"]
)
def generator(request):
    with ExitStack() as stack:
        options = {"base_url": URL}
        if request.param == "openai":
            local = stack.enter_context(Generator(SMALL_MODEL, context=1024))
            # Like a hosted API, it only masks, and adds no instruction of its own.
            plain = {"method": "constrained", "mend": False, "prompts": Prompts(constrained="")}
            options = {"base_url": stack.enter_context(serving(local, plain))}
        elif not SERVER:
            model = f"{SMALL_MODEL}:F32" if request.param == "llama.cpp" else SMALL_MODEL
            options = {"model": model, "engine": request.param, "context": 1024}
        generator = stack.enter_context(Generator(**options))
        assert generator.drafter.profile.engine == request.param
        yield generator


@pytest.mark.parametrize("method", ["constrained", "dccd", "auto"])
def test_a_typed_value(generator, method):
    result = generator.generate("Maria is 34 years old.", Person, method=method, **BRIEF)
    assert isinstance(result.value, Person)
    assert result.usage.prompt_tokens > 20
    assert result.usage.output_tokens > 5
    assert (result.usage.draft_tokens > 0) == (result.draft is not None)
    # Both values stand in the prompt, so `auto` does not draft.
    assert (result.draft is not None) == (method == "dccd")
    assert set(result.confidence) == (
        {"/name", "/age"} if generator.projector.profile.logprobs else set()
    )


def test_the_projection_follows_the_draft(generator):
    for city in ("Paris", "Rome"):
        draft = f"The answer is {city}."
        assert (
            generator.generate("Name the city.", Choice("Paris", "Rome"), draft=draft).value == city
        )


@pytest.mark.parametrize("stage", [Drafting, Answering])
def test_a_reply_that_is_begun_goes_on_from_there(generator, stage):
    if not generator.drafter.profile.can_continue:
        pytest.skip("It cannot go on from a reply.")
    begun = stage(begun=(b"Rome is in Italy. ", b"The capital of", b" France", b" is"))

    async def reply():
        request = Request((Message.of("user", CAPITAL),), begun, 4)
        return [event async for event in generator.drafter.generate(request)][-1].text

    assert asyncio.run(reply()).lstrip().startswith("Paris")


def test_neutral_sampling_and_the_callers_are_both_taken(generator):
    options = {"temperature": 1.0, "top_k": 1, "min_p": 0.1, "max_tokens": 6}
    assert (
        generator.generate(CAPITAL, **options).text
        == generator.generate(CAPITAL, max_tokens=6).text
    )
    copying = "Repeat this: ha ha ha ha ha ha ha ha ha ha ha ha"
    penalties = {"presence_penalty": 2.0, "frequency_penalty": 2.0, "repetition_penalty": 2.0}
    plain, punished = (generator.generate(copying, max_tokens=20, **p) for p in ({}, penalties))
    assert plain.text != punished.text


def test_an_effort_does_no_harm_to_a_model_that_cannot_think(generator):
    options = {"method": "dccd", "reasoning_effort": "low"}
    assert generator.generate(CAPITAL, Choice("Paris"), **options, **BRIEF).value == "Paris"


def test_each_token_lists_its_alternatives(generator):
    first = generator.generate(CAPITAL, max_tokens=2, top_logprobs=3).tokens[0]
    texts, logprobs = zip(*first.alternatives, strict=True)
    assert (len(texts), texts[0]) == (3, first.data)
    assert logprobs[0] == pytest.approx(first.logprob, abs=1e-3)
    assert list(logprobs) == sorted(logprobs, reverse=True)


def test_a_bounded_string_may_hold_a_quote(generator):
    def copy(**bounds):
        text = r'{"text": "He said \"hi\" to me"}'
        schema = {"properties": {"text": {"type": "string", **bounds}}, "required": ["text"]}
        options = {"draft": text, "mend": False, "max_tokens": 40}
        return generator.generate(f"Copy this: {text}", schema, **options).value["text"]

    if '"' not in copy():
        pytest.skip("The model loses the quotes even without a bound.")
    assert '"' in copy(maxLength=100)


def test_a_regex_with_digits_in_a_class_and_flags(generator):
    if "regex" in LACKS.get(generator.projector.profile.engine, ()):
        pytest.skip("It enforces no regex.")
    pattern = Regex(r"(?i:v)[\d.]{3}\w")
    assert len(generator.generate("v1.2a", pattern, method="constrained", mend=False).value) == 5


def test_a_choice_may_hold_any_text(generator):
    word = 'é "a" \\ (b|c)* 天'
    assert generator.generate("?", Choice(word), method="constrained").value == word


def test_a_root_that_is_no_object(generator):
    schema = {"type": "array", "items": {"enum": [1, "a", None]}, "minItems": 2, "maxItems": 2}
    assert len(generator.generate("Two items.", schema, method="constrained", **BRIEF).value) == 2


def test_references_patterns_and_tuples(generator):
    code = {"type": "string", "pattern": r"^[A-Z]\d{2}$"}
    pair = {
        "type": "array",
        "prefixItems": [{"$ref": "#/$defs/c"}, {"type": "boolean"}],
        "items": False,
        "minItems": 2,
    }
    schema = {
        "$defs": {"c": code},
        "properties": {"a": {"$ref": "#/$defs/c"}, "b": pair},
        "required": ["a", "b"],
    }
    options = {"method": "constrained", "mend": False}  # The model does not mean what it writes.
    value = generator.generate("Use the code B12.", schema, **options, **BRIEF).value
    assert len(value["a"]) == len(value["b"][0]) == 3


def test_a_keyword_that_servers_drop_is_still_enforced(generator):
    schema = {"properties": {"n": {"type": "integer", "multipleOf": 97}}, "required": ["n"]}
    try:
        number = generator.generate(
            "n is 5.", schema, method="constrained", repairs=0, **BRIEF
        ).value["n"]
    except OutputError as error:
        assert "multiple of 97" in str(error)  # noqa: PT017 (either outcome keeps the promise)
    else:
        assert number % 97 == 0


@pytest.mark.parametrize(
    ("kind", "output_type"),
    [
        ("regex", Regex("x[0-9]y")),
        ("gbnf", Grammar('root ::= "x" [0-9] "y"')),
        ("lark", Grammar('start: "x" DIGIT "y"\nDIGIT: /[0-9]/')),
    ],
)
def test_a_text_constraint_works_or_is_refused_before_the_draft(generator, kind, output_type):
    stream = generator.stream(CAPITAL, output_type, method="dccd", **BRIEF)
    if kind in LACKS.get(generator.projector.profile.engine, ()):
        with pytest.raises(ConstraintError, match="cannot enforce"):
            next(stream)
    else:
        assert list(stream)[-1].value[::2] == "xy"


def test_a_stream_joins_to_its_result(generator):
    *events, result = generator.stream("Zoë is 34.", Person, method="dccd", **BRIEF)
    text = ""
    for event in events:
        text = (
            ""
            if isinstance(event, Withdrawn)
            else text + event.text * isinstance(event, OutputText)
        )
    assert text == result.text
    assert "".join(e.text for e in events if isinstance(e, DraftText)) == result.draft


def test_free_text_stops_and_budgets(generator):
    whole = generator.generate(CAPITAL, max_tokens=12)
    assert "Paris" in whole.value
    assert (
        generator.generate(CAPITAL, max_tokens=12, stop=["Paris"]).value
        == whole.value.split("Paris")[0]
    )
    assert generator.generate(CAPITAL, max_tokens=2).truncated
    with pytest.raises(TruncatedError):
        generator.generate("Maria is 34.", Person, method="constrained", max_tokens=3)


def test_a_prompt_is_never_truncated(generator):
    with pytest.raises(PromptTooLongError):
        generator.generate("word " * 3000, Person, method="dccd")


def test_calls_from_many_loops_and_after_a_cancelled_one(generator):
    for _ in generator.stream("Write a long story.", max_tokens=500):
        break
    words = ["alpha", "beta", "gamma"]

    async def together():
        calls = (generator.agenerate("?", Choice(word), method="constrained") for word in words)
        return [result.value for result in await asyncio.gather(*calls)]

    assert asyncio.run(together()) == words


def test_votes_and_tools(generator):
    result = generator.generate(
        "Weather in Rome?", Tools([weather], "weather"), k=2, seed=1, **BRIEF
    )
    assert [call.name for call in result.value.calls] == ["weather"]
    assert len(result.candidates) == 2


def test_the_projection_is_served_from_the_cache(generator):
    if generator.projector.profile.engine in ("ollama", "openai"):
        pytest.skip("its count of cached tokens is absent, or another engine's")
    usage = generator.generate(
        "Cached. " * 100 + CAPITAL, Choice("Paris"), method="dccd", **BRIEF
    ).usage
    assert usage.cached_tokens >= 256


def test_the_tax_is_exact_or_null(generator):
    options = {"method": "constrained", "mend": False}
    output_type, ability = Choice("Paris", "Rome"), generator.projector.profile.tax
    assert (generator.generate(CAPITAL, output_type, **options).tax is None) == (
        ability != "always"
    )
    result = generator.generate(CAPITAL, output_type, tax=True, **options)
    if ability == "never":
        assert result.tax is None
        with pytest.raises(InputError, match="`mass`"):
            generator.generate(CAPITAL, output_type, k=2, select="mass")
        return
    with Generator(SMALL_MODEL, engine="transformers") as reference:
        expected = reference.generate(CAPITAL, output_type, **options)
    # All run the same 32-bit weights, but llama.cpp keeps its cache in 16 bits.
    slack = 0.05 if generator.projector.profile.engine == "llama.cpp" else 0.005
    assert result.tax == pytest.approx(expected.tax, abs=slack)
    assert [t.favourite for t in result.tokens] == [t.favourite for t in expected.tokens]


def test_labels_have_probabilities(generator):
    result = generator.generate(CAPITAL, Choice("Paris", "Rome"), method="constrained")
    shares = result.probabilities[""]
    assert sum(shares.values()) == pytest.approx(1)
    assert (set(shares), next(iter(shares))) == ({"Paris", "Rome"}, result.value)
