"""vLLM's second call for the tax, and Ollama's own API, against a stand-in."""

import json
import math
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from draftcast import (
    Choice,
    ConstraintError,
    DraftText,
    EngineError,
    Generator,
    InputError,
    Regex,
    TruncatedError,
    Usage,
)
from tests.conftest import chances, record

ANSWER = record(n="integer")


@contextmanager
def remote(pages, respond, model=None, **options):
    """`pages` answer GETs. `respond(path, body)` gives a content type and the packets to send.

    The generator has `posts`: the path and body of each.
    """
    posts = []

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self):
            page = json.dumps(pages.get(self.path, {})).encode()
            self.reply("application/json", [page], 200 if self.path in pages else 404)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            posts.append((self.path, body))
            self.reply(*respond(self.path, body))

        def reply(self, content_type, packets, code=200):
            self.send_response(code)
            self.send_header("content-type", content_type)
            self.end_headers()
            for packet in packets:
                self.wfile.write(packet)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            with Generator(model, base_url=url, **options) as generator:
                generator.posts = posts
                yield generator
        finally:
            server.shutdown()


def constrained(generator, output_type=ANSWER, **options):
    return generator.generate("42?", output_type, method="constrained", **options)


def paths(generator):
    return [path for path, _ in generator.posts]


CHAT, SCORE = "/v1/chat/completions", "/v1/completions"
PROMPT_IDS = [901, 902, 903]
PIECES = ["", '{"n": ', "4", "2", "7", "}", "Sure", "yes", "no"]  # By id. The first ends a reply.


def step(piece, masked=1.0, free=None, rival=None):
    """A token's probability with the mask and without, and a likelier (piece, probability)."""
    return {"piece": piece, "masked": masked, "free": free or masked, "rival": rival}


FORTY_TWO = [
    step('{"n": ', 1.0, 0.25, rival=("Sure", 0.7)),
    step("4", 0.8, 0.4),
    step("2", 0.9),
    step("}"),
    step("", 1.0, 0.8),
]


def ids_of(steps):
    return [PIECES.index(found["piece"]) for found in steps]


def events(steps):
    """A reply as vLLM streams it when it is asked for token ids."""
    found = [{"choices": [{"delta": {"content": ""}}], "prompt_token_ids": PROMPT_IDS}]
    for token, at in zip(ids_of(steps), steps, strict=True):
        entry = {"logprob": math.log(at["masked"]), "bytes": list(at["piece"].encode() or b"</s>")}
        choice = {
            "delta": {"content": at["piece"]},
            "logprobs": {"content": [entry]},
            "token_ids": [token],
            "finish_reason": None if at["piece"] else "stop",
        }
        found.append({"choices": [choice]})
    usage = {"prompt_tokens": len(PROMPT_IDS), "completion_tokens": len(steps)}
    return [*found, {"choices": [], "usage": usage}]


def scores(steps):
    tables = [None, *({str(i): {"logprob": -9.0, "rank": 50}} for i in PROMPT_IDS[1:])]
    for at in steps:
        ranked = enumerate(filter(None, [at["rival"], (at["piece"], at["free"])]), 1)
        entries = [{"logprob": math.log(p), "rank": n, "decoded_token": t} for n, (t, p) in ranked]
        # The token of the prompt comes first, whatever its rank.
        tables.append({str(PIECES.index(e["decoded_token"])): e for e in reversed(entries)})
    return {"choices": [{"prompt_logprobs": tables}]}


def vllm(greedy, sampled=(), stream=events, score=scores):
    def respond(path, body):
        if path == SCORE:
            steps = greedy if body["prompt"] == PROMPT_IDS + ids_of(greedy) else sampled
            return "application/json", [json.dumps(score(steps)).encode()]
        found = stream(sampled if body["temperature"] else greedy)
        return "text/event-stream", [f"data: {json.dumps(event)}\n\n".encode() for event in found]

    return remote({"/v1/models": {"data": [{"id": "m", "owned_by": "vllm"}]}}, respond)


