"""Other people's clients, changed in nothing but the base URL."""

import instructor
import openai
import pytest
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.clients.cases import MARIA, MESSAGES, TEXT, TRIP, Person


@pytest.fixture
def client(url):
    return openai.OpenAI(base_url=url, api_key="unused", max_retries=0)


def test_openai(client):
    fields = {"model": "any", "messages": MESSAGES}
    assert (
        client.chat.completions.parse(**fields, response_format=Person).choices[0].message.parsed
        == MARIA
    )
    tools = [openai.pydantic_function_tool(Person)]
    with client.chat.completions.stream(**fields, tools=tools, tool_choice="required") as stream:
        (call,) = stream.get_final_completion().choices[0].message.tool_calls
    assert call.function.parsed_arguments == MARIA
    assert (
        client.responses.parse(model="any", input=TEXT, text_format=Person).output_parsed == MARIA
    )


@pytest.mark.parametrize("mode", [instructor.Mode.TOOLS, instructor.Mode.JSON_SCHEMA])
def test_instructor(client, mode):
    patched = instructor.from_openai(client, mode=mode)
    found = patched.create(
        model="any", messages=list(MESSAGES), response_model=Person, max_retries=1
    )
    assert found.model_dump() == MARIA.model_dump()


@pytest.mark.parametrize(
    "mode", [instructor.Mode.TOOLS, instructor.Mode.JSON_SCHEMA, instructor.Mode.RESPONSES_TOOLS]
)
def test_instructors_partial_values(client, mode):
    patched = instructor.from_openai(client, mode=mode)
    partials = patched.create_partial(
        model="any",
        messages=list(MESSAGES),
        response_model=Person,
        extra_body={"draftcast": {"partial": True}},
    )
    seen = [(person.name, person.age) for person in partials]
    assert ("Maria", None) in seen
    assert seen[-1] == ("Maria", 34)


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain(url, method):
    model = ChatOpenAI(model="any", base_url=url, api_key="unused")
    assert model.with_structured_output(Person, method=method).invoke(TEXT) == MARIA


def test_pydantic_ai_with_two_tools_in_turn(url, trip):
    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=url, api_key="unused"))
    result = Agent(model, tools=trip.tools).run_sync(
        TRIP,
        model_settings={"parallel_tool_calls": False},
        usage_limits=UsageLimits(request_limit=4),
    )
    trip.check(result.output)
