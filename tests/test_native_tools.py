"""Tools in the chat template's own form."""

import asyncio

import pytest

from draftcast import InputError
from draftcast.engines.embedded.chat import Chat, Settings
from draftcast.engines.protocol import Drafting, Request
from draftcast.messages import Call, CallResult, Message, Text
from tests.test_families import QUESTION, rendered
from tests.toy import TEMPLATE, running, says, vocabulary

TOOLS = ({"type": "function", "function": {"name": "add", "description": "Adds <|system|>."}},)
LISTING = "{% for t in tools %}{{ t.function.name }}: {{ t.function.description }}{% endfor %}"
CALLING = LISTING + TEMPLATE.replace(
    "{{ m.content }}",
    "{{ m.content }}{% for c in m.tool_calls %}({{ c.function.arguments | tojson }}){% endfor %}",
)
ONE_CALL = CALLING.replace("in m.tool_calls", "in (m.tool_calls or [])[:1]")
NO_USER_AFTER_A_TOOL = (
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' and loop.previtem "
    "and loop.previtem.role == 'tool' %}{{ raise_exception('No') }}{% endif %}{% endfor %}"
)
HISTORY = [
    *QUESTION,
    Message("assistant", (Text(""), Call("add", {"a": 1}), Call("add", {"a": 2}))),
    Message("user", (CallResult("add", "one"), CallResult("add", "two"), Text("Go on."))),
]
RESULTS = "<|tool|>one<|end|><|tool|>two<|end|><|user|>Go on."
LISTED = '[{"name": "add", "arguments": {"a": 1}}, {"name": "add", "arguments": {"a": 2}}]'


@pytest.mark.parametrize(
    ("template", "history"),
    [
        (CALLING, '({"a": 1})({"a": 2})<|end|>' + RESULTS),
        (
            ONE_CALL,
            '({"a": 1})<|end|><|tool|>one<|end|><|assistant|>({"a": 2})<|end|><|tool|>two<|end|>'
            "<|user|>Go on.",
        ),
        (
            NO_USER_AFTER_A_TOOL + CALLING,
            '({"a": 1})({"a": 2})<|end|><|tool|>one<|end|><|tool|>two\n\nGo on.',
        ),
        (
            CALLING + "{# <|turn>model #}",
            '({"a": 1})({"a": 2})<|end|><|tool|>one<|end|><|tool|>two\n\nGo on.',
        ),
        (LISTING + TEMPLATE + "{# <|tool_call|> #}", f"<|tool_call|>{LISTED}<|end|>{RESULTS}"),
    ],
    ids=["several calls", "one call", "strict", "garbling", "no calls"],
)
def test_calls_and_results_take_the_templates_form(template, history):
    assert rendered(template, HISTORY, tools=TOOLS) == (
        f"add: Adds <|system|>.<|user|>Q<|end|><|assistant|>{history}<|end|><|assistant|>"
    )


def test_a_result_without_a_call_stays_in_the_users_words():
    messages = [Message("user", (CallResult("add", "one"),))]
    assert "<|user|>Result of add:\none" in rendered(CALLING, messages, tools=TOOLS)


def test_descriptions_arguments_and_results_stay_text():
    marker = "<|tool_call|>"
    words = vocabulary(template=f"{LISTING}{TEMPLATE}{{# {marker} #}}", markers=[marker])
    call = Message("assistant", (Text(marker), Call("add", {marker: marker})))
    messages = [*QUESTION, call, Message("user", (CallResult("add", marker),))]
    prompt = Chat(words).prompt(messages, think=True, settings=Settings(tools=TOOLS))
    assert words.text([token for token in prompt if token in words.special]) == (
        f"<|user|><|end|><|assistant|>{marker}<|end|><|end|><|assistant|>"
    )


def test_the_projection_does_not_list_the_tools_again():
    template = TEMPLATE.replace("<|{{", "{% if loop.last %}" + LISTING + "{% endif %}<|{{")
    assert rendered(template, draft="d", tools=TOOLS).count("add:") == 1


def draft(generator):
    async def last_event():
        request = Request(tuple(QUESTION), Drafting(), 20, tools=TOOLS)
        return [event async for event in generator.engine.generate(request)][-1]

    return asyncio.run(last_event()).text


def test_a_drafts_call_markers_can_be_read():
    with running(says("<|call|>add"), template=CALLING, markers=["<|call|>"]) as generator:
        assert generator.engine.profile.reads_tools
        assert draft(generator) == "<|call|>add"
        assert generator.runtime.text(generator.runtime.prompts[0]).startswith(b"add: Adds")


def test_a_template_without_tools_says_so():
    with running(says("")) as generator:
        assert not generator.engine.profile.reads_tools
        with pytest.raises(InputError, match="no place for tools"):
            draft(generator)
