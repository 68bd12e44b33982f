"""One request's fault stays its own; a dead engine shows; a server stops when it is told to."""

import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import openai
import pytest

from draftcast import EngineError, Generator
from draftcast.server.limits import Limits
from tests.conftest import echo, eventually, record
from tests.serving import Status, chunks, serving, stand_in
from tests.test_remote import ANSWER, GOOD, in_turn, remote
from tests.test_server import chat, user
from tests.toy import running, says


class Panic(BaseException):
    """As Rust's are."""


@pytest.fixture(autouse=True)
def no_stale_health(monkeypatch):
    monkeypatch.setattr("draftcast.server.health._FRESH_SECONDS", 0)


def health(url):
    return httpx2.get(url.replace("/v1", "/health"), timeout=60).status_code


@pytest.mark.parametrize("fault", [MemoryError, Panic])
def test_only_the_request_that_breaks_a_pass_fails(fault):
    arrived = threading.Event()

    def model(prompt, reply, vocabulary):
        if b"boom" in prompt and len(reply) == 3:
            raise fault("it broke")
        return says("fine and dandy")(prompt, reply, vocabulary)

    with running(model, sequences=6) as generator, ThreadPoolExecutor() as pool:
        forward = generator.runtime.forward
        generator.runtime.forward = lambda feeds: arrived.wait(60) and forward(feeds)
        batch = pool.submit(generator.batch, ["a", "boom", "b", "c", "d"])
        eventually(lambda: generator.engine.scheduler.load == 5)
        arrived.set()
        first, failed, *rest = batch.result()
    assert (type(failed), "it broke" in str(failed)) == (EngineError, True)
    assert [result.text for result in (first, *rest)] == ["fine and dandy"] * 4


def test_a_panic_in_decoding_is_one_requests_error(monkeypatch):
    def panic(*_):
        raise Panic("it broke")

    with running(echo) as generator:
        with monkeypatch.context() as patch:
            patch.setattr("draftcast.engines.embedded.decoding.decoder.find_loop", panic)
            with pytest.raises(EngineError, match="it broke"):
                generator.generate("ab")
        assert generator.generate("ab").text == "ab"


def broken(*_):
    raise RuntimeError("device lost")


def test_health_follows_the_model_and_not_one_bad_request(caplog):
    with running(echo) as generator, serving(generator) as url:
        client = openai.OpenAI(base_url=url, api_key="k", max_retries=0)
        with pytest.raises(openai.InternalServerError):
            chat(client, "crash")
        assert health(url) == 200
        generator.runtime.model = broken
        with pytest.raises(openai.InternalServerError):
            chat(client)
        assert health(url) == health(url) == 503
        assert caplog.text.count("device lost") == 1
        generator.runtime.model = echo
        assert health(url) == 200
        generator.engine.close()
        assert health(url) == 503


def test_an_engine_that_cannot_recover_fails_its_calls_at_once():
    with running(broken) as generator, serving(generator) as url:
        generator.runtime.trim = broken
        with pytest.raises(EngineError, match="has died"):
            generator.generate("?")
        with pytest.raises(EngineError, match="closed"):
            generator.generate("?")
        assert health(url) == 503


def test_a_pass_that_never_ends_is_ill_health(monkeypatch):
    monkeypatch.setattr("draftcast.engines.embedded.scheduler._STUCK", 0)
    released = threading.Event()
    with (
        running(lambda *given: released.wait(60) and echo(*given)) as generator,
        serving(generator) as url,
        ThreadPoolExecutor() as pool,
    ):
        assert health(url) == 200
        call = pool.submit(generator.generate, "a")
        eventually(lambda: generator.runtime.passes)
        assert health(url) == 503
        released.set()
        assert call.result().text == "a"


def test_health_follows_the_upstream_and_does_not_name_it():
    with stand_in(lambda _: GOOD, "vllm") as upstream:
        generator = Generator(base_url=upstream.url)
        with serving(generator) as url:
            for theirs, ours in [(200, 200), (503, 503), (404, 200), (429, 200)]:
                upstream.health = theirs
                assert health(url) == ours
    with generator, serving(generator) as url:
        reply = httpx2.get(url.replace("/v1", "/health"))
    assert (reply.status_code, upstream.url in reply.text) == (503, False)


def test_many_health_checks_cost_the_upstream_one(monkeypatch):
    monkeypatch.setattr("draftcast.server.health._FRESH_SECONDS", 600)
    with remote(lambda _: GOOD) as generator, serving(generator) as url:
        generator.server.headers.clear()
        assert [health(url) for _ in range(3)] == [200] * 3
        assert len(generator.server.headers) == 1


