"""After a fork, or inside a scorer or validator, a call works or raises at once."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator

from draftcast import EngineError, Generator, InputError
from tests.conftest import SMALL_MODEL, echo
from tests.serving import chunks, stand_in
from tests.toy import running

DIRECT = {"method": "constrained", "mend": False}

# `load` is defined before this. It runs in a process of its own, so that a hang is only a failure.
FORKING = """
import asyncio, json, multiprocessing, os, sys
from draftcast import Generator, InputError

def attempt(call):
    try:
        return bool(call())
    except InputError as error:
        return "forked" in str(error) and "refused"

def in_child(_):
    calls = [
        lambda: parents.generate("1", max_tokens=1),
        lambda: parents.batch(["1"], max_tokens=1),
        lambda: list(parents.stream("1", max_tokens=1)),
        lambda: asyncio.run(parents.agenerate("1", max_tokens=1)),
        lambda: Generator(parents.drafter).generate("1", max_tokens=1),
    ]
    outcomes = list(map(attempt, calls))
    parents.close()
    parents.drafter.close()
    with load() as own:
        return [*outcomes, attempt(lambda: own.generate("1", max_tokens=1))]

with load() as parents:
    parents.generate("1", max_tokens=1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        (outcomes,) = pool.map_async(in_child, [0]).get(120)
    begun = parents.stream("12", max_tokens=2)
    next(begun)
    if not os.fork():
        sys.exit(attempt(lambda: next(begun)) != "refused")  # All its finalisers run.
    print(json.dumps([outcomes, os.wait()[1], bool(list(begun))]))
"""
LOADERS = {
    "toy": """
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.toy import ToyRuntime, says
load = lambda: Generator(EmbeddedEngine(ToyRuntime(says("12"))))
""",
    "remote": "load = lambda: Generator(base_url=sys.argv[1])",
    "llama.cpp": f"load = lambda: Generator({SMALL_MODEL!r}, threads=1, context=256)",
    # With two threads, so that OpenMP makes a team.
    "transformers": f"""
import transformers
from tests.test_transformers import build
model, tokenizer = build("llama"), transformers.AutoTokenizer.from_pretrained({SMALL_MODEL!r})
load = lambda: Generator(model, tokenizer=tokenizer, threads=2, context=256)
""",
}


@pytest.mark.parametrize("engine", LOADERS)
def test_a_forked_child_is_refused_its_parents_generator_and_can_make_its_own(engine):
    with stand_in(lambda _: chunks("1", "2")) as server:
        command = [sys.executable, "-c", LOADERS[engine] + FORKING, server.url]
        root = Path(__file__).parents[1]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240, cwd=root)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["refused"] * 5 + [True], 0, True]


def checked_by(validator):
    return Annotated[int, AfterValidator(validator)]


@pytest.mark.parametrize("way", ["generate", "stream", "batch", "thread"])
def test_a_validator_may_call_the_generator(way):
    with running(echo) as generator, ThreadPoolExecutor(1) as pool:
        inner = {
            "generate": lambda: generator.generate("5", int),
            "stream": lambda: list(generator.stream("5", int))[-1],
            "batch": lambda: generator.batch(["5"], int)[0],
            "thread": lambda: pool.submit(generator.generate, "5", int).result(),
        }[way]
        output_type = checked_by(lambda n: n + inner().value)
        assert generator.generate("1", output_type, **DIRECT).value == 6
        assert asyncio.run(generator.agenerate("2", output_type, **DIRECT)).value == 7
        assert [r.value for r in generator.batch(["3", "4"], output_type, **DIRECT)] == [8, 9]


def test_a_scorer_may_call_a_remote_generator():
    with stand_in(lambda _: chunks("7")) as server, Generator(base_url=server.url) as generator:
        scores = []

        def judge(candidate):
            scores.append(int(generator.generate(f"Mark {candidate.text}.").text))
            return scores[-1]

        assert generator.generate("?", k=2, select=judge).text == "7"
    assert scores == [7, 7]


def test_two_generators_may_call_each_other():
    with running(echo) as a, running(echo) as b:
        back = checked_by(lambda n: n + a.generate("100", int).value)
        forth = checked_by(lambda n: n + b.generate("10", back, **DIRECT).value)
        assert a.generate("1", forth, **DIRECT).value == 111


def test_nested_calls_work_when_threads_have_come_to_share_loops(monkeypatch):
    monkeypatch.setattr("draftcast.concurrency._OWN_LOOPS", 1)
    monkeypatch.setattr("draftcast.concurrency._PATIENCE", 0.05)
    with running(echo) as generator, ThreadPoolExecutor(4) as pool, ThreadPoolExecutor(4) as inner:
        doubled = checked_by(
            lambda n: n + inner.submit(generator.generate, str(n), int).result().value
        )
        results = pool.map(lambda n: generator.generate(str(n), doubled, **DIRECT), range(4))
        assert [result.value for result in results] == [0, 2, 4, 6]


def test_calls_one_after_another_use_one_loop():
    with running(echo) as generator:
        threads = set()

        def score(_):
            threads.add(threading.current_thread())
            return 0

        assert [generator.generate("1", k=2, select=score).value for _ in range(3)] == ["1"] * 3
        assert len(threads) == 1
    assert not threads.pop().is_alive()


def test_a_scorer_that_calls_itself_for_ever_is_stopped():
    def judge(_):
        return generator.generate("1", k=2, select=judge)

    with running(echo) as generator:
        with pytest.raises(RecursionError, match="nested 8 calls"):
            judge(None)
        assert generator.generate("1").text == "1"


def test_a_nested_validator_may_close_the_generator():
    with running(echo) as generator:
        closing = checked_by(lambda n: generator.close() or n)
        outer = checked_by(lambda n: generator.generate("2", closing, **DIRECT).value)
        with suppress(EngineError):  # The calls may end before they are cancelled.
            generator.generate("1", outer, **DIRECT)
        with pytest.raises(InputError, match="closed"):
            generator.generate("1")
