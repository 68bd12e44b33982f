"""openai-agents, given only OPENAI_BASE_URL. No agent names a model."""

import asyncio

import pytest
from agents import Agent, Runner, function_tool

from tests.clients.cases import AGAIN, MARIA, QUESTION, TEXT, TRIP, Person, user

pytestmark = pytest.mark.usefixtures("url")


@pytest.fixture(scope="module")
def loop():
    """One for all the tests, as the package keeps its connections."""
    with asyncio.Runner() as loop:
        yield loop


async def streamed(agent, given):
    result = Runner.run_streamed(agent, given)
    assert [event async for event in result.stream_events()]
    return result


@pytest.fixture(params=[Runner.run, streamed], ids=["whole", "streamed"])
def run(request, loop):
    return lambda agent, given: loop.run(request.param(agent, given))


def test_structured_output(run):
    assert run(Agent("reader", output_type=Person), TEXT).final_output == MARIA


def test_a_second_turn(run):
    agent = Agent("helper", instructions="Be brief.")
    first = run(agent, QUESTION)
    assert "34" in run(agent, [*first.to_input_list(), user(AGAIN)]).final_output


def test_a_tool_loop(run, trip):
    trip.check(run(Agent("guide", tools=list(map(function_tool, trip.tools))), TRIP).final_output)
