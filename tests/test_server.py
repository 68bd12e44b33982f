"""`draftcast serve` on a toy model, through the `openai` package and plain HTTP."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk
from pydantic import BaseModel

from draftcast import compile_constraint
from draftcast.server.answers import Answer as Choice
from draftcast.server.answers import Piece
from draftcast.server.chat import ChatRequest, ChatWire
from draftcast.server.limits import Limits
from draftcast.usage import Usage
from tests.conftest import echo, eventually, record
from tests.serving import chunks, serving, stand_in
from tests.test_scheduler import Endless
from tests.toy import noise, running, says, turns

DCCD = {"draftcast": {"method": "dccd"}}
ADD = {"type": "function", "function": {"name": "add", "parameters": record(a="integer")}}
CALLS = json.dumps({"calls": [{"name": "add", "arguments": {"a": a}} for a in (1, 2)]})


class Answer(BaseModel):
    n: int


def user(text="?"):
    return [{"role": "user", "content": text}]


def schema(value):
    return {"type": "json_schema", "json_schema": {"name": "x", "schema": value}}


@contextmanager
def client_for(model, **options):
    with running(model) as generator, serving(generator, **options) as url:
        client = openai.OpenAI(base_url=url, api_key="k", max_retries=0)
        client.generator, client.url = generator, url
        yield client


def chat(client, text="?", **fields):
    return client.chat.completions.create(model="any", messages=user(text), **fields)


@pytest.fixture(scope="module")
def worker():
    with client_for(turns("Six sevens: 42.", '{"n": 42}')) as client:
        yield client


@pytest.fixture(scope="module")
def parrot():
    with client_for(echo, limits=Limits(body_bytes=20_000)) as client:
        yield client


def test_the_draft_is_reasoning_and_usage_is_true(worker):
    reply = worker.chat.completions.parse(
        model="any", messages=user(), response_format=Answer, extra_body=DCCD
    )
    message = reply.choices[0].message
    assert (message.parsed, message.reasoning, reply.model) == (
        Answer(n=42),
        "Six sevens: 42.",
        "toy",
    )
    assert reply.draftcast["tax"] > 0
    direct = worker.generator.generate("?", Answer, method="dccd").usage
    assert reply.usage.prompt_tokens == direct.prompt_tokens
    assert reply.usage.completion_tokens_details.reasoning_tokens == direct.draft_tokens
    assert reply.usage.completion_tokens == direct.draft_tokens + direct.output_tokens


@pytest.mark.parametrize("k", [1, 3])
def test_a_stream_joins_to_the_same_reply(worker, k):
    fields = {
        "response_format": Answer,
        "stream_options": {"include_usage": True},
        "n": 2,
        "temperature": 0,
    }
    extra = {"draftcast": {"method": "dccd", "k": k}}
    with worker.chat.completions.stream(
        model="m", messages=user(), extra_body=extra, **fields
    ) as stream:
        reply = stream.get_final_completion()
    assert [(c.message.parsed.n, c.message.reasoning) for c in reply.choices] == [
        (42, "Six sevens: 42.")
    ] * 2
    assert reply.usage.completion_tokens > 40


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("has_pieces", [False, True])
def test_choices_may_be_ready_in_any_order(order, has_pieces):
    wire = ChatWire(ChatRequest(messages=user(), n=3), "m")
    events = [e for i in order if has_pieces for e in wire.piece(Piece(i, "No. ", "content"))]
    for i in order:
        events += wire.piece(Piece(i, str(i) if has_pieces else f"No. {i}", "content"))
        events += wire.answer(Choice(i, f"No. {i}", None, Usage()))
    state = ChatCompletionStreamState()
    for event in events:
        state.handle_chunk(ChatCompletionChunk(**event))
    assert [
        (c.index, c.message.role, c.message.content, c.finish_reason)
        for c in state.get_final_completion().choices
    ] == [(i, "assistant", f"No. {i}", "stop") for i in range(3)]


def test_responses_whole_and_streamed(worker):
    fields = {
        "model": "m",
        "input": "?",
        "instructions": "Be right.",
        "text_format": Answer,
        "extra_body": DCCD,
    }
    with worker.responses.stream(**fields) as stream:
        events = list(stream)
        streamed = stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for reply in (worker.responses.parse(**fields), streamed):
        assert (reply.output_parsed, reply.status) == (Answer(n=42), "completed")
        assert reply.output[0].content[0].text == "Six sevens: 42."
        assert reply.usage.output_tokens_details.reasoning_tokens == 16


def test_a_stream_never_shows_an_abandoned_or_invalid_attempt():
    fields = {
        "response_format": schema(record(n={"type": "integer", "not": {"multipleOf": 13}})),
        "stream": True,
    }
    with client_for(turns('{"n": 13}', "Not that.", '{"n": 13}')) as client:
        with pytest.raises(openai.APIError, match="no valid output"):  # noqa: PT012
            for chunk in chat(client, **fields):
                assert not chunk.choices[0].delta.content
        with pytest.raises(openai.UnprocessableEntityError):
            chat(client, **fields, extra_body={"draftcast": {"method": "constrained"}})
        with pytest.raises(openai.APIError, match="no valid output"):  # noqa: PT012
            form = {"type": "json_schema", **fields["response_format"]["json_schema"]}
            list(client.responses.create(model="m", input="?", text={"format": form}, stream=True))
    with client_for(turns('{"n": 13}', '{"n": 14}')) as client:
        assert (
            "".join(c.choices[0].delta.content or "" for c in chat(client, **fields)) == '{"n": 14}'
        )


def test_a_cut_off_output_is_no_content(worker):
    (choice,) = chat(worker, response_format=schema(record(n="integer")), max_tokens=3).choices
    assert (choice.finish_reason, choice.message.content) == ("length", None)
    reply = worker.responses.create(
        model="m", input="?", text={"format": {"type": "json_object"}}, max_output_tokens=1
    )
    assert (reply.status, reply.output_text) == ("incomplete", "")


def test_tool_calls_in_both_apis():
    with client_for(turns("Add both.", CALLS)) as client:
        with client.chat.completions.stream(model="m", messages=user(), tools=[ADD]) as stream:
            streamed = stream.get_final_completion()
        for reply in (chat(client, tools=[ADD]), streamed):
            (choice,) = reply.choices
            assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
            assert [c.function.arguments for c in choice.message.tool_calls] == [
                '{"a": 1}',
                '{"a": 2}',
            ]
        assert (
            len(chat(client, tools=[ADD], parallel_tool_calls=False).choices[0].message.tool_calls)
            == 1
        )
        assert (
            chat(client, tools=[ADD], tool_choice="none").choices[0].message.content == "Add both."
        )
        flat = [{"type": "function", **ADD["function"]}]
        with client.responses.stream(model="m", input="?", tools=flat) as stream:
            output = stream.get_final_response().output
        assert [item.type for item in output] == ["reasoning", "function_call", "function_call"]
        results = [
            {"type": "function_call_output", "call_id": c.call_id, "output": "3"}
            for c in output[1:]
        ]
        client.responses.create(model="m", input=[*user(), *output, *results], tools=flat)
        runtime = client.generator.runtime
        assert f"{CALLS}<|end|><|user|>Result of add:\n3".encode() in runtime.text(
            runtime.prompts[-1]
        )


def test_no_constraint_is_one_generation_and_stop_holds_back(parrot):
    reply = chat(parrot, "one two three", stop=["o t", "zzz"]).choices[0]
    assert (reply.message.content, reply.finish_reason) == ("one tw", "stop")
    assert not hasattr(reply.message, "reasoning")
    pieces = [
        c.choices[0].delta.content or ""
        for c in chat(parrot, "één two three", stop="o t", stream=True)
    ]
    assert "".join(pieces) == "één tw"
    assert len(pieces) > 3


@pytest.mark.parametrize(
    "outputs", [{"regex": "a+"}, {"choice": ["b", "aa"]}, {"grammar": 'root ::= "a"+'}]
)
def test_structured_outputs(parrot, outputs):
    assert (
        chat(parrot, "aa", extra_body={"structured_outputs": outputs}).choices[0].message.content
        == "aa"
    )


def test_seeds_repeat_and_choices_differ():
    with client_for(noise()) as client:
        first, second, neighbour = (
            [c.message.content for c in chat(client, n=3, seed=seed, max_tokens=9).choices]
            for seed in (5, 5, 6)
        )
    assert first == second
    assert len(set(first + neighbour)) == 6


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"frequency_penalty": 2.5}, "frequency_penalty"),
        ({"logit_bias": {"1": 5}}, "logit_bias"),
        ({"chat_template_kwargs": {"a": ["\ud800"]}}, "chat_template_kwargs"),
        ({"guided_json": {}}, "guided_json"),
        ({"draftcast": {"projector": "other"}}, "draftcast.projector"),
        ({"draftcast": {"k": 5}, "n": 2, "response_format": {"type": "json_object"}}, "8 at most"),
        ({"draftcast": {"draft_tokens": 10_000}}, "8192 at most"),
        ({"response_format": schema({"$ref": "file:///no/such.json"})}, "ref"),
        ({"response_format": schema({"enum": []}), "stream": True}, "No value"),
        ({"response_format": {"type": "json_schema"}}, "json_schema"),
        ({"structured_outputs": {"regex": "aa"}, "stop": "a"}, "`stop`"),
        ({"tool_choice": "required"}, "no such tool"),
        ({"messages": user("x" * 5000)}, "too long"),
        ({"messages": user("\ud800")}, "Unicode"),
        ({"messages": user([{"type": "image_url", "image_url": {"url": "x"}}])}, "inline"),
        ({"messages": user([{"type": "input_audio"}])}, "text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_a_400(parrot, fields, message):
    body, headers = json.dumps({"messages": user()} | fields), {"content-type": "application/json"}
    reply = httpx2.post(f"{parrot.url}/chat/completions", content=body, headers=headers)
    assert reply.status_code == 400
    assert message in reply.json()["error"]["message"]


def test_neutral_values_are_accepted_and_a_stored_conversation_is_not(parrot):
    assert chat(parrot, "a", frequency_penalty=0, logprobs=False, top_p=1, user="u").choices
    with pytest.raises(openai.BadRequestError, match="previous_response_id"):
        parrot.responses.create(model="m", input="a", previous_response_id="resp_1")


def test_only_a_failed_engine_is_a_5xx(parrot):
    with pytest.raises(openai.InternalServerError, match="out of memory"):
        chat(parrot, "crash")


def test_guards(parrot):
    url, body = f"{parrot.url}/chat/completions", {"messages": user()}
    assert httpx2.post(url, json=body, headers={"host": "rebound.example"}).status_code == 403
    assert (
        httpx2.post(
            url, content=json.dumps(body), headers={"content-type": "text/plain"}
        ).status_code
        == 400
    )
    assert httpx2.post(url, content=json.dumps(body)).status_code == 400
    assert httpx2.post(url, content=b" " * 20_001).status_code == 413
    assert httpx2.post(url, content=iter([b" " * 9000] * 3)).status_code == 413
    asked = httpx2.options(
        url, headers={"origin": "https://a.example", "access-control-request-method": "POST"}
    )
    assert "access-control-allow-origin" not in asked.headers


def test_a_key_guards_all_but_health():
    with client_for(says("a"), api_key="k") as client:
        root = client.url.removesuffix("/v1")
        assert [model.id for model in client.models.list()] == ["toy"]
        paths = ("/health", "/metrics", "/v1/models", "/openapi.json")
        assert [httpx2.get(root + path).status_code for path in paths] == [200, 401, 401, 401]
        with pytest.raises(openai.AuthenticationError):
            chat(client.with_options(api_key="j"))
        chat(client)
        metrics = httpx2.get(f"{root}/metrics", headers={"authorization": "Bearer k"}).text
    assert 'draftcast_requests_total{status="401"} 1.0' in metrics
    assert 'draftcast_tokens_total{kind="output"} 2.0' in metrics


def test_a_full_queue_is_a_429_and_a_disconnect_cancels():
    with client_for(Endless(), limits=Limits(queue=1)) as client:
        scheduler = client.generator.engine.scheduler
        with chat(client, stream=True), pytest.raises(openai.RateLimitError):
            chat(client)
        eventually(lambda: scheduler.load == 0)
        with pytest.raises(openai.APITimeoutError):
            chat(client, timeout=0.3)
        eventually(lambda: scheduler.load == 0)
        assert client.generator.runtime.tokens_read < 1500


def test_slow_schemas_stall_nobody_else(parrot, monkeypatch):
    released, begun = threading.Event(), []

    def slowly(output_type):
        if "slow" in output_type.values():
            begun.append(1)
            released.wait(60)
        return compile_constraint(output_type)

    monkeypatch.setattr("draftcast.server.work.compile_constraint", slowly)
    with ThreadPoolExecutor(40) as pool:
        slow = [
            pool.submit(chat, parrot, "1", response_format=schema({"title": "slow"}))
            for _ in range(40)
        ]
        eventually(lambda: len(begun) == 40)
        assert (
            chat(parrot, "2", response_format=schema({"type": "integer"}))
            .choices[0]
            .message.content
            == "2"
        )
        assert not any(future.done() for future in slow)
        released.set()


def test_another_address_needs_a_key(cli, monkeypatch):
    monkeypatch.delenv("DRAFTCAST_SERVER_KEY", raising=False)
    run = cli("serve", "--host", "0.0.0.0")
    assert (run.code, "needs an API key" in run.err) == (2, True)


def test_the_command_fronts_a_remote_engine_drains_on_sigterm_and_logs_no_prompt():
    released = threading.Event()
    with (
        stand_in(lambda _: released.wait(60) and chunks("done")) as upstream,
        ThreadPoolExecutor() as pool,
    ):
        command = [
            sys.executable,
            "-m",
            "draftcast",
            "serve",
            "--port",
            "0",
            "--base-url",
            upstream.url,
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as server:
            url = server.stdout.readline().split()[-1]
            reply = pool.submit(chat, openai.OpenAI(base_url=url, api_key="mine"), "my secret")
            eventually(lambda: upstream.bodies)
            os.kill(server.pid, signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(0.5)
            released.set()
            assert reply.result().choices[0].message.content == "done"
            assert "secret" not in server.communicate()[0]
    assert server.returncode == 0
    assert "authorization" not in upstream.headers[-1]
