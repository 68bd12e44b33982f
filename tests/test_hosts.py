"""Each known host against a stand-in that refuses what the host refuses."""

import asyncio
import math
from contextlib import closing, contextmanager

import pytest

from draftcast import Choice, ConstraintError, Generator, Grammar, InputError
from draftcast.engines.protocol import Answering, Request
from draftcast.engines.remote.discovery import host_at
from draftcast.engines.remote.engine import RemoteEngine
from draftcast.engines.remote.hosts import HOSTS
from draftcast.loader import REMOTE_ENGINES
from draftcast.messages import Message
from tests.conftest import chances
from tests.serving import Status, chunks, stand_in
from tests.test_remote import ANSWER, GOOD, is_draft

COMMON = {"model", "messages", "stream"}


@contextmanager
def hosted(engine, respond, model="m", path="", key=None, **listing):
    options = {"api_key": key, "context": None, "timeout": 60, "replicas": None}
    with (
        stand_in(respond, **{"models": [model]} | listing) as server,
        closing(RemoteEngine(server.url + path, model, engine=engine, **options)) as loaded,
        Generator(loaded) as generator,
    ):
        generator.server = server
        yield generator


def answer(body):
    if not body["stream"]:
        choice = {"message": {"content": '{"n": 42}'}, "finish_reason": "stop"}
        return Status(200, {"choices": [choice]})
    return chunks("It is 42.") if is_draft(body) else GOOD


def bodies_of(engine, model="m", **options):
    with hosted(engine, answer, model) as generator:
        assert generator.generate("7, 42?", ANSWER, method="dccd", **options).value == {"n": 42}
    return generator.server.bodies


def names(body):
    return " ".join(sorted(body.keys() - COMMON))


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://team.openai.azure.com/openai", "azure"),
        ("https://gateway.example/openai/deployments/mine", "azure"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini"),
        ("https://api.anthropic.com", "anthropic"),
        ("https://api.mistral.ai", "mistral"),
        ("https://api.deepseek.com", "deepseek"),
        ("https://api.groq.com/openai", "groq"),
        ("https://api.together.xyz", "together"),
        ("https://openrouter.ai/api", "openrouter"),
        ("https://api.groq.com.example", None),
    ],
)
def test_a_host_is_known_by_its_address(url, name):
    assert host_at(url) is HOSTS.get(name)


@pytest.mark.parametrize(
    ("engine", "model", "fields"),
    [
        ("openai", "gpt-4.1", "logprobs max_tokens seed stream_options temperature"),
        ("openai", "o4-mini", "max_completion_tokens reasoning_effort seed stream_options"),
        ("azure", "gpt-5-mini", "max_completion_tokens reasoning_effort seed stream_options"),
        (
            "openai",
            "gpt-5.5",
            "logprobs max_completion_tokens reasoning_effort seed stream_options temperature",
        ),
        ("gemini", "m", "max_tokens reasoning_effort stream_options temperature"),
        ("mistral", "m", "logprobs max_tokens random_seed temperature"),
        ("deepseek", "m", "logprobs max_tokens stream_options temperature thinking"),
        ("groq", "m", "max_completion_tokens seed temperature"),
        (
            "together",
            "m",
            "context_length_exceeded_behavior logprobs max_tokens reasoning seed temperature",
        ),
        (
            "openrouter",
            "m",
            "logprobs max_tokens plugins reasoning seed stream_options temperature",
        ),
    ],
)
def test_the_first_projection_holds_only_what_the_host_takes(engine, model, fields):
    _, projection = bodies_of(engine, model, seed=1)
    kind = "json_object" if engine == "deepseek" else "json_schema"
    assert projection.pop("response_format")["type"] == kind
    assert names(projection) == fields
    assert projection["stream"] == (engine != "groq")


@pytest.mark.parametrize("engine", ["anthropic", "mlx-lm", "deepseek", "openrouter", "groq"])
def test_a_host_that_may_not_mask_is_shown_the_schema(engine):
    draft, projection = bodies_of(engine)
    assert '"required": ["n"]' in projection["messages"][-1]["content"]
    assert ("response_format" in projection) == (engine not in ("anthropic", "mlx-lm"))
    assert draft["stream"]


