"""What the four APIs of the server have in common, and what each adds."""

import json
import math
from dataclasses import replace

import httpx2
import openai
import pytest

from draftcast.engines.protocol import Sampling, Token
from draftcast.server.limits import Limits
from draftcast.server.logprobs import entries
from tests.conftest import echo, record
from tests.test_server import ADD, CALLS, DCCD, chat, client_for, schema, user
from tests.toy import says, turns

# The `openai` package marks /v1/completions so.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

ROUTES = {
    "chat/completions": lambda text: {"messages": user(text)},
    "responses": lambda text: {"input": text},
    "completions": lambda text: {"prompt": text},
    "messages": lambda text: {"messages": user(text)},
}
N = record(n="integer")
TOOL = {"name": "add", "input_schema": ADD["function"]["parameters"]}


def post(client, route, text="?", headers=None, **fields):
    return httpx2.post(
        f"{client.url}/{route}", json=ROUTES[route](text) | fields, headers=headers, timeout=60
    )


def events(reply):
    lines = reply.text.splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def last_prompt(client):
    return client.generator.runtime.text(client.generator.runtime.prompts[-1]).decode()


@pytest.fixture(scope="module")
def parrot():
    with client_for(echo, limits=Limits(body_bytes=20_000, tokens=50)) as client:
        yield client


@pytest.fixture
def asked(parrot, monkeypatch):
    """The requests that the engine gets."""
    found, generate = [], parrot.generator.engine.generate
    monkeypatch.setattr(
        parrot.generator.engine, "generate", lambda r: found.append(r) or generate(r)
    )
    return found


@pytest.mark.parametrize("route", ROUTES)
def test_sampling_fields_reach_the_engine(parrot, asked, route):
    fields = {"top_k": 5, "min_p": 0.1, "presence_penalty": 0.2, "frequency_penalty": -0.3}
    fields |= {"repetition_penalty": 1.1, "temperature": 0.1, "top_p": 0.9}
    post(parrot, route, chat_template_kwargs={"mood": "dry"}, **fields).raise_for_status()
    for top_p in (0, 1e-300):
        post(parrot, route, temperature=1, top_p=top_p, top_k=-1).raise_for_status()
    assert [request.sampling for request in asked] == [Sampling(**fields), *[Sampling()] * 2]
    assert asked[0].template_options == {"mood": "dry"}


@pytest.mark.parametrize(
    ("route", "fields", "effort"),
    [
        ("chat/completions", {"reasoning_effort": "low", "max_completion_tokens": 10**6}, "low"),
        ("responses", {"reasoning": {"effort": "none"}, "max_output_tokens": 10**6}, "none"),
        ("completions", {"max_tokens": 10**6}, None),
        ("messages", {"output_config": {"effort": "max"}, "max_tokens": 10**6}, "xhigh"),
        ("messages", {"thinking": {"type": "disabled"}, "max_tokens": 10**6}, "none"),
    ],
)
def test_effort_is_passed_on_and_a_large_budget_is_clamped(parrot, asked, route, fields, effort):
    post(parrot, route, **fields).raise_for_status()
    assert [(request.effort, request.max_tokens) for request in asked] == [(effort, 50)]


def test_fields_that_cannot_change_the_answer_are_accepted(parrot):
    reply = parrot.responses.create(
        input="same",
        text={"verbosity": "low"},
        truncation="auto",
        max_tool_calls=3,
        prompt_cache_options={"mode": "implicit"},
        include=["web_search_call.results"],
    )
    assert reply.output_text == "same"
    assert chat(parrot, "same", verbosity="high").choices[0].message.content == "same"


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_has_the_guards_and_limits(parrot, route):
    replies = [
        post(parrot, route, headers={"host": "rebound.example"}),
        post(parrot, route, "x" * 20_000),
        post(parrot, route, structured_outputs={"json": N}, draftcast={"k": 9}),
        post(parrot, route, unheard_of=1),
        post(parrot, route, "crash"),
    ]
    assert [reply.status_code for reply in replies] == [403, 413, 400, 400, 503]
    assert "--max-k" in replies[2].json()["error"]["message"]
    kinds = [(reply.json().get("type"), reply.json()["error"]["type"]) for reply in replies]
    if route == "messages":
        names = "permission_error request_too_large invalid_request_error invalid_request_error"
        assert kinds == [("error", name) for name in [*names.split(), "api_error"]]
    else:
        assert kinds == [(None, "invalid_request_error")] * 4 + [(None, "server_error")]


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_keeps_clients_caches_apart(parrot, asked, route):
    for salt in (None, None, "s"):
        post(parrot, route, cache_salt=salt).raise_for_status()
    first, second, salted = (request.salt for request in asked)
    assert (None not in (first, second), first != second, salted) == (True, True, "s")


