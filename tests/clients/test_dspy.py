"""DSPy, whose default adapter asks for tags in words, and falls back to JSON mode."""

import asyncio

import dspy
import pytest
from dspy.lm15 import Message, Request

from tests.clients.cases import AGAIN, MARIA, QUESTION, TEXT, TRIP

SIGNATURE = "text -> name: str, age: int"


@pytest.fixture
def lm(url):
    return dspy.LM("openai/any", api_base=url, cache=False)


@pytest.mark.parametrize("adapter", [None, dspy.JSONAdapter()], ids=["default", "json"])
def test_a_signature(lm, adapter, able):
    with dspy.context(lm=lm, adapter=adapter):
        assert dspy.Predict(SIGNATURE)(text=TEXT).toDict() == MARIA.model_dump()


def test_a_stream(lm, able):
    async def collect():
        return [event async for event in dspy.streamify(dspy.Predict(SIGNATURE))(text=TEXT)]

    with dspy.context(lm=lm):
        *chunks, prediction = asyncio.run(collect())
    assert chunks
    assert prediction.toDict() == MARIA.model_dump()


def test_a_second_turn(lm):
    first = lm(Request(lm.model, [question := Message.user(QUESTION)])).message
    assert "34" in lm(Request(lm.model, [question, first, Message.user(AGAIN)])).text


def test_a_tool_loop(lm, trip):
    with dspy.context(lm=lm):
        trip.check(dspy.ReAct("question -> answer", trip.tools, max_iters=4)(question=TRIP).answer)