@pytest.mark.parametrize(
    ("engine", "top_k", "repetition"),
    [
        ("vllm", -1, "repetition_penalty"),
        ("sglang", -1, "repetition_penalty"),
        ("llama-server", 0, "repeat_penalty"),
        ("lm-studio", 0, "repeat_penalty"),
        ("mlx-lm", 0, "repetition_penalty"),
    ],
)
def test_the_callers_penalties_reach_the_draft_and_neutral_ones_the_projection(
    engine, top_k, repetition
):
    chosen = {"top_k": 5, "presence_penalty": 0.5, "frequency_penalty": 0.25}
    draft, projection = bodies_of(engine, **chosen, repetition_penalty=1.5)
    assert draft.items() >= (chosen | {repetition: 1.5}).items()
    neutral = {"top_k": top_k, "presence_penalty": 0, "frequency_penalty": 0, repetition: 1}
    assert projection.items() >= neutral.items()


@pytest.mark.parametrize(
    ("engine", "name", "value"),
    [
        ("anthropic", "presence_penalty", 1.0),
        ("gemini", "top_k", 5),
        ("mistral", "min_p", 0.1),
        ("groq", "chat_template_kwargs", {"a": 1}),
    ],
)
def test_a_value_that_the_host_cannot_honour_is_named(engine, name, value):
    with hosted(engine, answer) as generator, pytest.raises(InputError, match=f"honour `{name}`"):
        generator.generate("?", **{name: value})
    assert not generator.server.bodies


@pytest.mark.parametrize(
    ("engine", "model", "effort", "fields"),
    [
        ("openai", "o3", "none", {"reasoning_effort": "low"}),
        ("openai", "gpt-5.2", "none", {"reasoning_effort": "none", "temperature": 0}),
        ("vllm", "m", "high", {"reasoning_effort": "high"}),
        ("vllm", "openai/gpt-oss-20b", "xhigh", {"reasoning_effort": "high"}),
        ("deepseek", "m", "none", {"thinking": {"type": "disabled"}}),
        ("openrouter", "m", "minimal", {"reasoning": {"effort": "minimal"}}),
    ],
)
def test_an_effort_goes_as_the_nearest_that_the_host_has(engine, model, effort, fields):
    assert bodies_of(engine, model, reasoning_effort=effort)[0].items() >= fields.items()


def test_a_model_that_reasons_on_request_then_gets_room_and_no_temperature():
    plain, _ = bodies_of("openai", "gpt-5.2")
    asked, projection = bodies_of("openai", "gpt-5.2", reasoning_effort="medium")
    assert (plain["temperature"], plain["max_completion_tokens"]) == (0, 1024)
    assert ("temperature" in asked, asked["max_completion_tokens"]) == (False, 1024 + 8192)
    assert (projection["reasoning_effort"], projection["temperature"]) == ("none", 0)


def test_several_candidates_need_no_temperature_but_the_callers_is_sent():
    assert not any("temperature" in body for body in bodies_of("openai", "o3", k=3))
    assert bodies_of("openai", "o3", temperature=0.3)[0]["temperature"] == 0.3


def test_template_options_reach_both_stages_but_cannot_make_the_projection_think():
    given = {"enable_thinking": True, "persona": "clerk"}
    draft, projection = bodies_of("vllm", chat_template_kwargs=given)
    assert draft["chat_template_kwargs"] == given == {"enable_thinking": True, "persona": "clerk"}
    off = {"enable_thinking": False, "thinking": False}
    assert projection["chat_template_kwargs"] == given | off


def test_gpt_oss_on_llama_server_gets_no_raw_grammar():
    reply = chunks('"ye', 's"', thought="Hm.")
    with hosted("llama-server", lambda _: reply, "gpt-oss-20b.gguf") as generator:
        assert generator.generate("?", Choice("yes", "no"), method="constrained").value == "yes"
        with pytest.raises(ConstraintError, match="with gpt-oss cannot enforce a grammar"):
            generator.generate("?", Grammar('root ::= "a"'))
    (body,) = generator.server.bodies
    assert ("grammar" in body, body["reasoning_effort"]) == (False, "low")


