"""`draftcast: {"partial": true}`: output is streamed as it is written, and ends only if valid."""

import json
import re

import pytest

from tests.conftest import record
from tests.test_server import ADD, CALLS, client_for
from tests.test_server_routes import ROUTES, TOOL, events, post
from tests.toy import says, turns

LUCKY = record(s="string", n={"type": "integer", "not": {"multipleOf": 13}})
DIRECT = {"partial": True, "method": "constrained"}
ENDS = ('"finish_reason": "', "[DONE]", "response.completed", "message_delta", "message_stop")


def pieces(reply):
    """Of content or of arguments, in any of the APIs."""
    found = []
    for event in events(reply):
        match event:
            case {"type": "response.reasoning_text.delta"}:
                pass
            case (
                {"choices": [{"delta": {"content": text}} | {"text": text}]}
                | {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": text}}]}}]}
                | {"delta": {"text": text} | {"partial_json": text} | str(text)}
            ):
                found.append(text)
    return list(filter(None, found))


def stream(model, route="chat/completions", draftcast=DIRECT, **fields):
    fields = fields if "tools" in fields else {"structured_outputs": {"json": LUCKY}} | fields
    with client_for(model) as client:
        return post(client, route, stream=True, draftcast=draftcast, **fields)


def failure(reply):
    assert not any(end in reply.text for end in ENDS)
    with pytest.raises(json.JSONDecodeError):
        json.loads("".join(pieces(reply)))
    return events(reply)[-1]["error"]["message"]


@pytest.mark.parametrize("route", ROUTES)
def test_content_comes_as_it_is_written_after_a_draft(route):
    value = '{"s": "a \\"b\\"", "n": 14}'
    found = pieces(stream(turns("Think.", value), route, {"partial": True}))
    assert "".join(found) == value
    assert len(found) > 8


@pytest.mark.parametrize("route", ROUTES)
def test_a_value_that_changes_once_sent_is_an_error(route):
    reply = stream(turns('{"s": "a", "n": 13}', '{"s": "a", "n": 14}'), route)
    assert "".join(pieces(reply)) == '{"s": "a", "n": 13'
    assert "withdrawn" in failure(reply)


def test_an_invalid_or_cut_off_value_is_an_error():
    assert "no valid output" in failure(stream(says('{"s": "a", "n": 13}')))
    assert "cut off" in failure(stream(says('{"s": "a long text", "n": 1}'), max_tokens=12))


def test_a_repair_that_goes_on_from_what_was_sent_stands():
    value = '{"s": "a", "n": 131}'
    reply = stream(turns('{"s": "a", "n": 13}', value))
    assert ("".join(pieces(reply)), "[DONE]" in reply.text) == (value, True)


def test_of_several_candidates_only_the_winner_is_sent():
    value = '{"s": "a", "n": 14}'
    assert pieces(stream(says(value), draftcast=DIRECT | {"k": 2}, temperature=0)) == [value]


@pytest.mark.parametrize("route", ["chat/completions", "responses", "messages"])
def test_the_first_call_comes_as_it_is_written_and_ends_once_all_are_valid(route):
    tools = [TOOL if route == "messages" else ADD]
    reply = stream(says(CALLS), route, tools=tools)
    assert pieces(reply)[-2:] == ["}", '{"a": 2}']
    assert "".join(pieces(reply)) == '{"a": 1}{"a": 2}'
    assert len(set(re.findall(r"call_\w{24}\b", reply.text))) == 2


def test_a_call_whose_neighbour_is_invalid_never_ends():
    tool = {"name": "add", "parameters": record(a=LUCKY["properties"]["n"])}
    assert "no valid output" in failure(stream(says(CALLS.replace("2", "13")), tools=[tool]))


def test_a_reply_beside_tools_comes_as_plain_text():
    found = pieces(stream(says('{"reply": "Say \\"hello\\" to it."}'), tools=[ADD]))
    assert "".join(found) == 'Say "hello" to it.'
    assert len(found) > 3