def test_vllms_tax_comes_from_scoring_the_same_ids_without_the_mask():
    with vllm(FORTY_TWO) as generator:
        result = constrained(generator, tax=True)
    assert paths(generator) == [CHAT, SCORE]
    (_, chat), (_, scoring) = generator.posts
    assert (chat["return_token_ids"], chat["logprobs"], chat["repetition_penalty"]) == (
        True,
        True,
        1,
    )
    assert scoring == {
        "model": "m",
        "prompt": PROMPT_IDS + ids_of(FORTY_TWO),
        "max_tokens": 1,
        "prompt_logprobs": 1,
    }
    assert result.value == {"n": 42}
    assert result.tax == pytest.approx(math.log(10))
    assert [t.data for t in result.tokens] == [b'{"n": ', b"4", b"2", b"}", b""]
    assert [t.feasible_mass for t in result.tokens] == pytest.approx([0.25, 0.5, 1, 1, 0.8])
    assert [math.exp(t.logprob) for t in result.tokens] == pytest.approx([0.25, 0.4, 0.9, 1, 0.8])
    assert [t.favourite for t in result.tokens] == [b"Sure", b"4", b"2", b"}", b""]
    assert chances(result) == pytest.approx({"/n": 0.8})


def test_vllm_is_not_called_again_unless_the_tax_is_wanted():
    with vllm(FORTY_TWO, FORTY_TWO) as generator:
        results = [constrained(generator), constrained(generator, k=2, select="vote")]
    assert [result.tax for result in results] == [None, None]
    assert paths(generator) == [CHAT] * 3
    assert not any("return_token_ids" in body for _, body in generator.posts)


def test_a_draft_is_not_scored():
    with vllm(FORTY_TWO) as generator:
        result = generator.generate("42, 7?", ANSWER, method="dccd", tax=True)
    assert paths(generator) == [CHAT, CHAT, SCORE]
    assert "return_token_ids" not in generator.posts[0][1]
    assert result.tax == pytest.approx(math.log(10))


def test_selecting_by_mass_scores_each_candidate_and_takes_the_least_taxed():
    seven = [step('{"n": '), step("7", 0.6, 0.3), step("}"), step("")]
    with vllm(FORTY_TWO, seven) as generator:
        result = constrained(generator, k=2, select="mass")
    assert paths(generator).count(SCORE) == 2
    assert [c.tax for c in result.candidates] == pytest.approx([math.log(10), math.log(2)])
    assert result.value == {"n": 7}


@pytest.mark.parametrize(
    ("first", "favourite"),
    [
        pytest.param(step("no", 1.0, 0.3, ("Sure", 0.71)), b"Sure", id="forbidden, and rounded"),
        pytest.param(step("no", 0.3, 0.27, ("yes", 0.6)), b"no", id="the rival was allowed"),
    ],
)
def test_the_favourite_is_another_token_only_if_the_mask_can_have_forbidden_it(first, favourite):
    with vllm([first, step("")]) as generator:
        result = constrained(generator, Choice("yes", "no"), tax=True)
    assert [token.favourite for token in result.tokens] == [favourite, b""]


def test_scored_tokens_list_the_unmasked_alternatives():
    with vllm(FORTY_TWO) as generator:
        result = constrained(generator, tax=True, top_logprobs=2)
    assert generator.posts[1][1]["prompt_logprobs"] == 2
    assert result.tokens[0].alternatives == ((b"Sure", math.log(0.7)), (b'{"n": ', math.log(0.25)))


def test_a_thought_before_the_output_is_not_taxed():
    steps = [step("Sure", 0.5, 0.1), *FORTY_TWO]

    def stream(steps):
        found = events(steps)
        found[1]["choices"][0]["delta"] = {"reasoning": "Sure"}
        return found

    with vllm(steps, stream=stream) as generator:
        result = constrained(generator, tax=True)
    assert result.tax == pytest.approx(math.log(10))
    assert result.tokens[0].feasible_mass == pytest.approx(0.25)


def test_rounding_between_the_two_calls_gives_no_negative_tax():
    with vllm([step("no", 0.9, 0.901), step("")]) as generator:
        assert constrained(generator, Choice("yes", "no"), tax=True).tax == 0


def test_tokens_whose_text_was_held_back_are_scored_together():
    def stream(steps):
        found = events(steps)
        for event, text in zip(found[2:4], ["", "42"], strict=True):
            event["choices"][0]["delta"]["content"] = text
            event["choices"][0]["logprobs"]["content"][0]["bytes"] = None
        return found

    with vllm(FORTY_TWO, stream=stream) as generator:
        result = constrained(generator, tax=True)
    assert result.tax == pytest.approx(math.log(10))
    assert (result.tokens[1].data, result.tokens[1].feasible_mass) == (b"42", pytest.approx(0.5))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda found: found[0].pop("prompt_token_ids"), id="no ids for the prompt"),
        pytest.param(lambda found: found[2]["choices"][0].pop("token_ids"), id="an id too few"),
        pytest.param(lambda found: found[2]["choices"][0].pop("logprobs"), id="a logprob too few"),
        pytest.param(lambda found: found.pop(), id="no usage"),
    ],
)
def test_ids_that_do_not_match_the_tokens_are_an_error_and_are_not_scored(damage):
    found = events(FORTY_TWO)
    damage(found)
    with (
        vllm(FORTY_TWO, stream=lambda _: found) as generator,
        pytest.raises(EngineError, match="an id and a log-probability for each token"),
    ):
        constrained(generator, tax=True)
    assert paths(generator) == [CHAT]