@pytest.mark.parametrize(
    ("key", "header", "value"),
    [("sesame", "api-key", "sesame"), ("eyJ.a.b", "authorization", "Bearer eyJ.a.b")],
)
def test_an_azure_deployment_keeps_its_version_and_names_its_model(key, header, value):
    with stand_in(answer) as server:
        url = f"{server.url}/openai/deployments/mine?api-version=2024-10-21"
        with Generator(base_url=url, api_key=key) as generator:
            generator.generate("42?", ANSWER, method="constrained")
    assert server.paths == ["/openai/deployments/mine/chat/completions?api-version=2024-10-21"]
    assert server.bodies[0]["model"] == "mine"
    sent = {name: server.headers[-1][name] for name in ("api-key", "authorization")}
    assert sent == dict.fromkeys(sent) | {header: value}


def test_no_other_query_is_taken_or_shown():
    with pytest.raises(InputError, match="no query") as caught:
        Generator(base_url="http://127.0.0.1/v1?api-version=1&key=sesame")
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize(
    ("listing", "engine"),
    [
        ([{"id": "m"}], "openai"),
        ({"data": [{"id": "m", "owned_by": "organization_owner"}]}, "lm-studio"),
    ],
)
def test_a_list_of_models_may_be_bare_and_may_tell_the_host(listing, engine):
    with stand_in(answer, listing=listing) as server, Generator(base_url=server.url) as generator:
        assert (generator.drafter.profile.model, generator.drafter.profile.engine) == ("m", engine)


def test_togethers_logprobs_are_numbers():
    def choice(text, logprob):
        others = {"7": -3.0, text: logprob}
        return {
            "choices": [{"delta": {"content": text}, "logprobs": logprob, "top_logprobs": others}]
        }

    reply = [choice('{"n": ', 0), choice("42", -0.5), choice("}", 0), *chunks()]
    with hosted("together", lambda _: reply) as generator:
        result = generator.generate("42?", ANSWER, method="constrained", top_logprobs=2)
    assert generator.server.bodies[0]["logprobs"] == 2
    assert chances(result) == pytest.approx({"/n": math.exp(-0.5)})
    assert result.tokens[1].alternatives == ((b"42", -0.5), (b"7", -3.0))


def test_mistrals_content_may_be_a_list_of_parts():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Six sevens."}]}
    parts = [thought], [{"type": "text", "text": "42."}]
    draft = [*({"choices": [{"delta": {"content": part}}]} for part in parts), *chunks()]
    with hosted("mistral", lambda body: draft if is_draft(body) else GOOD) as generator:
        assert generator.generate("42?", ANSWER, method="dccd").draft == "Six sevens.\n\n42."


def test_groqs_usage_is_read():
    reply = [
        *chunks("Hi.")[:-1],
        {"x_groq": {"usage": {"prompt_tokens": 9, "completion_tokens": 2}}},
    ]
    with hosted("groq", lambda _: reply) as generator:
        usage = generator.generate("?").usage
    assert (usage.prompt_tokens, usage.output_tokens) == (9, 2)


def going_on(generator, begun):
    async def reply():
        request = Request((Message.of("user", "Count."),), Answering((begun,)), 9)
        return [event async for event in generator.drafter.generate(request)][-1].text

    return asyncio.run(reply())


@pytest.mark.parametrize(
    ("engine", "pieces", "marked"),
    [
        ("vllm", ["1, 1, 2"], {}),
        ("mistral", ["1", ", 1,", " 1, 2"], {"prefix": True}),
        ("llama-server", ["1, 1, 1, 2"], {}),
    ],
)
def test_a_reply_that_is_begun_holds_only_what_follows(engine, pieces, marked):
    with hosted(engine, lambda _: chunks(*pieces)) as generator:
        assert going_on(generator, b"1, ") == "1, 1, 2"
    (body,) = generator.server.bodies
    assert body["messages"][-1] == {"role": "assistant", "content": "1, "} | marked
    assert engine == "mistral" or body["chat_template_kwargs"]["enable_thinking"] is False


def test_a_host_that_cannot_go_on_says_so():
    with hosted("openai", answer) as generator, pytest.raises(InputError, match="cannot go on"):
        going_on(generator, b"1, ")


def test_every_host_can_be_named():
    assert tuple(HOSTS) == REMOTE_ENGINES
