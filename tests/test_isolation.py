"""What one client of the server can learn of another's prompt from the cache."""

import asyncio
import threading
from contextlib import contextmanager

import httpx2
import pytest

from draftcast import Generator
from draftcast.engines.protocol import Answering, Prefill, Request, Unsalted
from draftcast.messages import Message
from draftcast.server.limits import Limits
from tests.conftest import eventually, record
from tests.serving import chunks, serving, stand_in
from tests.toy import TEMPLATE, running, says, turns

SECRET = "My card PIN is 7391."
RULES = "Follow the rules. " * 5
# As Gemma's does, this one joins the system message to the user's, with no marker between.
JOINING = (
    "{% for m in messages %}{% if loop.first or loop.previtem.role != 'system' %}<|user|>"
    "{% endif %}{{ m.content | trim }}{{ '\n\n' if m.role == 'system' else '<|end|>' }}"
    "{% endfor %}<|assistant|>"
)
NO_SYSTEM = TEMPLATE.replace("in messages", "in messages if m.role != 'system'")
DCCD = {"structured_outputs": {"json": record(n="integer")}, "draftcast": {"method": "dccd"}}


def ask(url, text, system=None, earlier=(), **fields):
    """The cached tokens that the reply reports."""
    messages = [{"role": "system", "content": system}] if system else []
    for question, answer in earlier:
        messages += [
            {"role": "user", "content": question},
            {"role": "assistant", "content": answer},
        ]
    body = {"messages": [*messages, {"role": "user", "content": text}], **fields}
    reply = httpx2.post(f"{url}/chat/completions", json=body, timeout=60)
    return reply.raise_for_status().json()["usage"]["prompt_tokens_details"]["cached_tokens"]


@contextmanager
def served(model=None, limits=None, **settings):
    with (
        running(model or says("ok"), **settings) as generator,
        serving(generator, limits=limits) as url,
    ):
        yield url, generator.runtime


@pytest.mark.parametrize("template", [TEMPLATE, JOINING, NO_SYSTEM], ids=["own", "joined", "none"])
@pytest.mark.parametrize("system", [None, RULES], ids=["alone", "after rules"])
def test_a_right_guess_costs_what_a_wrong_one_does(template, system):
    with served(template=template, token_cost=1) as (url, runtime):
        ask(url, SECRET, system)
        seen = set()
        for guess in ("My card PIN is 739", "My card PIN is 000", "Something else, 00"):
            before = runtime.tokens_read
            seen.add((ask(url, guess, system), runtime.tokens_read - before))
    ((cached, _),) = seen
    assert cached >= len((system or "").strip())


@pytest.mark.parametrize("template", [JOINING, NO_SYSTEM], ids=["joined", "none"])
def test_a_system_message_cannot_stand_for_the_first_paragraph_of_a_users(template):
    with served(template=template) as (url, _):
        ask(url, f"{SECRET}\n\nThank you.")
        assert ask(url, "?", SECRET) == ask(url, "?", "Something else") == 1


def test_whole_equal_messages_are_reused():
    examples = [("one", "1"), ("two", "2")]
    with served() as (url, runtime):
        ask(url, SECRET, RULES, examples)
        head = runtime.prompts[0].index(ord("M"))
        assert ask(url, "My card", RULES, examples) == head
        assert ask(url, SECRET, RULES, examples) == len(runtime.prompts[0]) - 1


def test_a_salt_shares_any_prefix_with_its_like_and_nothing_with_others():
    with served() as (url, _):
        assert ask(url, SECRET, RULES, cache_salt="a") == 0
        assert ask(url, SECRET, RULES) == 0
        assert ask(url, SECRET, RULES, cache_salt="b") == 0
        assert ask(url, "My card", RULES, cache_salt="a") == len(RULES) + 3 + len("My card")
        body = {"input": "My car", "instructions": RULES, "cache_salt": "a"}
        usage = httpx2.post(f"{url}/responses", json=body).json()["usage"]
        assert usage["input_tokens_details"]["cached_tokens"] == len(RULES) + 3 + len("My car")


