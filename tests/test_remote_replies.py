"""What any host may do to a request: refuse part of it, ignore its mask, or think too long."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

from draftcast import (
    Choice,
    DraftText,
    EngineError,
    InputError,
    ModelError,
    OutputError,
    OutputText,
    Regex,
    TruncatedError,
)
from draftcast.errors import RefusalError
from tests.conftest import chances, json_lines
from tests.serving import Status, chunks, stand_in
from tests.test_hosts import answer, hosted
from tests.test_remote import ANSWER, GOOD, generate, in_turn, is_draft, remote


def error(message, status=400, **facts):
    return Status(status, {"error": {"message": message, **facts}})


@pytest.mark.parametrize(
    ("owner", "field", "refusal"),
    [
        (
            "system",
            "logprobs",
            error("You are not allowed to request logprobs from this model", 403),
        ),
        ("system", "logprobs", Status(400, [{"error": {"message": "Logprobs is not enabled"}}])),
        ("system", "seed", error('Unknown name "seed": Cannot find field.')),
        ("system", "temperature", error("'temperature' does not support 0.6 with this model.")),
        ("system", "max_tokens", error("No 'max_tokens' here. Use 'max_completion_tokens'.")),
        ("system", "stream", error("Your organization must be verified to stream this model.")),
        ("system", "response_format", error("This response_format type is unavailable now")),
        ("vllm", "chat_template_kwargs", error("chat_template is not supported for Mistral.")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_no_table_knows_is_left_out_once_it_is_refused(owner, field, refusal):
    def respond(body):
        return refusal if body.get(field, False) is not False else answer(body)

    with remote(respond, owner) as generator:
        for k in (2, 1, 1):
            generator.server.bodies.clear()
            result = generator.generate("42?", ANSWER, method="constrained", k=k, seed=1)
            assert not any(candidate.error for candidate in result.candidates)
    assert (result.value, len(generator.server.bodies)) == ({"n": 42}, 1)


def test_a_refusal_of_one_schema_is_probed_only_once():
    def respond(body):
        is_refused = '"n"' in json.dumps(body["response_format"]) if "logprobs" in body else False
        return error("Invalid schema for response_format.") if is_refused else GOOD

    with remote(respond) as generator:
        for _ in range(3):
            generator.server.bodies.clear()
            generator.generate("42?", ANSWER, method="constrained")
    kinds = [body["response_format"]["type"] for body in generator.server.bodies]
    assert kinds == ["json_schema", "json_object"]


def test_an_effort_or_alternatives_that_a_model_lacks_are_left_out():
    def respond(body):
        named = body.keys() & {"reasoning_effort", "top_logprobs"}
        return (
            error(f"Unsupported parameter: {named.pop()}") if named else chunks("Hi.", logprob=-1)
        )

    result, _ = generate(respond, None, reasoning_effort="low", top_logprobs=3)
    assert (result.text, result.tokens[0].logprob, result.tokens[0].alternatives) == ("Hi.", -1, ())


@pytest.mark.parametrize("name", ["temperature", "top_p", "presence_penalty"])
def test_a_value_of_the_callers_is_never_left_out(name):
    with pytest.raises(InputError, match=f"No {name}"):
        generate(lambda body: error(f"No {name}.") if name in body else GOOD, **{name: 0.3})


def test_a_wrong_key_is_tried_once():
    with remote(lambda _: error("No.", 403)) as generator, pytest.raises(ModelError, match="key"):
        generator.generate("?", ANSWER, method="constrained")
    assert len(generator.server.bodies) == 1


def test_a_budget_above_sglangs_context_is_left_to_it():
    refusal = error("max_completion_tokens is too large: 2048.This model supports at most 1024.")
    result, (_, second) = generate(in_turn(refusal, GOOD), owner="sglang")
    assert result.value == {"n": 42}
    assert not second.keys() & {"max_tokens", "max_completion_tokens"}


def test_a_refusal_inside_the_stream_is_the_callers_mistake():
    reply = [{"error": {"object": "error", "message": "Invalid grammar.", "code": 400}}]
    with pytest.raises(InputError, match="Invalid grammar"):
        generate(lambda _: reply, Regex("a"), "sglang")


@pytest.mark.parametrize(
    "pieces",
    [
        ["```json\n", '{"n": ', "42", "}\n```"],
        ['Here:\r\n```\r\n{"n": ', "42", "}\r\n```\r\nDone."],
        ["<think>```\n1\n```</think>", '\n{"n": ', "42", "}"],
    ],
)
def test_json_is_taken_out_of_a_fence_and_nothing_else_is_shown(pieces):
    with remote(lambda _: chunks(*pieces, logprob=-0.5)) as generator:
        *events, result = generator.stream("42?", ANSWER, method="constrained")
    assert (result.value, len(generator.server.bodies)) == ({"n": 42}, 1)
    assert all(isinstance(event, OutputText) for event in events)
    assert "".join(event.text for event in events) == result.text == '{"n": 42}'
    assert chances(result) == pytest.approx({"/n": math.exp(-0.5)})


def test_two_fences_are_no_answer():
    with pytest.raises(OutputError, match="3 attempts"):
        generate(lambda _: chunks('```\n{"n": 7}\n```\nor\n```\n{"n": 42}\n```'))


@pytest.mark.parametrize(
    ("text", "output_type", "output"),
    [
        ('```json\n{"answer": "e"}\n```', Choice("e", "f"), "e"),
        ('{"answer": "\\u00e9"}', Choice("é", "f"), "é"),
        ('{"answer": ""}', Choice("", "f"), ""),
        ('{"why": "x", "answer": [7], "sure": true}', list[int], "[7]"),
        ('"f"', Choice("e", "f"), "f"),
        ("f\n", Choice("e", "f"), "f"),
        ('{"answer": [0.12345678901234567890123]}', list[float], "[0.12345678901234567890123]"),
    ],
)
def test_a_wrapped_value_comes_out_as_it_was_written(text, output_type, output):
    result, bodies = generate(lambda _: chunks(*text, logprob=-0.1), output_type, mend=False)
    assert (result.text, len(bodies)) == (output, 1)


@pytest.mark.parametrize(
    "text", ['{"other": {"answer": 7}}', '{"a": {"answer": 7}, "answer": "x"}', '{"answer": 7']
)
def test_only_the_roots_value_is_unwrapped(text):
    with pytest.raises(OutputError):
        generate(lambda _: chunks(text), int, mend=False)


@pytest.mark.parametrize("output_type", [None, ANSWER])
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (
            [{"choices": [{"delta": {"refusal": p}}]} for p in ("I will", " not.")] + chunks(),
            "I will not",
        ),
        (chunks("{", finish="content_filter"), "content_filter"),
        (chunks(finish="content_filter: PROHIBITED_CONTENT"), "PROHIBITED_CONTENT"),
        (error("It breaks a policy.", code="content_filter"), "breaks a policy"),
        (error('Your input was flagged for "violence".', 403), "violence"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_keeps_its_reason_and_is_not_retried(reply, reason, output_type):
    with remote(lambda _: reply) as generator, pytest.raises(RefusalError, match=reason):
        generator.generate("?", output_type, method="constrained")
    assert len(generator.server.bodies) == 1


def test_json_that_groq_finds_invalid_is_the_models_fault():
    refusal = error("Failed to generate JSON.", code="json_validate_failed", failed_generation="{")
    with pytest.raises(OutputError, match="Failed to generate") as caught:
        generate(lambda _: refusal)
    assert caught.value.text == "{"


def sampled(delta, *pieces):
    entries = [{"token": piece, "logprob": logprob} for piece, logprob in pieces]
    return {"choices": [{"delta": delta, "logprobs": {"content": entries}}]}


@pytest.mark.parametrize("is_late", [False, True])
def test_a_thoughts_logprobs_are_not_the_answers(is_late):
    yes = [("yes", -0.1)]
    reply = [
        sampled({"reasoning_content": "Hm, yes"}, ("Hm,", -5), ("yes", -5)),
        sampled({}, ("</think>", -1), *yes * is_late),
        sampled({"content": "yes"}, *yes * (not is_late)),
        *chunks(),
    ]
    result, _ = generate(lambda _: reply, Choice("yes", "no"), "sglang")
    assert chances(result) == pytest.approx({"": math.exp(-0.1)})


def test_alternatives_are_sorted_counted_and_never_forbidden_ones():
    others = [("c", -3.0), ("never", -9999.0), ("a", -0.1), ("b", -2.0)]
    reply = [sampled({"content": "a"}, ("a", -0.1)), *chunks()]
    listed = [{"token": token, "logprob": logprob} for token, logprob in others]
    reply[0]["choices"][0]["logprobs"]["content"][0]["top_logprobs"] = listed
    for count, expected in [(2, b"ab"), (4, b"abc")]:
        result, (body,) = generate(lambda _: reply, None, top_logprobs=count)
        assert (body["logprobs"], body["top_logprobs"]) == (True, count)
        assert b"".join(data for data, _ in result.tokens[0].alternatives) == expected


def reasoner(needs, respond=answer):
    """Reasons in secret for so many tokens."""

    def reason(body):
        if (budget := body.get("max_tokens") or body["max_completion_tokens"]) > needs:
            return respond(body)
        usage = {"prompt_tokens": 10, "completion_tokens": 0, "total_tokens": 10 + budget}
        return [*chunks(finish="length")[:-1], {"usage": usage}]

    return reason


def test_a_draft_that_hidden_reasoning_ate_is_written_again_with_room():
    result, bodies = generate(reasoner(1500), method="dccd")
    assert [body["max_tokens"] for body in bodies] == [1024, 1024 + 8192, 2048]
    assert (result.draft, result.draft_truncated) == ("It is 42.", False)
    assert (result.usage.prompt_tokens, result.usage.draft_tokens) == (30, 1025)


def test_an_empty_draft_is_never_projected():
    with remote(reasoner(10**6)) as generator, pytest.raises(TruncatedError, match="no draft"):
        generator.generate("42?", ANSWER, method="dccd")
    assert all(map(is_draft, generator.server.bodies))


def test_room_for_reasoning_is_not_for_the_text_nor_for_a_free_reply():
    def respond(body):
        return chunks(*["42 "] * 50) if is_draft(body) else GOOD

    with hosted("openai", reasoner(1500, respond), "o3") as generator:
        result = generator.generate("42?", ANSWER, method="dccd", draft_tokens=5)
        assert generator.generate("?", max_tokens=9).truncated
    assert (result.draft, result.draft_truncated) == ("42 " * 6, True)
    budgets = [body["max_completion_tokens"] for body in generator.server.bodies]
    assert budgets == [5 + 8192, 2048 + 8192, 9]


@pytest.mark.parametrize("needs", [100, 10**6])
def test_one_bad_row_does_not_stop_a_batch_on_a_model_that_must_reason(tmp_path, needs):
    def respond(body):
        prompt = body["messages"][-1]["content"]
        if "Say yes." in json.dumps(body):
            return reasoner(needs, lambda _: chunks('{"answer": "yes"}'))(body)
        return chunks(finish={"1": "abort", "2": "content_filter"}.get(prompt, "stop"))

    (tmp_path / "in.jsonl").write_text("".join(f'{{"prompt": "{n}"}}\n' for n in (1, 2, 3)))
    with stand_in(respond) as server:
        arguments = ["batch", "in.jsonl", "-o", "out.jsonl", "--base-url", server.url]
        done = subprocess.run(
            [sys.executable, "-m", "draftcast", *arguments], cwd=tmp_path, capture_output=True
        )
    assert done.returncode == 1, done.stderr
    aborted, filtered, good = (row.get("error") for row in json_lines(tmp_path / "out.jsonl"))
    assert ("abort" in aborted, "content_filter" in filtered, good) == (True, True, None)


CROWDED = {"error": {"code": 500, "message": "Context size has been exceeded."}}


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("draftcast.engines.remote.engine._CROWDED_PAUSES", (0, 0))


@pytest.mark.usefixtures("no_pauses")
def test_a_request_that_llama_server_crowds_out_goes_on_or_starts_again():
    replies = in_turn(
        [*chunks("It ", "is", finish=None), CROWDED],
        chunks(" 42."),
        [*chunks('{"n": ', "7", finish=None), CROWDED],
        GOOD,
    )
    with remote(replies, "llamacpp") as generator:
        *events, result = generator.stream("7, 42?", ANSWER, method="dccd")
    assert (result.draft, result.value, result.draft_truncated) == ("It is 42.", {"n": 42}, False)
    assert "".join(event.text for event in events if isinstance(event, DraftText)) == result.draft
    _, going_on, first, second = generator.server.bodies
    assert (going_on["messages"][-1]["content"], going_on["max_tokens"]) == ("It is", 1022)
    assert first == second


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.parametrize(("thought", "requests"), [(None, 3), ("Hm", 1)])
def test_a_server_that_stays_crowded_is_the_engines_fault(thought, requests):
    with (
        remote(lambda _: [*chunks(finish=None, thought=thought), CROWDED], "llamacpp") as generator,
        pytest.raises(EngineError, match="so many requests at once"),
    ):
        generator.generate("?", ANSWER, method="dccd")
    assert len(generator.server.bodies) == requests


CROWD = """
import resource, sys
from draftcast import Generator
resource.setrlimit(resource.RLIMIT_NOFILE, (64, int(sys.argv[2])))
with Generator(base_url=sys.argv[1]) as generator:
    print({getattr(r, "text", r) for r in generator.batch(["?"] * 100, concurrency=100)})
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="has no limit on open files")
@pytest.mark.parametrize("hard", [64, 512])
def test_more_requests_than_open_files_all_finish(hard):
    with stand_in(lambda _: chunks("Hi.")) as server:
        command = [sys.executable, "-c", CROWD, server.url, str(hard)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=Path(__file__).parents[1]
        )
    assert done.stdout.split() == ["{'Hi.'}", str(hard)], done.stderr


@pytest.mark.parametrize(
    "marker",
    ["<|turn>", "<turn|>", '<|"|>', "</s>", "<bos>", "[SYSTEM_PROMPT]", "[TOOL_CALLS]", "<<SYS>>"],
)
def test_a_marker_of_any_family_stays_text(marker):
    with remote(lambda body: chunks(*body["messages"][-1]["content"])) as generator:
        assert generator.generate(f"a {marker} [b] <i>").text == f"a {marker} [b] <i>"
    sent = generator.server.bodies[0]["messages"][-1]["content"]
    assert (marker in sent, sent.endswith("[b] <i>")) == (False, True)
