"""Free text: thoughts and markers are left out, and the caller may begin the reply."""

import asyncio
from contextlib import closing

import pytest

from draftcast import InputError
from draftcast.declaring import completed
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.messages import Message
from draftcast.method.free import answer_freely
from draftcast.method.preview import Preview
from draftcast.method.run import Run
from draftcast.options import Options
from draftcast.values.replies import answer_of
from tests.test_families import CLOSED, FINAL, MARKERS, OPENS
from tests.toy import ToyRuntime, running, says, turns

ANALYSIS = "<|channel|>analysis<|message|>"
# What comes before an answer, and after it.
THOUGHTS = [
    ("<think>\nNo.\n</think>\n\n", ""),
    ("\n<think>No.</think>", ""),
    ("[THINK]No.[/THINK]", ""),
    ("<seed:think>No.</seed:think>", ""),
    ("<|channel>thought\nNo.<channel|>", ""),
    (f"{ANALYSIS}No.<|end|><|start|>assistant{FINAL}", ""),
    (f"{ANALYSIS}No.<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>", ""),
    (f"<|channel|>commentary<|message|>No.<|end|><|start|>assistant{FINAL}", ""),
    (FINAL, ""),
    ("<|think|>No.<|end|><|begin|>assistant<|content|>", ""),
    (" to=self<|message|>No.<|eom|><|start|>assistant to=user<|message|>", ""),
    ("<think>No.</think><response>", "</response>"),
]


def spells(script):
    """Here `<|end|>` ends only a message, as it does for models with channels."""
    model = says(script)

    def spelling(prompt, reply, vocabulary):
        logits = model(prompt, reply, vocabulary)
        if script.encode()[len(reply) :].startswith(b"<|end|>"):
            logits[ord("<")] = 9
        return logits

    return spelling


def streamed(model, words=(), *, template=None, **options):
    settings = {"markers": MARKERS} | ({"template": template} if template else {})
    with running(model, words, **settings) as generator:
        *events, result = generator.stream("Hi", **options)
    assert "".join(event.text for event in events) == result.value
    assert b"".join(token.data for token in result.tokens).decode() == result.value
    return result


@pytest.mark.parametrize(("before", "after"), THOUGHTS)
def test_no_family_shows_its_thought(before, after):
    reply = f"{before}Yes, é.{after}"
    assert streamed(spells(reply), stop=["No"]).value == answer_of(reply) == "Yes, é."


@pytest.mark.parametrize("before", [before for before, _ in THOUGHTS if "No." in before])
def test_a_thought_that_is_cut_off_holds_no_answer(before):
    assert answer_of(before.partition("No.")[0] + "No.") == ""


def test_a_drafts_call_keeps_the_header_that_names_it():
    call = '<|channel|>commentary to=functions.add <|constrain|>json<|message|>{"a": 1}'
    assert answer_of(f"{ANALYSIS}Not sub.<|end|><|start|>assistant{call}") == call


def test_a_thought_that_a_servers_prompt_opened_ends_at_its_closing_tag():
    assert answer_of("No.\n</think>\n\nYes.") == answer_of("No.[/THINK]Yes.") == "Yes."


@pytest.mark.parametrize("text", ["[", " <b>", "to", "Write <think> or </think>.", "<response>"])
def test_an_answer_may_look_like_a_marker_or_speak_of_one(text):
    assert streamed(says(text)).value == text


def test_a_stray_marker_is_left_out():
    assert streamed(says("Yes.<|user|> No.")).value == "Yes. No."


def test_a_thought_that_the_prompt_opens_is_left_out_too():
    model = says("<think>\nNo.\n</think>\n\nYes.")
    result = streamed(model, template=OPENS)
    assert (result.value, result.usage.output_tokens) == ("Yes.", len("No.\n_\n\nYes._"))
    result = streamed(model, template=OPENS, max_tokens=2)
    assert (result.value, result.truncated) == ("", True)


def test_a_draft_shows_the_opening_that_the_prompt_wrote():
    model = turns("<think>\nIt is 7, or", f"{CLOSED}7")
    with running(model, template=OPENS) as generator:
        assert generator.generate("7?", int, method="dccd").draft == "<think>\nIt is 7, or"


def test_the_tokens_end_where_a_stop_string_begins():
    result = streamed(says("one two three"), ["one", " two"], stop=["wo"])
    assert [token.data for token in result.tokens] == [b"one", b" t"]
    assert all(token.logprob < 0 for token in result.tokens)


def go_on(runtime, *messages):
    with closing(EmbeddedEngine(runtime)) as engine:
        options = completed(Options, {})
        run = Run(engine, engine, options, print, Preview(lambda _: None))
        return asyncio.run(answer_freely(messages, run)).value


def test_a_begun_reply_goes_on_without_a_thought_and_its_markers_stay_text():
    begun = "The tag <|user|>"
    runtime = ToyRuntime(says(f"{CLOSED}{begun} opens a turn."), template=OPENS)
    rest = go_on(runtime, Message.of("user", "Hi"), Message.of("assistant", begun))
    assert rest == " opens a turn."
    read = [token for feeds in runtime.passes for feed in feeds for token in feed.tokens]
    assert read.count(runtime.vocabulary.pieces.index(b"<|user|>")) == 1


def test_a_begun_reply_needs_something_to_reply_to():
    with pytest.raises(InputError, match="one before it"):
        go_on(ToyRuntime(says("")), Message.of("assistant", "Hi"))