@pytest.mark.parametrize(
    "name", ["temperature", "logprobs", "stream_options", "max_completion_tokens"]
)
def test_a_refusal_that_a_retry_got_past_changes_no_later_request(name):
    refusal = Status(400, {"error": {"message": f"Bad schema at property '{name}'."}})
    with remote(in_turn(GOOD, refusal, GOOD)) as generator:
        for schema in (ANSWER, record(n={"type": "integer", "title": name}), ANSWER):
            generator.generate("42?", schema, method="constrained")
        assert generator.server.bodies[-1] == generator.server.bodies[0]


def test_what_a_server_never_takes_is_learnt_from_a_request_of_our_own():
    def respond(body):
        return Status(400, {"error": "No logprobs."}) if "logprobs" in body else GOOD

    with remote(respond) as generator:
        for _ in range(3):
            generator.server.bodies.clear()
            generator.generate("42?", ANSWER, method="constrained")
        assert len(generator.server.bodies) == 1


def test_one_reply_without_logprobs_does_not_make_later_tool_calls_draft():
    with remote(in_turn(GOOD, chunks('{"n": 42}'), GOOD)) as generator:
        for _ in range(2):
            generator.generate("42?", ANSWER, method="constrained")
        assert generator.projector.profile.logprobs


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setattr("draftcast.engines.remote.connection._RETRIES", 0)


@pytest.mark.usefixtures("no_retries")
def test_a_connection_that_fails_says_how():
    def hang_up(_):
        raise ConnectionError

    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(EngineError, match=r"connection refused\. Check that the server is"):
            Generator(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
    with remote(hang_up) as generator:
        with pytest.raises(EngineError, match="dropped the connection"):
            generator.generate("?")
        with pytest.raises(EngineError, match="TLS failed"):
            Generator(base_url=generator.server.url.replace("http", "https"))


@pytest.mark.usefixtures("no_retries")
def test_an_unknown_host_is_named_as_such(monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr("socket.getaddrinfo", unknown)
    with pytest.raises(EngineError, match="name was not found"):
        Generator(base_url="http://localhost:1")


def flood(_):
    """More than the sockets' buffers hold."""
    return chunks(*["x" * 100_000] * 60)


@contextmanager
def stalled_reader(url):
    body = json.dumps({"messages": user(), "stream": True})
    head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json"
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        reader.connect(("127.0.0.1", urlsplit(url).port))
        reader.sendall(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        assert reader.recv(12) == b"HTTP/1.1 200"
        yield


def test_a_reader_that_stalls_loses_its_place_in_the_queue(monkeypatch):
    monkeypatch.setattr("draftcast.server.sending._READ_SECONDS", 0.2)
    with (
        remote(in_turn(flood(None), GOOD)) as generator,
        serving(generator, limits=Limits(queue=1)) as url,
        stalled_reader(url),
    ):
        route, body = f"{url}/chat/completions", {"messages": user()}
        eventually(lambda: httpx2.post(route, json=body).status_code == 200)


@contextmanager
def command(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments, "--port", "0", "--grace", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=Path(__file__).parents[1],
    ) as server:
        try:
            yield server, server.stdout.readline().split()[-1]
        finally:
            server.kill()


def test_sigterm_waits_for_no_reader_and_tells_the_clients_that_it_cuts_off():
    released = threading.Event()

    def respond(body):
        if body["messages"][0]["content"] == "?":
            yield from flood(body)
        yield from chunks("a", finish=None)
        released.wait(60)

    with (
        stand_in(respond) as upstream,
        command("-m", "draftcast", "serve", "--base-url", upstream.url) as (server, url),
        stalled_reader(url),
        ThreadPoolExecutor() as pool,
    ):
        client = openai.OpenAI(base_url=url, api_key="k", max_retries=0)
        whole, stream = pool.submit(chat, client, "slow"), chat(client, "slow", stream=True)
        eventually(lambda: len(upstream.bodies) == 3)
        server.send_signal(signal.SIGTERM)
        with pytest.raises(openai.InternalServerError, match="is stopping"):
            whole.result()
        with pytest.raises(openai.APIError, match="is stopping"):
            list(stream)
        assert "Traceback" not in server.communicate(timeout=60)[0]
        released.set()
    assert server.returncode == 0


STUCK = """
import threading, draftcast.cli, draftcast.loader
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.toy import ToyRuntime
model = lambda *_: print("stuck", flush=True) or threading.Event().wait()
draftcast.loader._load_llamacpp = lambda *_: EmbeddedEngine(ToyRuntime(model))
draftcast.cli.main()
"""


def test_sigterm_waits_for_no_stuck_engine():
    with command("-c", STUCK, "serve") as (server, url), ThreadPoolExecutor() as pool:
        reply = pool.submit(httpx2.post, f"{url}/responses", json={"input": "?"}, timeout=60)
        assert server.stdout.readline() == "stuck\n"
        server.send_signal(signal.SIGTERM)
        assert reply.result().status_code == 503
        assert "would not stop" in server.communicate(timeout=60)[0]
    assert server.returncode == 3
