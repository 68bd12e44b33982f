"""Batching, prefix reuse, the shared cache and cancellation."""

import asyncio
import signal
import threading

import pytest

from draftcast import Choice, DraftText, EngineError, PromptTooLongError, Regex, TruncatedError
from tests.conftest import eventually, record
from tests.toy import noise, running, says, turns

ANSWER = record(answer="integer")
WORKER = turns("Six times seven is 42.", '{"answer": 42}')
LETTERS = Regex("[a-z]{20}")


def new_tokens(runtime):
    draft, projection = runtime.prompts
    return len(projection) - len(draft) - len("Six times seven is 42.")


@pytest.mark.parametrize("can_trim", [True, False])
def test_the_projection_reads_only_its_instruction(can_trim):
    with running(WORKER, can_trim=can_trim, token_cost=1) as generator:
        usage = generator.generate("Is 6 x 7 42?", ANSWER, method="dccd").usage
        runtime = generator.runtime
    prompt = len(runtime.prompts[0])
    assert usage.cached_tokens == prompt + len("Six times seven is 42.")
    assert usage.prompt_tokens - usage.cached_tokens == prompt + new_tokens(runtime)
    # End tokens are written but never read.
    written = usage.draft_tokens + usage.output_tokens - 2
    assert runtime.tokens_read == usage.prompt_tokens - usage.cached_tokens + written


def test_k_drafts_read_the_prompt_once():
    with running(noise(), sequences=16) as generator:
        options = {"k": 5, "select": "mass", "draft_tokens": 10, "seed": 1, "mend": False}
        result = generator.generate("long " * 200, Choice("a", "b"), **options)
        assert len({candidate.draft for candidate in result.candidates}) == 5
        assert 1000 < result.usage.prompt_tokens - result.usage.cached_tokens < 1500
        assert generator.runtime.tokens_read < 1600


def test_a_follow_up_uses_the_sampled_tokens_not_their_canonical_spelling():
    def spells_it_out(prompt, reply, vocabulary):
        logits = says("hello")(prompt, reply, vocabulary)
        logits[vocabulary.pieces.index(b"hello")] = -99
        logits[ord("h")] = 0 if not reply else -99
        return logits

    with running(turns(spells_it_out, "a"), ["hello"]) as generator:
        result = generator.generate("?", Choice("a"), method="dccd")
        assert result.draft == "hello"
        assert result.usage.cached_tokens == len(generator.runtime.prompts[0]) + 5


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"context": 400},
        {"sequences": 2},
        {"can_trim": False},
        {"can_trim": False, "context": 400},
        {"mixes": False},
        {"mixes": False, "context": 400, "token_cost": 0.75, "tile_saving": 1.25},
    ],
    ids=str,
)
def test_a_batch_gives_what_single_calls_give(settings):
    prompts = [f"shared prefix, then {n} " * (1 + n % 3) for n in range(12)]
    options = {"method": "dccd", "draft_tokens": 30, "max_tokens": 25, "repairs": 0}
    singles = []
    for prompt in prompts:
        with running(noise()) as generator:
            singles += generator.batch([prompt], LETTERS, **options)
    with running(noise(), **settings) as generator:
        batch = generator.batch(prompts, LETTERS, **options)
        assert generator.engine.scheduler.load == 0
        if not settings:
            assert max(map(len, generator.runtime.passes)) >= 4
    # Now and then the noise spells a whole word that the mask forbids, which is an error.
    alone, together = (
        [(r.draft, r.text, str(r) if isinstance(r, Exception) else r.tax) for r in results]
        for results in (singles, batch)
    )
    assert together == alone
    assert sum(isinstance(result, Exception) for result in batch) < 3