@pytest.mark.parametrize(
    "reply",
    [scores([step("7")] * 5), {"choices": [{"prompt_logprobs": None}]}],
    ids=["other tokens", "none"],
)
def test_scores_that_are_not_for_the_tokens_are_an_error(reply):
    with (
        vllm(FORTY_TWO, score=lambda _: reply) as generator,
        pytest.raises(EngineError, match="unexpected shape"),
    ):
        constrained(generator, tax=True)


LISTING = {"/v1/models": {"data": [{"id": "smol:latest", "owned_by": "library"}]}}


def line(**fields):
    """Unescaped, so that characters of several bytes reach the client as they are."""
    return json.dumps(fields, ensure_ascii=False).encode() + b"\n"


def lines(*pieces, thoughts=(), reason="stop", read=10, written=None, probability=0.99):
    """A reply as Ollama streams it."""
    found = [line(message={"content": "", "thinking": text}, done=False) for text in thoughts]
    for piece in pieces:
        entry = {"token": piece, "logprob": math.log(probability), "bytes": list(piece.encode())}
        found.append(line(message={"content": piece}, logprobs=[entry], done=False))
    counts = {"prompt_eval_count": read, "eval_count": written or len(found)}
    return [*found, line(message={"content": ""}, done=True, done_reason=reason, **counts)]


GOOD = lines('{"n": ', "42", "}")


def ollama(output=GOOD, draft=(), model=None, **options):
    def respond(_, body):
        return "application/x-ndjson", output if "format" in body else draft

    return remote(LISTING | {"/api/version": {"version": "0.13.0"}}, respond, model, **options)


def test_ollama_is_known_by_its_version_page():
    with ollama() as generator:
        profile = generator.drafter.profile
        assert (profile.engine, profile.model) == ("ollama", "smol:latest")
    for pages in (LISTING, LISTING | {"/api/version": {"name": "something else"}}):
        with remote(pages, None) as generator:
            assert generator.drafter.profile.engine == "openai"


def test_ollama_gets_its_own_fields_with_truncation_and_penalties_off():
    with ollama(model="smol", context=512) as generator:
        result = constrained(generator, max_tokens=50, temperature=0.5, top_p=0.9, seed=1)
    ((path, body),) = generator.posts
    assert (path, result.value) == ("/api/chat", {"n": 42})
    assert [message["role"] for message in body.pop("messages")] == ["system", "user"]
    assert isinstance(body["options"].pop("seed"), int)
    assert body == {
        "model": "smol",
        "format": ANSWER | {"additionalProperties": False},
        "stream": True,
        "truncate": False,
        "shift": False,
        "think": False,
        "logprobs": True,
        "options": {
            "num_predict": 50,
            "temperature": 0.5,
            "top_p": 0.9,
            "top_k": 0,
            "min_p": 0,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "repeat_penalty": 1,
            "num_ctx": 512,
        },
    }


@pytest.mark.parametrize(
    ("effort", "think"), [("none", False), ("minimal", "low"), ("xhigh", "high")]
)
def test_an_effort_steers_ollamas_draft_and_not_its_projection(effort, think):
    with ollama(draft=lines("42.")) as generator:
        generator.generate("42, 7?", ANSWER, method="dccd", reasoning_effort=effort)
    assert [body["think"] for _, body in generator.posts] == [think, False]


def test_ollama_lets_gpt_oss_think_before_the_mask_whatever_its_name():
    def respond(_, body):
        reply = lines('{"n": 42}', thoughts=["Hm."]) if body["think"] else lines()
        return "application/x-ndjson", reply

    tags = {"models": [{"name": "smol:latest", "details": {"family": "gptoss"}}]}
    pages = LISTING | {"/api/version": {"version": "0.13.0"}, "/api/tags": tags}
    with remote(pages, respond) as generator:
        assert constrained(generator).value == {"n": 42}
    assert [body["think"] for _, body in generator.posts] == ["low"]


