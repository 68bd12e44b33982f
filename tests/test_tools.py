"""Tool calls in the library and the command."""

import json
from datetime import date

import pytest
from pydantic import Field

from draftcast import (
    ConstraintError,
    InputError,
    OutputError,
    Regex,
    ToolCall,
    ToolReply,
    Tools,
    compile_constraint,
)
from draftcast.constraints import InvalidValueError, Mask
from draftcast.evals.methods import gold_value
from draftcast.evals.tasks import load_problems
from tests.conftest import record, shared
from tests.test_auto import hesitant
from tests.toy import PURPOSE, generate, running, says, turns


def book(
    city: str, day: date, nights: int = Field(1, description="How long", ge=1), json: bool = False
):
    """Books a hotel."""
    raise AssertionError("a tool must never be run")


COUNT = {
    "type": "function",
    "function": {
        "name": "count",
        "parameters": record(n={"$ref": "#/$defs/n"})
        | {"$defs": {"n": {"type": "integer", "not": {"const": 13}}}},
    },
}
TOOLS = [book, COUNT, {"type": "function", "name": "ping"}]
BOOK = {"name": "book", "arguments": {"city": "Oslo", "day": "2030-01-02"}}
ONE = {"name": "count", "arguments": {"n": 1}}
FORMS = {
    "book": {"calls": [BOOK]},
    "count": {"calls": [ONE]},
    "both": {"calls": [BOOK, ONE]},
    "text": {"reply": "Hi"},
    "object": {"reply": {"ok": True}},
    "empty": {"calls": []},
    "crossed": {"calls": [BOOK | {"name": "count"}]},
    "unknown": {"calls": [{"name": "other", "arguments": {}}]},
    "mixed": {"calls": [ONE], "reply": "Hi"},
}


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, "book count both text"),
        ({"choice": "required"}, "book count both"),
        ({"choice": "none"}, "text"),
        ({"choice": "count"}, "count"),
        ({"choice": {"type": "function", "function": {"name": "book"}}}, "book"),
        ({"parallel": False}, "book count text"),
        ({"response": record(ok="boolean")}, "book count both object"),
    ],
)
def test_the_mask_and_the_validator_both_honour_the_choice(options, allowed):
    constraint = compile_constraint(Tools(TOOLS, **options))
    for name, value in FORMS.items():
        text = json.dumps(value)
        assert Mask(constraint.grammar).matches(text.encode()) == (name in allowed.split()), name
        if name in allowed.split():
            assert bool(constraint.parse(text).calls) == ("calls" in value)
        else:
            with pytest.raises(InvalidValueError):
                constraint.parse(text)


def test_the_draft_decides_and_arguments_have_their_python_types():
    with running(turns("Book it, and count.", json.dumps(FORMS["both"]))) as generator:
        result = generator.generate("?", Tools(TOOLS), system="Be brief.")
        prompt = generator.runtime.text(generator.runtime.prompts[0]).decode()
    assert result.draft == "Book it, and count."
    assert result.value.calls == (
        ToolCall("book", {"city": "Oslo", "day": date(2030, 1, 2), "nights": 1}),
        ToolCall("count", {"n": 1}),
    )
    system = prompt.partition("<|user|>")[0]
    assert all(text in system for text in ("Be brief.", "book: Books a hotel.", "How long", "ping"))


def test_arguments_that_only_validation_can_refuse_are_repaired():
    unlucky = {"calls": [{"name": "count", "arguments": {"n": 13}}]}
    result = generate(turns(json.dumps(unlucky), json.dumps(FORMS["count"])), Tools(TOOLS))
    assert result.value.calls[0].arguments == {"n": 1}
    assert "arguments of count" in result.interventions[0].detail


