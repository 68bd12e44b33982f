"""The ways to call, and what streams show."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from draftcast import (
    DraftText,
    EngineError,
    Generator,
    InputError,
    OutputError,
    OutputText,
    PromptTooLongError,
    Regex,
    Result,
    Withdrawn,
)
from draftcast.events import PartialValue
from draftcast.method.preview import Preview
from tests.conftest import record
from tests.test_method import Film, dice
from tests.test_scheduler import Endless
from tests.toy import running, says, turns

TEXT = "crème 🍮 天气"
COPY = turns(TEXT, json.dumps({"s": TEXT}, ensure_ascii=False))
QUESTION = {"role": "user", "content": "Q"}
CALL = {"id": "1", "function": {"name": "f", "arguments": "{}"}}


def echo(prompt, reply, vocabulary):
    return says(prompt[len("<|user|>") :].split(b"\n")[0].decode())(prompt, reply, vocabulary)


def shown(events):
    """What a reader has on screen after each event."""
    text, screens = "", []
    for event in events:
        if isinstance(event, Withdrawn):
            text = ""
        elif isinstance(event, OutputText):
            text += event.text
        screens.append(text)
    return screens


def test_a_stream_is_draft_then_output_then_result_in_whole_characters():
    with running(COPY) as generator:
        events = list(generator.stream("?", record(s="string"), method="dccd"))
    types = list(dict.fromkeys(map(type, events)))
    assert types == [DraftText, PartialValue, OutputText, Result]
    assert [event.text for event in events if isinstance(event, DraftText)] == list(TEXT)
    assert shown(events)[-1] == events[-1].text
    assert events[-1].value == {"s": TEXT}


def partial_values(events):
    return [event.value for event in events if isinstance(event, PartialValue)]


def test_partial_values_grow_and_hold_no_half_number_label_or_escape():
    schema = record(s="string", n="integer", kind={"enum": ["ab"]}, more={"type": "array"})
    with running(says(r'{"s": "abcd\né", "n": 123, "kind": "ab", "more": [true]}')) as generator:
        events = list(generator.stream("?", schema, method="constrained", mend=False))
    values = partial_values(events)
    assert values[0] == {}
    assert [value["s"] for value in values if list(value) == ["s"]] == ["abcd", "abcd\n", "abcd\né"]
    assert {value.get("n") for value in values} == {None, 123}
    assert {value.get("kind") for value in values} == {None, "ab"}
    assert values[-1] == events[-1].value


def test_a_withdrawn_value_starts_again():
    with running(turns('{"length": 7}', '{"length": 8}')) as generator:
        events = list(generator.stream("?", Film, method="constrained"))
    assert partial_values(events) == [{}, {"length": 7}, {}, {"length": 8}]


def test_only_json_has_partial_values():
    with running(says("[1]")) as generator:
        for output_type in (None, Regex(".+")):
            events = list(generator.stream("?", output_type, method="constrained"))
            assert (shown(events)[-1], partial_values(events)) == ("[1]", [])


def test_the_partial_values_of_a_long_output_take_linear_work():
    text, events = json.dumps(["x" * 20] * 4000), []
    preview = Preview(events.append, is_json=True)
    for end in range(4, len(text) + 4, 4):
        preview.follow(text[:end])
    preview.show(text, "it is the result")
    assert "".join(event.text for event in events) == text
    sizes = [len(value) for value in partial_values(events)]
    assert partial_values(events)[-1] == json.loads(text)
    assert sum(sizes) < 300 * 4000


def test_a_draft_cut_inside_a_character_drops_the_half():
    with running(turns("a🍮", "1")) as generator:
        assert generator.generate("?", int, method="dccd", draft_tokens=3).draft == "a"


def test_a_stream_never_shows_half_an_enum_value_or_number():
    schema = record(status={"enum": ["disputed", "dispatched"]}, order="integer")
    with running(says('{"status": "dispatched", "order": 0073}')) as generator:
        events = list(generator.stream("?", schema, method="constrained"))
    assert not any(isinstance(event, Withdrawn) for event in events)
    for screen in shown(events):
        assert ("dis" in screen) == ('"dispatched"' in screen)
        assert any(map(str.isdigit, screen)) == ("73" in screen)


def test_a_repaired_attempt_is_withdrawn():
    with running(turns('{"length": 7}', '{"length": 8}')) as generator:
        events = list(generator.stream("?", Film, method="constrained"))
    (withdrawn,) = [event for event in events if isinstance(event, Withdrawn)]
    assert "even" in withdrawn.reason
    assert '{"length": 7}' in shown(events)
    assert shown(events)[-1] == '{"length": 8}'


def test_an_outvoted_or_closed_output_is_replaced():
    with running(dice) as generator:
        events = list(generator.stream("?", int, k=9, seed=3, select="mass"))
        assert shown(events)[-1] == "3"
    with running(says(str([12345] * 50))) as generator:
        events = list(
            generator.stream("?", list[int], method="constrained", max_tokens=40, on_limit="close")
        )
        assert shown(events)[-1] == events[-1].text


def test_a_failed_output_is_withdrawn_before_the_error():
    events = []
    with running(says('{"length": 7}')) as generator, pytest.raises(OutputError):
        events.extend(generator.stream("?", Film, method="constrained", repairs=0))
    assert isinstance(events[-1], Withdrawn)


def test_all_six_calls_agree():
    async def twins(generator):
        streamed = [event async for event in generator.astream("12", int)]
        return [
            await generator.agenerate("12", int),
            streamed[-1],
            *await generator.abatch(["12"], int),
        ]

    with running(echo) as generator:
        results = [generator.generate("12", int), list(generator.stream("12", int))[-1]]
        results += generator.batch(["12"], int) + asyncio.run(twins(generator))
    assert len(results) == 6
    assert {(result.value, result.draft, result.tax) for result in results} == {
        (12, results[0].draft, results[0].tax)
    }


def test_blocking_calls_work_inside_a_running_loop():
    async def notebook(generator):
        return generator.generate("1", int).value, list(generator.stream("2", int))[-1].value

    with running(echo) as generator:
        assert asyncio.run(notebook(generator)) == (1, 2)


def test_threads_share_a_generator():
    with running(echo) as generator, ThreadPoolExecutor(12) as pool:
        values = pool.map(lambda n: generator.generate(str(n), int).value, range(40))
        assert list(values) == list(range(40))


def test_a_failed_prompt_does_not_lose_the_batch():
    with running(echo) as generator:
        first, failed, last = generator.batch(iter(["1", "2" * 9000, "3"]), int)
    assert (first.value, type(failed), last.value) == (1, PromptTooLongError, 3)


def test_chat_messages():
    messages = [
        {"role": "developer", "content": "B"},
        {"role": "user", "content": [{"type": "text", "text": "C"}]},
        {"role": "assistant", "content": "D"},
        {"role": "user", "content": "E"},
    ]
    with running(says("")) as generator:
        generator.generate(messages, system="A")
        assert generator.runtime.text(generator.runtime.prompts[0]) == (
            b"<|system|>A\n\nB<|end|><|user|>C<|end|><|assistant|>D<|end|><|user|>E<|end|><|assistant|>"
        )


@pytest.mark.parametrize(
    ("role", "seen"), [("assistant", b"Q\n\nYour reply so far:\n[1,\n"), ("system", b"Q\n\n[1,<")]
)
def test_what_follows_the_users_turn_joins_it_and_the_value_is_whole(role, seen):
    with running(says("[1, 2]")) as generator:
        messages = [QUESTION, {"role": role, "content": "[1,"}]
        assert generator.generate(messages, list[int], method="constrained").text == "[1, 2]"
        assert seen in generator.runtime.text(generator.runtime.prompts[0])


@pytest.mark.parametrize(
    ("messages", "reply"),
    [
        ([QUESTION, {"role": "assistant", "content": "Once"}], b"Once"),
        ([QUESTION, {"role": "assistant", "content": None}], b""),
        ([{"role": "system", "content": "Q"}], b""),
    ],
)
def test_free_text_takes_a_begun_reply_an_empty_one_and_a_lone_instruction(messages, reply):
    with running(says("")) as generator:
        generator.generate(messages)
        fed = [token for feeds in generator.runtime.passes for f in feeds for token in f.tokens]
        assert generator.runtime.text(fed).startswith(b"<|user|>Q<|end|><|assistant|>" + reply)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        (" ", {}, "empty"),
        (None, {}, "string"),
        ("\ud800", {}, "Unicode"),
        (["text", QUESTION], {}, "role"),
        ([{"role": "assistant", "content": "a"}], {}, "ask nothing"),
        ([QUESTION, {"role": "assistant", "tool_calls": [CALL]}], {}, "Add their results"),
        ([{"role": "system", "content": " "}], {}, "ask nothing"),
        ([{"role": "user", "content": [{"type": "input_audio"}]}], {}, "text"),
        ("?", {"max_token": 5}, "There is no option `max_token`"),
        ("?", {"max_tokens": 0}, "`max_tokens`"),
        ("?", {"k": True}, "`k`"),
        ("?", {"temperature": float("nan")}, "`temperature`"),
        ("?", {"method": "magic"}, "`method`"),
        ("?", {"draft": "d", "k": 2}, "draft"),
    ],
)
def test_bad_input_names_its_cause(prompt, options, message):
    with running(echo) as generator, pytest.raises(InputError, match=message):
        generator.generate(prompt, int, **options)


def test_a_closed_generator_says_so():
    with running(echo) as generator:
        generator.close()
        with pytest.raises(InputError, match="closed"):
            generator.generate("1")


def test_closing_a_generator_fails_its_blocking_calls():
    with running(Endless()) as generator:
        stream = generator.stream("?")
        next(stream)
        generator.close()
        with pytest.raises(EngineError, match="closed"):
            list(stream)


def test_an_unknown_option_is_refused_beside_a_loaded_engine_too():
    with running(echo) as generator, pytest.raises(InputError, match="no option `bogus`"):
        Generator(generator.engine, bogus=1)


def test_a_type_checker_knows_the_value(tmp_path):
    (tmp_path / "use.py").write_text(
        "from typing import assert_type\n"
        "from draftcast import Choice, Generator, Result\n"
        "class Invoice: ...\n"
        "generator = Generator()\n"
        "assert_type(generator.generate('', Invoice, k=2).value, Invoice)\n"
        "assert_type(generator.generate('', list[int]).value, list[int])\n"
        "assert_type(generator.generate('', Choice('a')).value, str)\n"
        "generator.generate('', {'type': 'object'}).value['key']\n"
        "for event in generator.stream('', Invoice):\n"
        "    if isinstance(event, Result):\n"
        "        assert_type(event.value, Invoice)\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "use.py"], capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