def test_ollamas_thinking_is_part_of_the_draft():
    with ollama(draft=lines("It is ", "42.", thoughts=["Six ", "sevens."])) as generator:
        result = generator.generate("42, 7?", ANSWER, method="dccd")
    (_, draft), (_, projection) = generator.posts
    assert (result.draft, result.value) == ("Six sevens.\n\nIt is 42.", {"n": 42})
    assert projection["messages"][-2] == {"role": "assistant", "content": result.draft}
    assert not draft.keys() & {"think", "logprobs"}
    assert not draft["options"].keys() & {"seed", "num_ctx"}


def test_thinking_is_no_part_of_an_output():
    with ollama(lines('{"n": 42}', thoughts=["Hm."])) as generator:
        assert constrained(generator).text == '{"n": 42}'


def test_ollamas_usage_is_its_own_count():
    output, draft = lines('{"n": 42}', read=30, written=6), lines("42.", read=11, written=4)
    with ollama(output, draft) as generator:
        result = generator.generate("42, 7?", ANSWER, method="dccd")
    assert result.usage == Usage(prompt_tokens=41, cached_tokens=0, draft_tokens=4, output_tokens=6)


@pytest.mark.parametrize("option", ['say "né"\u2028', "7"])
def test_a_choice_goes_to_ollama_as_json_and_comes_back_bare(option):
    quoted = json.dumps(option, ensure_ascii=False)
    with ollama(lines(quoted[:2], quoted[2:], probability=0.75)) as generator:
        result = constrained(generator, Choice("yes", option))
    ((_, body),) = generator.posts
    assert body["format"] == {"type": "string", "enum": ["yes", option]}
    assert (result.value, result.text, result.tax) == (option, option, None)
    assert chances(result) == pytest.approx({"": 0.75})


def test_only_a_line_feed_ends_one_of_ollamas_lines():
    text = "a\u2028b\u2029c\x85d"
    with ollama(draft=[b"\n".join(lines(text, "!"))]) as generator:
        assert generator.generate("42, 7?", ANSWER, method="dccd").draft == f"{text}!"


def test_a_line_that_is_split_inside_a_character_is_put_together():
    reply, has_arrived = b"".join(lines("Six ", "· seven.")), threading.Event()
    cut = reply.index("·".encode()) + 1

    def packets():
        yield reply[:cut]
        has_arrived.wait(60)  # Sent at once, the two might be read as one.
        yield reply[cut:]

    shown = []
    with ollama(draft=packets()) as generator:
        for event in generator.stream("?", ANSWER, method="dccd"):
            if isinstance(event, DraftText):
                shown.append(event.text)
                has_arrived.set()
    assert shown == ["Six ", "· seven."]


@pytest.mark.parametrize(("budget", "cause"), [(2, "budget of 2 tokens"), (3, "context is full")])
def test_an_output_that_ollama_cuts_off_is_an_error_that_says_why(budget, cause):
    with (
        ollama(lines('{"n": ', "4", reason="length")) as generator,
        pytest.raises(TruncatedError, match=cause) as caught,
    ):
        constrained(generator, max_tokens=budget)
    assert caught.value.text == '{"n": 4'


def test_a_draft_that_ollama_cuts_off_is_flagged_and_still_projected():
    with ollama(draft=lines("Six ", "sev", reason="length")) as generator:
        result = generator.generate("42, 7?", ANSWER, method="dccd", draft_tokens=2)
    assert (result.value, result.draft_truncated, result.truncated) == ({"n": 42}, True, False)
    assert generator.posts[0][1]["options"]["num_predict"] == 2


@pytest.mark.parametrize(
    ("last", "message"),
    [(b"", "broke off"), (line(error="out of memory"), "out of memory"), (b"{\n", "not a JSON")],
)
def test_a_stream_of_ollamas_that_ends_badly_is_an_engine_error(last, message):
    with ollama([*GOOD[:-1], last]) as generator, pytest.raises(EngineError, match=message):
        constrained(generator)


def test_what_ollama_lacks_is_refused_before_any_request():
    with ollama() as generator:
        with pytest.raises(ConstraintError, match="Ollama cannot enforce a regex"):
            generator.generate("?", Regex("a"))
        with pytest.raises(InputError, match="`mass`"):
            generator.generate("?", ANSWER, k=2, select="mass")
    assert generator.posts == []
