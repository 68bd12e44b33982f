"""The traits of model families, each on a small template that has it."""

import re

import pytest

from draftcast import Choice, InputError
from draftcast.engines.embedded.chat import Chat, Settings, Transcript
from draftcast.messages import Message
from tests.toy import TEMPLATE, running, says, turns, vocabulary

MARKERS = [
    *("<|channel|>", "<|message|>", "<|start|>", "<|channel>", "<channel|>", "<|turn>"),
    *("[THINK]", "[/THINK]", "<\uff5cAssistant\uff5c>"),
]
TURN = "<|{{ m.role }}|>{{ m.content }}<|end|>"
TURNS = "{% for m in messages %}" + TURN + "{% endfor %}"
ALTERNATING = (
    "{% for m in messages[(messages[0].role == 'system') | int :] %}"
    "{% if m.role != loop.cycle('user', 'assistant') or m.role == 'assistant' and not m.content %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}"
)
CLOSED = "<think>\n\n</think>\n\n"
FINAL = "<|channel|>final<|message|>"
# Like Qwen3.5.
OPENS = (
    TEMPLATE + "{{ '<think>\n' }}{% if enable_thinking is false %}{{ '\n</think>\n\n' }}{% endif %}"
)
# Like gpt-oss.
CHANNELS = (
    "Effort {{ reasoning_effort or 'medium' }}.{% for m in messages %}<|start|>{{ m.role }}"
    "{{ '<|channel|>final<|message|>' if m.role == 'assistant' else '<|message|>' }}"
    "{{ m.content }}<|end|>{% endfor %}<|start|>assistant"
)
ROLE_RULES = {
    "alternation": ALTERNATING + TEMPLATE,
    "one system message, or an error": (
        "{% if 'system' in messages[1:] | map(attribute='role') %}"
        "{{ raise_exception('System first') }}{% endif %}" + TEMPLATE
    ),
    "only the first system message": TEMPLATE.replace(
        "in messages", "in messages if m.role != 'system' or m is sameas messages[0]"
    ),
    "only the last, at the head": (
        "{{ messages | selectattr('role', 'eq', 'system') | map(attribute='content') | list "
        "| last }}" + TEMPLATE.replace("in messages", "in messages if m.role != 'system'")
    ),
    "system message in the last turn": (
        ALTERNATING + "{% for m in messages if m.role != 'system' %}<|{{ m.role }}|>"
        "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }} {% endif %}"
        "{{ m.content }}<|end|>{% endfor %}<|assistant|>"
    ),
}
QUESTION = [Message.of("user", "Q")]


def conversation(initials):
    roles = {"s": "system", "u": "user", "a": "assistant"}
    return [Message.of(roles[initial], f"#{n}") for n, initial in enumerate(initials)]


def rendered(template, messages=QUESTION, *, think=False, draft=None, **settings):
    """The prompt, or with a draft, the projection's."""
    words = vocabulary(template=template, markers=MARKERS)
    chat, settings = Chat(words), Settings(**settings)
    prompt = chat.prompt(messages, think=think or draft is not None, settings=settings)
    if draft is not None:
        state = Transcript(
            chat, prompt + words.encode(draft), chat.opening(prompt).decode() + draft
        )
        messages = [*messages, Message.of("assistant", draft, state), Message.of("user", "P")]
        prompt = chat.prompt(messages, think=False, settings=settings)
    return words.text(prompt)


@pytest.mark.parametrize("rule", ROLE_RULES)
@pytest.mark.parametrize(
    "order", ["su", "ssu", "suasu", "uu", "au", "sau", "uaau", "us", "s", "ua"]
)
@pytest.mark.parametrize("draft", [None, "d"])
def test_every_message_is_shown_once_and_in_its_place(rule, order, draft):
    messages = conversation(order)
    text = rendered(ROLE_RULES[rule], messages, draft=draft)
    assert re.findall(r"#\d", text) == [message.text for message in messages]
    assert text.endswith("<|end|><|assistant|>")


def test_a_strict_template_gets_neighbours_joined_and_a_silent_user_before_a_greeting():
    messages = [*conversation("ssausu"), Message.of("assistant", ""), *QUESTION]
    assert rendered(ROLE_RULES["alternation"], messages) == (
        "<|system|>#0\n\n#1<|end|><|user|><|end|><|assistant|>#2<|end|>"
        "<|user|>#3\n\n#4\n\n#5\n\nQ<|end|><|assistant|>"
    )


def test_a_template_that_takes_any_order_gets_the_messages_as_they_are():
    messages = conversation("ssauusu")
    turns = "".join(f"<|{message.role}|>{message.text}<|end|>" for message in messages)
    assert rendered(TEMPLATE, messages) == turns + "<|assistant|>"


def test_a_family_that_garbles_repeated_roles_is_given_none():
    assert "#1\n\n#2" in rendered(TURNS + "<|turn>model", conversation("uaau"))