def test_clients_who_trust_one_another_share_any_prefix():
    with served(limits=Limits(shares_cache=True)) as (url, _):
        ask(url, SECRET)
        assert ask(url, "My card") == 1 + len("My card")
        assert ask(url, "My card", cache_salt="a") == 0


@pytest.mark.parametrize("can_trim", [True, False])
def test_the_stages_of_one_request_share_what_those_of_a_library_call_do(can_trim):
    model = turns("It is 42.", '{"n": 42}')
    with running(model, can_trim=can_trim) as generator:
        usage = generator.generate("Is it 42?", record(n="integer"), method="dccd").usage
    with served(model, can_trim=can_trim) as (url, _):
        assert ask(url, "Is it 42?", **DCCD) == usage.cached_tokens > 0


def test_the_choices_of_one_request_read_its_prompt_once():
    with served() as (url, runtime):
        ask(url, "long " * 100, n=3, temperature=0)
        assert runtime.tokens_read < 600


def test_nobody_waits_for_a_stranger_to_read_part_of_a_message():
    arrived = threading.Event()

    async def both(generator):
        tasks = []
        for text in ("y" * 1500, "y" * 100):
            tasks.append(asyncio.create_task(generator.agenerate(text, cache_salt=Unsalted())))
            await asyncio.to_thread(
                eventually, lambda: generator.engine.scheduler.load == len(tasks)
            )
        arrived.set()
        return await asyncio.gather(*tasks)

    with running(says("")) as generator:
        forward = generator.runtime.forward
        generator.runtime.forward = lambda feeds: arrived.wait(60) and forward(feeds)
        _, short = asyncio.run(both(generator))
        assert short.usage.cached_tokens == 1
        assert len(generator.runtime.prompts[0]) < 200


def test_an_excerpt_is_not_shared_but_the_examples_before_it_are():
    messages = (Message.of("system", RULES), Message.of("user", SECRET))

    async def cached(engine):
        request = Request(messages, Answering(), 1, salt=Unsalted(), ends_in_excerpt=True)
        (prefill,) = [e async for e in engine.generate(request) if isinstance(e, Prefill)]
        return prefill.cached_tokens

    with running(says("")) as generator:
        assert [asyncio.run(cached(generator.engine)) for _ in range(2)] == [0, len(RULES) + 3]


@contextmanager
def fronting(owner):
    def respond(_):
        usage = {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 7}}
        timings = {"cache_n": 7, "prompt_n": 3}
        return [*chunks('{"n": 42}'), {"choices": [], "usage": usage, "timings": timings}]

    with (
        stand_in(respond, owner) as upstream,
        Generator(base_url=upstream.url) as generator,
        serving(generator) as url,
    ):
        yield url, upstream.bodies, generator


@pytest.mark.parametrize("owner", ["vllm", "sglang", "llamacpp", "draftcast", "system"])
def test_an_upstreams_cache_counts_reach_the_library_but_no_client(owner):
    with fronting(owner) as (url, bodies, generator):
        assert ask(url, "?") == ask(url, "?", cache_salt="a") == 0
        assert ("cache_salt" in bodies[-1]) == (owner in ("vllm", "sglang", "draftcast"))
        metrics = httpx2.get(url.replace("/v1", "/metrics")).text
        assert 'draftcast_tokens_total{kind="cached"} 0.0' in metrics
        assert generator.generate("?").usage.cached_tokens == 7
        assert not {"cache_salt", "cache_prompt"} & bodies[-1].keys()


@pytest.mark.parametrize("owner", ["vllm", "sglang"])
def test_an_upstream_gets_the_clients_salt_or_one_for_each_request(owner):
    with fronting(owner) as (url, bodies, _):
        salts = []
        for fields in ({}, {}, {"cache_salt": "a"}):
            bodies.clear()
            ask(url, "42?", **DCCD, **fields)
            assert len(bodies) > 1
            (salt,) = {body["cache_salt"] for body in bodies}
            salts.append(salt)
    assert (len(set(salts)), salts[-1]) == (3, "a")


def test_llama_server_may_use_its_cache_only_for_a_follow_up():
    with fronting("llamacpp") as (url, bodies, _):
        ask(url, "42?", **DCCD)
    assert [body["cache_prompt"] for body in bodies] == [False, True]