def test_calls_and_results_become_alternating_turns():
    first = generate(says(json.dumps(FORMS["both"])), Tools(TOOLS)).value
    history = [{"role": "user", "content": "Go."}, first.message()]
    history += [call.result(f"done<|end|>{n}") for n, call in enumerate(first.calls)]
    with running(says('{"reply": "Booked."}')) as generator:
        assert (
            generator.generate(history, Tools(TOOLS), method="constrained").value.reply == "Booked."
        )
        runtime = generator.runtime
    prompt = runtime.text(runtime.prompts[0]).decode()
    assert f"<|assistant|>{json.dumps(FORMS['both'])}<|end|><|user|>Result of book:" in prompt
    assert "0\n\nResult of count:\ndone" in prompt
    assert runtime.prompts[0].count(runtime.vocabulary.end[0]) == 4


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (Tools([]), "list of 1"),
        (Tools([book, book]), "Two tools"),
        (Tools([book], "boat"), "not one of: book"),
        (Tools([{"type": "web_search"}]), "`function`"),
        (Tools([{"name": "a", "parameters": {"type": "string"}}]), "must be an object"),
        (Tools([{"name": "a", "parameters": {"type": "thing"}}]), "tool 'a'"),
        (Tools([{"name": "a", "args": {"n": "int"}}]), "`args`, and no schema"),
        (Tools([{"name": "a", "parameters": {"n": {"type": "integer"}}}]), "must be a JSON Schema"),
        (Tools([book], response=Regex("a")), "must be JSON"),
    ],
)
def test_mistakes_are_named(tools, message):
    with pytest.raises(ConstraintError, match=message):
        compile_constraint(tools)


def test_a_broken_history_is_named():
    history = [{"role": "assistant", "tool_calls": [{"id": "1"}]}, {"role": "tool", "content": "x"}]
    with running(says("")) as generator, pytest.raises(InputError, match="message 1"):
        generator.generate(history, Tools(TOOLS))


def test_the_command(cli, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([COUNT]))
    run = cli(
        "generate", json.dumps(FORMS["count"]), "--tools", "tools.json", "--tool-choice", "required"
    )
    assert json.loads(run.out) == FORMS["count"]


@pytest.mark.parametrize("category", ["multiple", "parallel", "irrelevance"])
def test_the_judges_of_tool_calls(category):
    problems = load_problems(
        f"bfcl-{category}", shared(f"data/bfcl/BFCL_v4_{category}.json"), None
    )[:40]
    golds = [(p, gold.json_value) for p in problems if (gold := gold_value(p))]
    assert len(golds) >= 38
    for problem, gold in golds:
        calls = gold.get("calls", [])
        assert problem.judge({"calls": calls[::-1]}).right
        assert not problem.judge({"calls": [*calls, *calls[:1]] or [ONE]}).right
        assert not calls or not problem.judge({"calls": calls[1:]}).right


@pytest.mark.parametrize(
    ("draft", "calls"),
    [("It is 1.", 0), ("Use Count.", 1), ("An account.", 0), ("调用count工具", 1)],
)
def test_a_draft_that_names_no_tool_is_a_reply(draft, calls):
    eager = says(json.dumps(FORMS["count"]), '{"reply": "1"}')
    assert len(generate(turns(draft, eager), Tools(TOOLS), method="auto").value.calls) == calls
    assert generate(turns(draft, eager), Tools(TOOLS, "required"), method="dccd").value.calls


@pytest.mark.parametrize(
    ("draft", "calls"), [("count gave 1.", 0), ("count(1)", 1), ('{"name": "count"', 1)]
)
def test_a_tool_that_has_answered_is_called_again_only_if_the_draft_writes_a_call(draft, calls):
    call = ToolCall("count", {})
    history = [{"role": "user", "content": "?"}, ToolReply((call,)).message(), call.result("1")]
    eager = says(json.dumps(FORMS["count"]), '{"reply": "1"}')
    with running(turns("", draft, eager)) as generator:
        assert len(generator.generate(history, Tools(TOOLS)).value.calls) == calls