def test_the_key_may_come_in_anthropics_header():
    with client_for(says("a"), api_key="k") as client:
        wrong, right = (post(client, "messages", headers={"x-api-key": key}) for key in "jk")
        listed = httpx2.get(f"{client.url}/models", headers={"anthropic-version": "2023-06-01"})
    assert (wrong.status_code, right.status_code, listed.status_code) == (401, 200, 401)
    assert wrong.json()["error"]["type"] == listed.json()["error"]["type"] == "authentication_error"


def test_any_name_finds_the_model(parrot):
    assert parrot.models.retrieve("toy").id == parrot.models.retrieve("an/other").id == "toy"


def test_logprobs_spell_the_content_in_each_api(parrot):
    whole = chat(parrot, "né", logprobs=True).choices[0].logprobs.content
    assert bytes(byte for token in whole for byte in token.bytes) == "né".encode()
    assert all(0.9 < math.exp(t.logprob) < 1 and not t.top_logprobs for t in whole)
    with parrot.chat.completions.stream(model="m", messages=user("né"), logprobs=True) as stream:
        assert stream.get_final_completion().choices[0].logprobs.content == whole
    reply = parrot.responses.create(input="né", include=["message.output_text.logprobs"])
    assert [t.logprob for t in reply.output[0].content[0].logprobs] == [t.logprob for t in whole]
    old = parrot.completions.create(model="m", prompt="ab", logprobs=0).choices[0].logprobs
    assert (old.tokens, old.text_offset) == (["a", "b"], [0, 1])
    assert chat(parrot, "né").choices[0].logprobs is None


def test_logprobs_leave_out_thoughts_and_are_finite_json():
    tokens = [
        Token(b"<think>no</think>", -1.0),
        Token(b"n", -math.inf, alternatives=((b"y", -0.1), (b"z", -3.0))),
        Token(b"o"),
        Token(b"", -0.5),
    ]
    first, second = entries(tokens, "no", 1)
    assert first["top_logprobs"] == [{"token": "y", "logprob": -0.1, "bytes": [121]}]
    assert (first["logprob"], second["token"], second["logprob"]) == (-9999, "o", -9999)
    assert entries(tokens, "yes", 1) is None


def test_logprobs_are_asked_of_the_engine_or_refused(parrot, asked, monkeypatch):
    chat(parrot, logprobs=True, top_logprobs=3)
    assert asked[0].alternatives == 3
    engine = parrot.generator.engine
    monkeypatch.setattr(engine, "profile", replace(engine.profile, logprobs=False))
    with pytest.raises(openai.BadRequestError, match="gives no `logprobs`"):
        chat(parrot, logprobs=True)


