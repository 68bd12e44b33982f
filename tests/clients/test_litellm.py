"""LiteLLM, as a client of OpenAI's API and of Anthropic's."""

import json
from functools import partial

import litellm
import pytest
from pydantic import TypeAdapter

from tests.clients.cases import AGAIN, MARIA, MESSAGES, QUESTION, TRIP, Person, user


@pytest.fixture(params=["openai", "anthropic"])
def complete(request, url):
    base = url if request.param == "openai" else url.removesuffix("/v1")
    return partial(litellm.completion, model=f"{request.param}/any", api_base=base)


def test_structured_output(complete):
    reply = complete(messages=list(MESSAGES), response_format=Person)
    assert Person.model_validate_json(reply.choices[0].message.content) == MARIA


def test_a_streamed_second_turn(complete):
    first = complete(messages=[user(QUESTION)]).choices[0].message
    stream = complete(messages=[user(QUESTION), first, user(AGAIN)], stream=True)
    assert "34" in "".join(chunk.choices[0].delta.content or "" for chunk in stream)


def test_a_tool_loop(complete, trip):
    functions = {function.__name__: function for function in trip.tools}
    definitions = (
        {"name": name, "description": f.__doc__, "parameters": TypeAdapter(f).json_schema()}
        for name, f in functions.items()
    )
    tools = [{"type": "function", "function": definition} for definition in definitions]
    messages = [user(TRIP)]
    for _ in range(3):
        messages.append(message := complete(messages=messages, tools=tools).choices[0].message)
        for call in message.tool_calls or []:
            result = functions[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        if not message.tool_calls:
            break
    trip.check(message.content)


def test_text_completion(url):
    reply = litellm.text_completion(QUESTION, "text-completion-openai/any", api_base=url)
    assert "34" in reply.choices[0].text