def test_jobs_that_outgrow_the_cache_take_turns_and_lose_nothing():
    def verbose(prompt, reply, vocabulary):
        logits = noise()(prompt, reply, vocabulary)
        logits[128:] = -99
        return logits

    prompts = ["a", "b", "c"]
    with running(verbose) as generator:
        roomy = generator.batch(prompts, max_tokens=500)
        read_once = generator.runtime.tokens_read
    with running(verbose, context=900) as generator:
        assert [r.text for r in generator.batch(prompts, max_tokens=500)] == [r.text for r in roomy]
        assert generator.runtime.tokens_read > read_once


def test_a_waiting_prompt_does_not_push_out_a_finished_draft():
    prompts = [letter * 600 for letter in "abcd"]
    with running(WORKER, context=1024) as generator:
        for result in generator.batch(prompts, ANSWER, method="dccd"):
            assert result.usage.cached_tokens > 600


@pytest.mark.parametrize("mixes", [True, False])
def test_a_long_prompt_does_not_stall_a_running_job(mixes):
    arrived = threading.Event()

    def model(prompt, reply, vocabulary):
        if reply == b"x":
            arrived.wait(60)
        return says("x" * 100 if len(prompt) < 100 else "")(prompt, reply, vocabulary)

    async def both(generator):
        short = asyncio.create_task(generator.agenerate("?"))
        await asyncio.to_thread(eventually, lambda: generator.runtime.passes)
        long = asyncio.create_task(generator.agenerate("y" * 2000))
        await asyncio.to_thread(eventually, lambda: generator.engine.scheduler.load == 2)
        arrived.set()
        await asyncio.gather(short, long)

    with running(model, mixes=mixes, token_cost=1) as generator:
        asyncio.run(both(generator))
        ends = [feed.tokens[-1] for feeds in generator.runtime.passes for feed in feeds]
    order = "".join(chr(token) for token in ends if chr(token) in "xy")
    assert order.count("y") > 25
    assert "yy" not in order


class Endless:
    """Writes for ever, slowly enough to be caught at it."""

    def __init__(self, at_token_20=lambda: None):
        self.at_token_20 = at_token_20

    def __call__(self, prompt, reply, vocabulary):
        threading.Event().wait(0.005)
        if len(reply) == 20:
            self.at_token_20()
        logits = noise()(prompt, reply, vocabulary)
        logits[128:] = -99
        return logits


def assert_freed(generator):
    eventually(lambda: generator.engine.scheduler.load == 0)
    assert generator.runtime.tokens_read < 900


def test_leaving_a_stream_frees_its_sequence():
    with running(Endless()) as generator:
        for event in generator.stream("?", ANSWER, method="dccd"):
            assert isinstance(event, DraftText)
            break
        assert_freed(generator)


def test_cancelling_a_task_frees_all_its_sequences():
    async def give_up(generator):
        task = asyncio.create_task(generator.agenerate("?", ANSWER, k=3, select="mass"))
        await asyncio.to_thread(eventually, lambda: generator.engine.scheduler.load == 3)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with running(Endless()) as generator:
        asyncio.run(give_up(generator))
        assert_freed(generator)


def test_ctrl_c_frees_the_sequence():
    main = threading.main_thread().ident
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with running(Endless(lambda: signal.pthread_kill(main, signal.SIGINT))) as generator:
            with pytest.raises(KeyboardInterrupt):
                generator.generate("?", ANSWER, method="dccd")
            assert_freed(generator)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_the_engine_serves_on_after_a_failed_pass():
    def model(prompt, reply, vocabulary):
        if b"boom" in prompt:
            raise MemoryError("no memory")
        return says("fine")(prompt, reply, vocabulary)

    with running(model) as generator:
        with pytest.raises(EngineError, match="no memory"):
            generator.generate("boom")
        assert generator.generate("?").value == "fine"


def test_logits_that_are_not_finite_are_an_engine_error():
    with (
        running(lambda p, r, vocabulary: [float("nan")] * len(vocabulary.pieces)) as generator,
        pytest.raises(EngineError, match="not finite"),
    ):
        generator.generate("?")


