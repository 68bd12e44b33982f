"""A bad request or option is told all that is wrong, and what would be right."""

import httpx2
import pytest
from pydantic import ValidationError

from draftcast import Generator, InputError
from draftcast.options import read_options
from draftcast.server.chat import ChatRequest
from draftcast.server.fields import ServedOptions
from tests.conftest import echo, record
from tests.serving import serving
from tests.test_server import user
from tests.toy import running


@pytest.fixture(scope="module")
def url():
    with running(echo) as generator, serving(generator) as url:
        yield url


def refused(url, route="chat/completions", **body):
    reply = httpx2.post(f"{url}/{route}", json=body, timeout=60)
    assert reply.status_code == 400
    return reply.json()["error"]


def test_all_the_bad_fields_of_a_request_come_at_once(url):
    error = refused(
        url,
        messages=[{"role": "robot"}, {"content": [1]}],
        temperature=3,
        logit_bias={"1": 5},
        max_token=5,
        n=9,
        stop=4,
        draftcast={"method": "magic", "draft_tokens": 0, "projector": "x"},
    )
    assert error["param"] == "temperature"
    assert error["message"].split("Bad field ")[1:] == [
        "`temperature`: it should be less than or equal to 2. ",
        "`draftcast.method`: it should be 'auto', 'dccd' or 'constrained'. ",
        "`draftcast.draft_tokens`: it should be greater than or equal to 1. ",
        "`draftcast.projector`: this server does not know it. The names are: "
        + ", ".join(ServedOptions.model_fields)
        + ". ",
        "`stop`: it should be a valid string, or a valid list. ",
        "`logit_bias`: this server cannot honour it; leave it out, or send {}. ",
        "`messages.0.role`: it should be 'system', 'developer', 'user', 'assistant' or 'tool'. ",
        "`messages.1.role`: it is required. ",
        "`messages.1.content.0`: it should be a valid dictionary. ",
        "`max_token`: this server does not know it. Did you mean `max_tokens`? ",
        "`n`: `n` times `k` may be 8 at most (the server's --max-k).",
    ]


def test_a_limit_names_the_field_and_the_flag(url):
    body = {"input": "1", "draftcast": {"k": 9}}
    assert httpx2.post(f"{url}/responses", json=body).status_code == 200
    text = {"format": {"type": "json_object"}}
    body["draftcast"]["draft_tokens"] = 9000
    error = refused(url, "responses", **body, text=text)
    assert error["param"] == "draftcast.draft_tokens"
    for part in ("--max-budget", "`draftcast.k`", "--max-k"):
        assert part in error["message"]


def test_a_flood_of_mistakes_gets_a_short_reply(url):
    names = {f"{n}{'x' * 500}": 1 for n in range(2000)}
    message = refused(url, messages=[1] * 200_000, tools=[1] * 200_000, **names)["message"]
    assert "`messages`: it should have at most 10000 items" in message
    assert message.count("`tools") == 1
    assert message.endswith("There are more.")
    assert len(message) < 20_000
    with pytest.raises(ValidationError) as caught:
        ChatRequest(**names, messages=user())
    assert {error["type"] for error in caught.value.errors()} == {"extra_forbidden"}
    assert caught.value.error_count() < 200


def test_broken_json_and_a_wrong_route_say_what_is_right(url):
    headers = {"content-type": "application/json"}
    reply = httpx2.post(f"{url}/responses", content='{"input": }', headers=headers)
    assert "At character 10: Expecting value" in reply.text
    assert "/v1/chat/completions" in httpx2.post(f"{url}/embeddings", json={}).text


def test_allowed_tools_are_looked_up_not_searched_for():
    compared = []

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            compared.append(other)
            return str.__eq__(self, other)

    def tools(numbers):
        return [{"name": Name(f"t{n}"), "parameters": record()} for n in numbers]

    allowed = {
        "type": "allowed_tools",
        "mode": "auto",
        "tools": [*tools(range(499, 999)), {"name": []}],
    }
    request = ChatRequest(messages=user(), tools=tools(range(500)), tool_choice=allowed)
    assert len(request.constraint(None).tools) == 1
    assert len(compared) < 500


def test_all_bad_options_come_at_once():
    with pytest.raises(InputError) as caught:
        read_options({"k": 0, "select": "best", "stop": [""], "cache_salt": 1, "sed": 1})
    assert str(caught.value) == (
        "Bad option `k`: it should be greater than or equal to 1. "
        "Bad option `select`: it should be 'vote' or 'mass', or callable. "
        "Bad option `cache_salt`: it should be a valid string. "
        "Bad option `stop.0`: it should have at least 1 character. "
        "There is no option `sed`. Did you mean `seed`?"
    )


def test_an_option_that_a_loaded_engine_cannot_heed_is_refused():
    with running(echo) as generator, pytest.raises(InputError, match="`context` to `load_engine`"):
        Generator(generator.engine, context=100)


def test_a_default_past_its_limit_names_both_flags(cli):
    run = cli("serve", "-k", "9", "--max-budget", "2000")
    assert run.code == 2
    assert "-k is 9, but --max-k is 8. --max-tokens is 2048, but --max-budget is 2000." in run.err
