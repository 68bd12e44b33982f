"""LlamaIndex's `OpenAILike`, which by default uses /v1/completions."""

import asyncio

import pytest
from llama_index.core import PromptTemplate
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.llms.openai_like import OpenAILike

from tests.clients.cases import AGAIN, MARIA, QUESTION, TEXT, TRIP, Person

CHAT = {"is_chat_model": True, "is_function_calling_model": True}


@pytest.fixture(params=[{}, CHAT], ids=["default", "chat"])
def llm(request, url):
    return OpenAILike(model="any", api_base=url, **request.param)


def test_completion(llm):
    assert "34" in llm.complete(QUESTION).text
    assert "34" in "".join(reply.delta for reply in llm.stream_complete(QUESTION))


def test_a_second_turn(llm):
    first = llm.chat([question := ChatMessage(QUESTION)]).message
    *_, second = llm.stream_chat([question, first, ChatMessage(AGAIN)])
    assert "34" in second.message.content


def test_structured_output(url):
    """Without `CHAT`, LlamaIndex raises a TypeError before it sends anything."""
    llm = OpenAILike(model="any", api_base=url, **CHAT)
    assert llm.structured_predict(Person, PromptTemplate(TEXT)) == MARIA


def test_a_tool_loop(url, trip):
    async def run():
        llm = OpenAILike(model="any", api_base=url, **CHAT)
        return await FunctionAgent(llm=llm, tools=trip.tools).run(TRIP, max_iterations=5)

    trip.check(str(asyncio.run(run())))