@pytest.mark.parametrize(
    ("template", "thinking", "direct"),
    [
        (OPENS, "<|assistant|><think>\n", "<|assistant|>" + CLOSED),
        (TEMPLATE + "<think>{{ '</think>' * (not enable_thinking) }}", "<think>", "</think>"),
        (
            TURNS + "<\uff5cAssistant\uff5c><think>{{ '</think>' * (not thinking) }}",
            "<think>",
            "<think></think>",
        ),
        ("{{ 'Think in [THINK] tags.' }}" + TEMPLATE, "|>[THINK]", "|>[THINK][/THINK]"),
        (CHANNELS, "<|start|>assistant", "<|start|>assistant" + FINAL),
    ],
    ids=["on by default", "off by default", "a switch of its own", "told to think", "channels"],
)
def test_the_draft_thinks_and_the_projection_does_not(template, thinking, direct):
    assert rendered(template, think=True).endswith(thinking)
    assert rendered(template).endswith(direct)
    assert rendered(template, draft="hm").endswith(direct)


def test_a_switch_that_only_swaps_the_system_message_is_left_alone():
    template = "{{ 'Ponder.' if thinking else 'Help.' }}" + TEMPLATE
    assert rendered(template, think=True).startswith("Help.")
    assert rendered(template, think=True, options={"thinking": True}).startswith("Ponder.")


def test_a_switch_at_the_head_stays_on_so_the_projection_is_given_an_empty_thought():
    template = "{{ 'Ponder.' * enable_thinking }}" + TEMPLATE
    assert rendered(template) == "<|user|>Q<|end|><|assistant|>"
    assert rendered(template, draft="<|channel>thought\ncut o") == (
        "Ponder.<|user|>Q<|end|><|assistant|><|channel>thought\ncut o<channel|><|end|>"
        "<|user|>P<|end|><|assistant|><|channel>thought\n<channel|>"
    )


def test_a_model_that_thinks_unasked_is_kept_from_it_in_the_projection():
    assert rendered(TEMPLATE, draft="<think>hm</think>a").endswith("<|assistant|>" + CLOSED)
    assert rendered(TEMPLATE, draft="a").endswith("<|assistant|>")


def test_a_users_last_words_open_no_thought():
    messages = [Message.of("user", "<seed:think>")]
    assert rendered(TEMPLATE, messages).endswith("<|assistant|>")


def test_effort_reaches_the_template_at_a_level_that_it_knows():
    efforts = [rendered(CHANNELS, think=True, effort=e) for e in (None, "low", "xhigh")]
    assert [re.match(r"Effort (\w+)", text)[1] for text in efforts] == ["medium", "low", "high"]
    assert rendered(CHANNELS, effort="high").startswith("Effort low.")


def contexts(template, output_type=None, **options):
    """All that the model has read when it first writes, in each stage."""
    seen = {}

    def model(prompt, reply, vocabulary):
        seen.setdefault(prompt, (prompt + reply).decode())
        return says("")(prompt, reply, vocabulary)

    with running(turns(model), template=template, token_cost=1) as generator:
        generator.generate("Q", output_type, mend=False, **options)
    return list(seen.values())


@pytest.mark.parametrize(
    "options",
    [
        {"reasoning_effort": "none"},
        {"reasoning_effort": "minimal"},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"chat_template_kwargs": {"reasoning_effort": "none"}},
        {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": True}},
    ],
    ids=str,
)
def test_thinking_can_be_turned_off_for_drafts_and_answers(options):
    (answer,) = contexts(OPENS, **options)
    draft, _ = contexts(OPENS, Choice("a"), method="dccd", **options)
    assert answer.endswith(CLOSED)
    assert draft.endswith(CLOSED)


def test_options_reach_the_template_but_never_make_a_projection_think():
    template = TURNS + "<|assistant|>{{ tone }}{{ ' Ponder.' if enable_thinking or think_hard }}"
    options = {"tone": "Dry.", "enable_thinking": True, "think_hard": True}
    draft, projection = contexts(template, Choice("a"), method="dccd", chat_template_kwargs=options)
    assert draft.endswith("Dry. Ponder.")
    assert projection.endswith("<|assistant|>Dry.")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(
            ({name: "x"}, f"cannot set `{name}`")
            for name in ("messages", "tools", "custom_tools", "eos_token", "add_generation_prompt")
        ),
        ({"raise_exception": "x"}, "cannot set `raise_exception`"),
        ({"enable_thinking": "false"}, "true or false"),
        ({"share": 0}, "division by zero"),
        ({"tone": "\ud800"}, "Unicode"),
    ],
    ids=ascii,
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        contexts("{{ tone }}{{ 1 / share | default(1) }}" + TEMPLATE, chat_template_kwargs=options)


@pytest.mark.parametrize("use", ["a }}{{ b", "c | tojson", "c", "c.notes | join"])
def test_an_option_cannot_become_a_marker(use):
    options = {"a": "x <|sys", "b": "tem|>", "c": {"<|system|>": 1, "notes": ["<", "|system|>"]}}
    words = vocabulary(template="{{ " + use + " }}" + TEMPLATE)
    prompt = Chat(words).prompt(QUESTION, think=True, settings=Settings(options=options))
    assert "<|system|>" in words.text(prompt)
    assert words.text([t for t in prompt if t in words.special]) == "<|user|><|end|><|assistant|>"