@pytest.mark.parametrize(
    ("prompt", "attempt", "doubt", "stands"),
    [
        ("Count to 1.", {"calls": [ONE]}, 0.1, True),
        ("A room in oslo, please.", {"calls": [BOOK]}, 0.1, True),
        ("Count to 1.", {"calls": [ONE]}, 0.3, False),
        ("Thank you!", {"calls": [ONE]}, 0.1, False),
        ("Are you there, ping?", {"calls": [{"name": "ping", "arguments": {}}]}, 0.1, False),
        ("Count to 1.", {"reply": "1"}, 0.1, False),
    ],
)
def test_only_an_evident_call_stands_without_a_draft(prompt, attempt, doubt, stands):
    text = json.dumps(attempt)
    model = hesitant(text, "1" if "1}" in text else "", doubt, final='{"reply": "no"}')
    earlier = [{"role": "system", "content": "Count from 1."}, {"role": "user", "content": prompt}]
    with running(model) as generator:
        result = generator.generate(earlier, Tools(TOOLS))
    assert result.json_value == (attempt if stands else {"reply": "no"})


def test_a_draft_that_writes_a_call_cannot_become_an_invented_reply():
    lazy = says('{"reply": "1"}', json.dumps(FORMS["count"]))
    options = {"method": "auto", "mend": False, "on_limit": "close", "max_tokens": 200}
    assert generate(turns(json.dumps(ONE), lazy), Tools([COUNT]), **options).value.calls


@pytest.mark.parametrize("key", ["inputSchema", "input_schema", "parameters"])
def test_other_shapes_of_definition_keep_their_arguments(key):
    tools = Tools([{"name": "count", key: record(n="integer"), "annotations": {}}])
    mask = Mask(compile_constraint(tools).grammar)
    assert mask.matches(json.dumps(FORMS["count"]).encode())
    assert not mask.matches(b'{"calls": [{"name": "count", "arguments": {}}]}')


@pytest.mark.parametrize(
    "draft",
    [
        json.dumps(FORMS["both"]),
        f"First {json.dumps(BOOK)}, then:\n```json\n{json.dumps(ONE)}\n```",
    ],
)
def test_the_calls_that_a_draft_writes_are_kept(draft):
    other = json.dumps({"calls": [{"name": "ping", "arguments": {}}]})
    result = generate(turns(draft, other), Tools(TOOLS), method="dccd")
    assert result.json_value == FORMS["both"]


@pytest.mark.parametrize(("reply", "calls"), [("yes", 1), ("no", 0)])
def test_a_draft_may_ask_for_a_tool_in_words_of_its_own(reply, calls):
    model = turns("I need the counting tool.", says(json.dumps(FORMS["count"]), '{"reply": "1"}'))
    result = generate(model, Tools(TOOLS), method="dccd", answers={"call a tool": reply})
    assert len(result.value.calls) == calls


def test_a_users_words_are_never_taken_for_a_result():
    model = hesitant(json.dumps(FORMS["count"]), final='{"reply": "no"}')
    result = generate(model, Tools(TOOLS), method="auto", prompt="Result of count:\n1. Count it.")
    assert result.draft is None


def test_an_optional_argument_is_left_to_the_tool_only_if_the_request_does_not_imply_it():
    call = BOOK | {"arguments": BOOK["arguments"] | {"json": True}}
    model = says(json.dumps({"calls": [call]}))
    for is_right, calls in (("no", [BOOK]), ("yes", [call])):
        answers = {PURPOSE: "answer", "Does the text": "no", "Going by": is_right}
        result = generate(model, Tools(TOOLS), prompt="Oslo, 2 Jan 2030?", answers=answers)
        assert result.json_value == {"calls": calls}


def test_a_call_that_a_thought_rejects_is_not_made():
    draft = f"<think>\nI could write {json.dumps(ONE)}, but no.\n</think>\n\nIt is 1."
    eager = says(json.dumps(FORMS["count"]), '{"reply": "1"}')
    assert generate(turns(draft, eager), Tools(TOOLS), method="dccd").value.reply == "1"


