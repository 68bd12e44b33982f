"""Anthropic's SDK."""

import anthropic
import pytest

from tests.clients.cases import AGAIN, MARIA, MESSAGES, QUESTION, TRIP, Person, user

FIELDS = {"model": "any", "max_tokens": 16000}


@pytest.fixture
def client(url):
    return anthropic.Anthropic(base_url=url.removesuffix("/v1"))


def test_structured_output(client):
    fields = FIELDS | {"messages": MESSAGES, "output_format": Person}
    assert client.messages.parse(**fields).parsed_output == MARIA
    with client.messages.stream(**fields) as stream:
        assert stream.get_final_message().parsed_output == MARIA


def test_a_streamed_call_after_thinking(client):
    with client.messages.stream(
        **FIELDS,
        messages=MESSAGES,
        tools=[{"name": "Person", "input_schema": Person.model_json_schema()}],
        tool_choice={"type": "tool", "name": "Person"},
        thinking={"type": "enabled", "budget_tokens": 1024},
        extra_body={"draftcast": {"partial": True}},
    ) as stream:
        snapshots = [event.snapshot for event in stream if event.type == "input_json"]
        reply = stream.get_final_message()
    thought, call = reply.content
    assert thought.thinking
    assert (call.input, reply.stop_reason) == (MARIA.model_dump(), "tool_use")
    assert len(snapshots) > 2
    assert reply.usage.input_tokens + reply.usage.cache_read_input_tokens > 0


def test_a_streamed_second_turn(client):
    first = client.messages.create(**FIELDS, system="Be brief.", messages=[user(QUESTION)])
    messages = [user(QUESTION), {"role": "assistant", "content": first.content}, user(AGAIN)]
    with client.messages.stream(**FIELDS, messages=messages) as stream:
        assert "34" in "".join(stream.text_stream)


def test_a_tool_loop(client, trip):
    tools = list(map(anthropic.beta_tool, trip.tools))
    runner = client.beta.messages.tool_runner(
        **FIELDS, tools=tools, messages=[user(TRIP)], max_iterations=4
    )
    trip.check(runner.until_done().content[0].text)


def test_models_and_errors(client):
    (model,) = client.models.list()
    assert client.models.retrieve(model.id).display_name == model.id
    with pytest.raises(anthropic.BadRequestError, match="The prompt is empty") as caught:
        client.messages.create(**FIELDS, messages=[user("")])
    assert caught.value.type == "invalid_request_error"
