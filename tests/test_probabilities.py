"""The probabilities of whole labels."""

import math

import pytest

from draftcast import Choice
from draftcast.constraints import compile_constraint
from draftcast.engines.protocol import Token
from draftcast.method.output import Output
from tests.conftest import kinds, record
from tests.toy import END, generate, running, says, weights

WORDS = ["card", "_lost", "_late", "pin", "Pin", ' "', " true", " false", " null"]
LABELS = ["card_lost", "card_late", "pin"]


def branching(tables, script=""):
    """Past `script`, a model with these next tokens after each reply; else it closes."""

    def model(prompt, reply, vocabulary):
        if len(reply) < len(script):
            return says(script)(prompt, reply, vocabulary)
        text = reply.decode()[len(script) :]
        closer = END if not script or text.endswith("}") else "}"
        closer = '"' if reply.count(b'"') % 2 else closer
        return weights(vocabulary, tables.get(text, {closer: 1}), rest=1e-12)

    return model


def cards(lost):
    return {"": {"card": 0.6, "pin": 0.4}, "card": {"_lost": lost, "_late": 1 - lost}}


@pytest.mark.parametrize("mend", [True, False])
def test_labels_that_begin_alike_are_told_apart(mend):
    result = generate(branching(cards(0.75)), Choice(LABELS), WORDS, mend=mend)
    assert (result.value, kinds(result)) == ("card_lost", [])
    expected = {"card_lost": 0.45, "pin": 0.4, "card_late": 0.15}
    assert result.probabilities == {"": pytest.approx(expected, abs=1e-4)}
    assert list(result.probabilities[""]) == list(expected)


def test_a_branch_that_was_not_taken_is_weighed_too():
    tables = cards(0.75) | {"": {"card": 0.2, "pin": 0.8}}
    found = generate(branching(tables), Choice(LABELS), WORDS).probabilities[""]
    assert found == pytest.approx({"pin": 0.8, "card_lost": 0.15, "card_late": 0.05}, abs=1e-4)


def test_the_likeliest_whole_label_wins_unless_the_mask_alone_decides():
    model = branching(cards(0.55), '{"s": "')
    schema = record(s={"enum": LABELS})
    result = generate(model, schema, WORDS)
    assert (result.value, kinds(result)) == ({"s": "pin"}, ["rescored"])
    assert result.probabilities["/s"]["pin"] == pytest.approx(0.4, abs=1e-3)
    assert generate(model, schema, WORDS, mend=False).value == {"s": "card_lost"}


def test_a_capital_counts_for_its_label():
    tables = cards(1.0) | {"": {"Pin": 0.7, "card": 0.2, "pin": 0.1}}
    result = generate(branching(tables), Choice(LABELS), WORDS)
    assert (result.value, result.probabilities[""]["pin"]) == ("pin", pytest.approx(0.8, abs=1e-3))


def test_a_label_that_begins_another_counts_only_where_the_model_stops():
    tables = {"": {"card": 1}, "card": {END: 0.7, "_lost": 0.3}}
    found = generate(branching(tables), Choice("card", "card_lost"), WORDS).probabilities[""]
    assert found == pytest.approx({"card": 0.7, "card_lost": 0.3}, abs=1e-4)


def test_booleans_and_null_are_named_as_json_names_them():
    model = branching({"": {" true": 0.6, " false": 0.3, " null": 0.1}}, '{"b":')
    result = generate(model, record(b={"type": ["boolean", "null"]}), WORDS)
    expected = {"true": 0.6, "false": 0.3, "null": 0.1}
    assert result.to_dict()["probabilities"] == {"/b": pytest.approx(expected, abs=1e-4)}
    assert generate(branching({"": {" true": 0.9, " false": 0.1}}), bool, WORDS).probabilities == {
        "": pytest.approx({"true": 0.9, "false": 0.1}, abs=1e-4)
    }


def test_each_item_of_a_list_has_its_own_and_other_values_have_none():
    schema = record(name="string", tags={"type": "array", "items": {"enum": LABELS}})
    result = generate(says('{"name": "x", "tags": ["pin","card_late"]}'), schema, WORDS, mend=False)
    likeliest = {name: next(iter(shares)) for name, shares in result.probabilities.items()}
    assert likeliest == {"/tags/0": "pin", "/tags/1": "card_late"}


def test_more_labels_cost_no_more_passes():
    def read(count):
        labels = [*LABELS, *(f"{letter}{n}" for letter in "xyz" for n in range(count))]
        with running(branching(cards(0.75)), WORDS, context=16_384) as generator:
            result = generator.generate("?", Choice(labels), method="constrained")
            assert list(result.probabilities[""])[:3] == ["card_lost", "pin", "card_late"]
            assert len(result.probabilities[""]) == len(labels)
            assert sum(result.probabilities[""].values()) == pytest.approx(1)
            return generator.runtime.tokens_read - result.usage.prompt_tokens

    assert read(300) <= read(1) + 3 <= 12


def served(*steps):
    def token(taken, table):
        listed = tuple((text.encode(), math.log(p)) for text, p in table.items())
        return Token(taken.encode(), math.log(table.get(taken, 1)), alternatives=listed)

    return [
        token(*step) if isinstance(step, tuple) else Token(step.encode(), 0.0) for step in steps
    ]


def test_a_server_gives_what_its_alternatives_allow():
    constraint = compile_constraint(record(s={"enum": LABELS}))
    tokens = served(
        '{"s":', ' "', ("pin", {"pin": 0.6, "card": 0.2, "card_late": 0.1, "dog": 0.1}), '"}', ""
    )
    expected = {"pin": 6 / 9, "card_late": 2 / 9, "card_lost": 1 / 9}
    assert Output(constraint, tokens).fields[0].probabilities == pytest.approx(expected)

    tokens = served("card", ("", {"": 0.8, "_lost": 0.2}))
    found = Output(compile_constraint(Choice("card", "card_lost")), tokens).fields[0]
    assert found.probabilities == pytest.approx({"card": 0.8, "card_lost": 0.2})


def test_a_server_without_alternatives_gives_null():
    (found,) = Output(compile_constraint(Choice(LABELS)), served("pin", "")).fields
    assert (found.has_rivals, found.probabilities) == (True, None)