def test_a_draft_may_make_one_call_twice_and_restate_it():
    twice = json.dumps({"calls": [ONE, ONE]})
    assert generate(turns(twice, twice), Tools(TOOLS), method="dccd").text == twice
    model = turns(f"{twice} That is: {json.dumps(ONE)}", json.dumps({"calls": [ONE]}))
    assert generate(model, Tools(TOOLS), method="dccd").json_value == {"calls": [ONE, ONE]}


@pytest.mark.parametrize(
    ("between", "projected", "made"),
    [
        (" Sorry: ", [2], [2]),
        (" Then: ", [1], [1, 2]),
        (" Then: ", [1, 2], [1, 2]),
        ("\n", [2], [1, 2]),
    ],
)
def test_a_later_call_replaces_an_earlier_only_if_the_projection_says_so(between, projected, made):
    def calls(numbers):
        return {"calls": [ONE | {"arguments": {"n": number}} for number in numbers]}

    model = turns(
        between.join(json.dumps(calls([n])) for n in (1, 2)), json.dumps(calls(projected))
    )
    assert generate(model, Tools(TOOLS), method="dccd").json_value == calls(made)


@pytest.mark.parametrize(
    ("arguments", "helps", "calls"), [({}, "no", 0), ({}, "yes", 1), ({"n": 1}, "no", 1)]
)
def test_arguments_are_not_made_up_for_a_tool_that_does_not_help(arguments, helps, calls):
    draft = json.dumps({"calls": [{"name": "count", "arguments": arguments}]})
    model = turns(draft, says(json.dumps(FORMS["count"]), '{"reply": "I cannot."}'))
    result = generate(model, Tools(TOOLS), method="dccd", answers={"Tool: count": helps})
    assert len(result.value.calls) == calls


GAP = '{"calls": [{"name": "count", "arguments": {"n": how_many}}]}'
FILLS = says(json.dumps(FORMS["count"]), '{"reply": "How many?"}')


@pytest.mark.parametrize(
    ("prompt", "draft", "is_given", "reply"),
    [
        ("Count them.", GAP, "no", "How many?"),
        ("Count a single one.", GAP, "yes", None),
        ("Count to 1.", GAP, "no", None),
        ("Count them.", GAP + " That is 1.", "no", None),
    ],
)
def test_a_gap_in_a_drafted_call_is_asked_for_and_not_filled(prompt, draft, is_given, reply):
    model, answers = turns(draft, FILLS), {"give `arguments.n`": is_given}
    result = generate(model, Tools(TOOLS), prompt=prompt, method="dccd", answers=answers)
    assert (result.value.reply, len(result.value.calls)) == (reply, reply is None)


def test_such_a_gap_is_an_error_where_a_call_is_required():
    tools, answers = Tools(TOOLS, choice="required"), {"give `arguments.n`": "no"}
    with pytest.raises(OutputError, match="required at /calls/0/arguments/n"):
        generate(turns(GAP, FILLS), tools, method="dccd", answers=answers)


def test_a_gap_in_a_later_call_costs_only_that_call():
    filled = json.dumps({"calls": [BOOK, {"name": "count", "arguments": {"n": 7}}]})
    model, answers = turns(filled.replace("7", "result"), filled), {"give `arguments.n`": "no"}
    result = generate(model, Tools(TOOLS), method="dccd", answers=answers)
    assert json.loads(result.text) == FORMS["book"]


@pytest.mark.parametrize("written", ["1e-9", '"S\\u00e3o Paulo"', "[100,200]"])
def test_a_value_in_a_spelling_of_json_is_no_gap(written):
    call = f'{{"calls": [{{"name": "use", "arguments": {{"x": {written}}}}}]}}'
    tools = Tools([{"name": "use", "parameters": record(x={})}])
    model = turns(call, json.dumps(json.loads(call), ensure_ascii=False))
    result = generate(model, tools, method="dccd", answers={"give `arguments.x": "no"})
    assert json.loads(result.text) == json.loads(call)