def test_completions_of_several_prompts(parrot):
    fields = {"model": "m", "prompt": ["one.", "two."], "n": 2, "temperature": 0, "stop": "."}
    expected = ["one", "one", "two", "two"]
    assert [choice.text for choice in parrot.completions.create(**fields).choices] == expected
    streamed = [""] * 4
    for chunk in parrot.completions.create(**fields, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == expected
    for bad, cause in [({"n": 5}, "number of prompts"), ({"echo": True}, "echo")]:
        with pytest.raises(openai.BadRequestError, match=cause):
            parrot.completions.create(**fields | bad)


def test_a_structured_completion_keeps_its_draft_apart():
    with client_for(turns("So 42.", '{"n": 42}')) as client:
        (choice,) = post(client, "completions", response_format=schema(N), **DCCD).json()["choices"]
    assert (choice["text"], choice["reasoning"]) == ('{"n": 42}', "So 42.")


def referring(client, item, **fields):
    references = [{"type": "item_reference", "id": name} for name in ("rs_1", item.id)]
    return client.responses.create(input=[*user("a"), *references, *user("b")], **fields)


def test_a_reference_stands_for_a_stored_reply_under_the_same_salt(parrot):
    salted = {"extra_body": {"cache_salt": "s"}}
    (item,) = parrot.responses.create(input="first", **salted).output
    referring(parrot, item, **salted)
    assert "<|assistant|>first<|end|><|user|>b" in last_prompt(parrot)
    (unstored,) = parrot.responses.create(input="first", store=False).output
    for absent in (item, unstored):
        with pytest.raises(openai.BadRequestError, match=r"Item 3 .* does not hold"):
            referring(parrot, absent)
    with pytest.raises(openai.BadRequestError, match="--max-body"):
        parrot.responses.create(input=[{"type": "item_reference", "id": item.id}] * 200, **salted)


def test_the_oldest_stored_reply_goes_first():
    with client_for(echo, limits=Limits(stored=500)) as client:
        oldest, _, newest = (client.responses.create(input=t).output[0] for t in "xyz")
        assert referring(client, newest).output_text == "a"
        with pytest.raises(openai.BadRequestError, match="--max-stored"):
            referring(client, oldest)


def test_a_message_shows_its_draft_only_if_asked():
    fields = {"output_config": {"format": {"type": "json_schema", "schema": N}}, **DCCD}
    text = {"type": "text", "text": '{"n": 42}'}
    with client_for(turns("So 42.", text["text"])) as client:
        assert post(client, "messages", **fields).json()["content"] == [text]
        thinking = {"type": "enabled", "budget_tokens": 2}
        reply = post(client, "messages", thinking=thinking, **fields).json()
        cut = post(client, "messages", max_tokens=2, **fields).json()
    assert reply["content"] == [{"type": "thinking", "thinking": "So", "signature": ""}, text]
    assert (reply["stop_reason"], cut["stop_reason"], cut["content"]) == (
        "end_turn",
        "max_tokens",
        [],
    )


def test_messages_stream_calls_as_blocks_and_take_their_results():
    with client_for(turns("Add both.", CALLS)) as client:
        streamed = events(post(client, "messages", tools=[TOOL], stream=True, **DCCD))
        calls = post(client, "messages", tools=[TOOL], **DCCD).json()["content"]
        results = [
            {"type": "tool_result", "tool_use_id": calls[0]["id"], "content": "3"},
            {"type": "tool_result", "tool_use_id": calls[1]["id"], "is_error": True},
            {"type": "text", "text": "And?"},
        ]
        history = [*user(), {"role": "assistant", "content": calls}, *user(results)]
        post(client, "messages", messages=history, system=[{"type": "text", "text": "Sum."}])
        prompt = last_prompt(client)
        one = {"type": "any", "disable_parallel_tool_use": True}
        assert len(post(client, "messages", tools=[TOOL], tool_choice=one).json()["content"]) == 1
    assert [call["input"] for call in calls] == [{"a": 1}, {"a": 2}]
    assert [(e["type"], e.get("index")) for e in streamed if e["type"] != "ping"] == [
        ("message_start", None),
        *((f"content_block_{step}", n) for n in (0, 1) for step in ("start", "delta", "stop")),
        ("message_delta", None),
        ("message_stop", None),
    ]
    assert streamed[-2]["delta"]["stop_reason"] == "tool_use"
    assert prompt.startswith("<|system|>Sum.<|end|>")
    assert f"{CALLS}<|end|><|user|>Result of add:\n3\n\nResult of add:\nThe call failed." in prompt


def test_a_message_names_the_stop_string_that_ended_its_reply(parrot):
    assert post(parrot, "messages", "a.b", stop_sequences=["."]).json()["stop_sequence"] == "."
    with client_for(turns("One. Two", '{"reply": "One. Two"}')) as client:
        reply = post(client, "messages", tools=[TOOL], stop_sequences=["!", "."], **DCCD).json()
    assert (reply["content"][0]["text"], reply["stop_sequence"]) == ("One", ".")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"messages": user([{"type": "search_result"}])}, "Message 1 has a block"),
        ({"messages": user([{"type": "image"}])}, "inline"),
        ({"messages": user([{"type": "tool_result", "content": [{"type": "image"}]}])}, "text"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "type `function`"),
        ({"tools": [TOOL], "tool_choice": {"type": "tool"}}, "one named function"),
        ({"thread": {"type": "create"}}, "thread_unsupported_request"),
    ],
)
def test_what_a_message_cannot_hold_is_a_400(parrot, fields, cause):
    reply = post(parrot, "messages", **fields)
    assert (reply.status_code, cause in reply.text) == (400, True)