def test_closing_the_engine_fails_calls_in_flight():
    with running(Endless()) as generator:
        stream = generator.stream("?")
        next(stream)
        generator.engine.close()
        with pytest.raises(EngineError, match="closed"):
            list(stream)


@pytest.mark.parametrize("size", [300, 3_000_000])
def test_a_prompt_that_does_not_fit_is_refused_unread(size):
    with running(WORKER, context=256) as generator:
        with pytest.raises(PromptTooLongError, match="256 tokens"):
            generator.generate("x" * size, ANSWER)
        assert generator.runtime.tokens_read == 0


def test_a_draft_leaves_room_for_its_projection():
    with running(turns(Endless(), '{"answer": 42}'), context=400) as generator:
        result = generator.generate("?", ANSWER, method="dccd")
    assert result.value == {"answer": 42}
    assert result.draft_truncated


def test_an_output_that_fills_the_context_is_an_error():
    with (
        running(noise(), context=200) as generator,
        pytest.raises(TruncatedError, match="context is full"),
    ):
        generator.generate("?", Regex("[a-z]{500}"), method="constrained")


@pytest.mark.parametrize("mixes", [True, False])
def test_a_short_prompt_overtakes_a_long_one_that_came_first(mixes):
    arrived = threading.Event()

    async def both(generator):
        long = asyncio.create_task(generator.agenerate("y" * 3000))
        await asyncio.to_thread(eventually, lambda: generator.engine.scheduler.load == 1)
        short = asyncio.create_task(generator.agenerate("z" * 100))
        await asyncio.to_thread(eventually, lambda: generator.engine.scheduler.load == 2)
        arrived.set()
        await asyncio.gather(short, long)

    with running(says(""), mixes=mixes) as generator:
        forward = generator.runtime.forward
        generator.runtime.forward = lambda feeds: arrived.wait(60) and forward(feeds)
        asyncio.run(both(generator))
        assert [len(prompt) < 200 for prompt in generator.runtime.prompts] == [True, False]


def test_a_shared_prefix_outlives_many_requests_in_a_small_cache():
    with running(says("ok"), context=700, sequences=4) as generator:
        for n in range(30):
            usage = generator.generate(f"{n} " * 30, system="rules " * 60).usage
            assert usage.cached_tokens > 360 or not n


def test_a_prompt_that_few_rows_need_outlives_the_rows_between():
    with running(says("ok"), sequences=4) as generator:
        generator.generate("Ann", system="rare " * 60)
        for n in range(30):
            generator.generate(f"{n}", system="rules " * 60)
        assert generator.generate("Bo", system="rare " * 60).usage.cached_tokens > 300


def test_a_prompt_that_has_served_twice_outlives_long_texts_that_fill_the_cache():
    with running(says("ok"), context=1400) as generator:
        for name in ("Ann", "Bo"):
            generator.generate(name, system="rare " * 60)
        for letter in "abcd":
            generator.generate(letter * 600)
        assert generator.generate("Cy", system="rare " * 60).usage.cached_tokens > 300


def test_prompts_that_have_gone_out_of_use_give_way():
    with running(says("ok"), sequences=4) as generator:
        for letter in "aabbccdd":
            generator.generate("?", system=letter * 100)
        for n in range(60):
            usages = [generator.generate(f"{n}", system=x * 40).usage for x in "yz"]
        assert all(usage.cached_tokens > 40 for usage in usages)


@pytest.mark.parametrize(("system", "is_mixed"), [("rules " * 100, True), ("rules", False)])
def test_short_rows_after_a_long_prefix_are_read_in_full_passes(system, is_mixed):
    prompts = [f"{n} is the number of this row." for n in range(8)]
    with running(says("ok"), sequences=16, mixes=False, token_cost=1) as generator:
        assert [r.text for r in generator.batch(prompts, system=system)] == ["ok"] * 8
        passes = generator.runtime.passes
    assert any(sum(len(feed.tokens) > 4 for feed in feeds) > 1 for feeds in passes) == is_mixed
