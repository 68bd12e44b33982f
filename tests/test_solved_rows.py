"""Shared text, examples, and the embedder's part in choosing examples and labels."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

from draftcast import Choice, InputError, ModelError, Prompts, similarity
from tests.conftest import record
from tests.toy import PURPOSE, generate, running, says, turns, weights

PERSON = record(name={"type": ["string", "null"]}, age={"type": ["integer", "null"]})
ADA = '{"name": "Ada", "age": 36}'
DIRECT = {"Request: ": "direct"}


def shown(output_type=PERSON, prompt="Ada is 36.", model=None, **options):
    """Each prompt that the model saw."""
    with running(model or says(ADA), context=16384) as generator:
        generator.generate(prompt, output_type, **{"method": "constrained"} | options)
        return [generator.runtime.text(p).decode() for p in generator.runtime.prompts]


def test_rows_read_only_their_own_text():
    labels = Choice(f"label number {n}" for n in range(9))
    with running(says("label number 3")) as generator:
        _, second = generator.batch(["Ab.", "Cd."], labels, method="constrained", concurrency=1)
    assert second.usage.prompt_tokens > 200
    assert second.usage.prompt_tokens - second.usage.cached_tokens == len("Cd.") + 2


def test_a_long_document_is_read_once_whatever_is_asked_of_it():
    document = "Ada is 36. " * 250
    with running(says(ADA, "36")) as generator:
        generator.generate(document, PERSON, method="constrained")
        usage = generator.generate(document, int, method="constrained").usage
    assert usage.cached_tokens > len(document)


def test_a_template_without_a_place_for_the_input_follows_it():
    (prompt,) = shown(prompts=Prompts(constrained="As {notation}"))
    assert prompt.startswith("<|user|>Ada is 36.\n\nAs JSON")


@pytest.mark.parametrize(
    ("output_type", "is_told"),
    [
        (int, False),
        (record(answer="integer"), False),
        (record(minutes="integer"), True),
        (record(answer={"type": "integer", "description": "In minutes"}), True),
        (Choice("Ada", "36"), False),
        (Choice("Bo", "36"), True),
    ],
)
def test_a_draft_is_told_the_format_unless_that_says_nothing(output_type, is_told):
    model = turns("d", says("36", '{"answer": 36}', '{"minutes": 36}'))
    if isinstance(output_type, dict):
        model = turns("d", json.dumps(dict.fromkeys(output_type["properties"], 36)))
    assert ("must give" in shown(output_type, model=model, method="dccd")[0]) == is_told


def test_both_stages_see_the_examples_with_keys_in_the_schemas_order():
    examples = [("Bo, 7", {"age": 7, "name": "Bo"})]
    prompts = shown(model=turns("d", "d", ADA), method="dccd", examples=examples)
    turn = '<|user|>Bo, 7<|end|><|assistant|>{"name": "Bo", "age": 7}<|end|><|user|>Ada is 36.'
    assert [turn in prompt for prompt in prompts] == [True, True]


def test_an_instruction_that_the_examples_share_is_shown_once():
    examples = [(f"Who is it?\n\n{n}", {"name": n, "age": None}) for n in ("Bo", "Bob")]
    (prompt,) = shown(prompt="Who is it?\n\nAda is 36.", examples=examples)
    assert prompt.count("Who is it?") == 1
    assert prompt.startswith("<|system|>Who is it?")
    assert "<|user|>Bo<|end|>" in prompt
    (prompt,) = shown(prompt="Ada is 36.", examples=examples)
    assert prompt.count("Who is it?") == 2


def test_a_value_may_be_an_instance_of_the_type():
    class Stay(BaseModel):
        day: date = Field(alias="Day")

    examples = [("May 1, 2020", Stay(Day=date(2020, 5, 1)))]
    (prompt,) = shown(Stay, "2021-02-03", says('{"Day": "2021-02-03"}'), examples=examples)
    assert '{"Day": "2020-05-01"}' in prompt


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "prompt,Name,age,note\n007 calls,007,,x\n"),
        ("a.csv", 'prompt,expected\n007 calls,"{""name"": ""007"", ""age"": null}"\n'),
        ("a.jsonl", '{"prompt": "007 calls", "name": "007", "age": null}\n'),
        (
            "a.jsonl",
            '{"prompt": "007 calls", "expected": {"name": "007", "age": null}}\n'
            '{"prompt": "Other job", "choices": ["x"], "expected": "x"}\n',
        ),
    ],
)
def test_a_file_gives_expected_or_the_values_columns(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    (prompt,) = shown(examples=tmp_path / name)
    assert '007 calls<|end|><|assistant|>{"name": "007", "age": null}<|end|><|user|>Ada' in prompt


def test_a_batch_reads_frames_and_examples_with_one_template(tmp_path):
    import pandas as pd

    (tmp_path / "a.csv").write_text("text,name,age\nBo is 7,Bo,7\n")
    frame = pd.DataFrame({"text": ["Ada is 36.", None]})
    with running(says(ADA)) as generator:
        good, bad = generator.batch(
            frame, PERSON, prompt="Who? {text}", examples=tmp_path / "a.csv"
        )
        prompt = generator.runtime.text(generator.runtime.prompts[0]).decode()
    assert good.value == json.loads(ADA)
    assert "`text` is empty" in str(bad)
    assert "Who? Bo is 7" in prompt
    assert "Who? Ada is 36." in prompt


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([("a", {"name": None, "age": 1}), ("b", {"name": 5})], "Example 2 does not fit"),
        (["a"], "Example 1 cannot be used. It must be a pair"),
        ([("", {})], "Example 1 cannot be used. The prompt is empty"),
        ([("a", object())], "not JSON data"),
        ({"a": 1}, "a list of"),
        ("missing.csv", "missing.csv is not a file"),
    ],
)
def test_a_bad_example_fails_the_whole_batch_at_once(examples, message):
    with running(says(ADA)) as generator, pytest.raises(InputError, match=message):
        generator.batch(["Ada"], PERSON, examples=examples)


def people(names):
    return [(f"{text} is here", {"name": name, "age": None}) for text, name in names]


def test_a_value_that_leaks_from_an_example_is_not_kept():
    examples = people([("Ada", "Ada"), ("Bo", "Bo"), ("Cy", "Cy")])
    result = generate(says('{"name": "Ada", "age": null}'), PERSON, prompt="Hi.", examples=examples)
    assert result.value == {"name": None, "age": None}


@pytest.mark.parametrize(("words", "name"), [("Dr Who", "Dr Who"), ("is in", "Doctor Who")])
def test_a_field_that_the_examples_copy_is_not_reworded(words, name):
    examples, model = (
        people([(x, x) for x in ("Ada", "Bo", "Cy")]),
        says(ADA.replace("Ada", "Doctor Who")),
    )
    answers = {"the words": json.dumps({"words": words})}
    result = generate(
        model, PERSON, prompt="36: he is in. Dr Who", examples=examples, answers=answers
    )
    assert result.value["name"] == name


@pytest.mark.parametrize(
    ("prompt", "reply", "age"),
    [("Ada", "?", None), ("Ada, three dozen", "yes", 36), ("Ada, thirty-six", "no", 36)],
)
def test_where_the_examples_numbers_are_written_one_that_is_not_needs_a_yes(prompt, reply, age):
    examples = [(f"Bo is {n}", {"name": "Bo", "age": n}) for n in (4, 5, 6)]
    answers = {"Going by": reply, "Does the text": "yes"}
    result = generate(says(ADA), PERSON, prompt=prompt, examples=examples, answers=answers)
    assert result.value["age"] == age


def test_a_converted_value_of_an_example_does_not_leak_either():
    examples, answers = [("Met on 5 March 2024", "2024-03-05")], {PURPOSE: "extract", "Does": "no"}
    model = says('"2024-03-05"')
    assert generate(model, str | None, examples=examples, answers=answers).value is None


def test_an_example_that_would_fill_the_context_is_not_shown():
    long = ("Bo is 7. " * 3000, {"name": "Bo", "age": 7})
    (prompt,) = shown(examples=[long, *people([("Cy", "Cy")])])
    assert "Cy" in prompt
    assert "Bo is" not in prompt
    with pytest.raises(InputError, match="Every example is longer"):
        shown(examples=[long])


def test_rows_that_come_at_once_embed_their_examples_once(monkeypatch):
    embedder, texts, seen = (
        similarity.load_embedder(similarity.DEFAULT_EMBEDDER),
        tuple(map(str, range(40))),
        [],
    )
    vector = embedder._vector
    monkeypatch.setattr(embedder, "_vector", lambda text: seen.append(text) or vector(text))
    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(embedder.embed_set, [texts] * 4)
    assert sorted(seen) == sorted(texts)
    assert (first[33] == embedder.embed(["33"])[0]).all()


def test_examples_that_reword_a_field_let_the_model_reword_it():
    examples = people([("bob", "Robert"), ("liz", "Elizabeth")])
    answers = {"Field: ": "copy", "Request: ": "extract", "Does the text": "no"}
    model = says('{"name": "William", "age": null}')
    assert generate(model, PERSON, prompt="bill", answers=answers).value["name"] is None
    result = generate(model, PERSON, prompt="bill", answers=answers, examples=examples)
    assert result.value["name"] == "William"


MANY = people(
    [(f"Guest {n} with a suitcase", f"Guest {n}") for n in range(150)]
    + [("A violinist", "violinist")]
)


def test_of_many_examples_some_are_fixed_and_the_likest_stands_next_to_the_row():
    (prompt,) = shown(prompt="Ada plays in an orchestra", examples=MANY)
    assert 10 < prompt.count("Guest") / 2 < 50
    assert '"violinist", "age": null}<|end|><|user|>Ada plays' in prompt
    assert (
        "violinist"
        not in shown(prompt="Ada plays in an orchestra", examples=MANY, embedder="none")[0]
    )


TOPICS = [
    "football",
    "cooking",
    "taxes",
    "gardening",
    "music",
    "chess",
    "airTravel",
    "weather_forecast",
    "cars",
    "other",
]


def wavering(first, second, odds):
    """Writes `first`, which it likes `odds` times as well as `second`."""
    at = next(n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)

    def model(prompt, reply, vocabulary):
        if len(reply) == at:
            return weights(vocabulary, {first[at]: odds, second[at]: 1.0}, rest=1e-12)
        return says(first, second)(prompt, reply, vocabulary)

    return model


@pytest.mark.parametrize("form", ["%s", '{"topic": "%s", "n": null}'])
def test_among_many_labels_the_embedders_score_is_added_to_the_models(form):
    output_type = Choice(TOPICS) if form == "%s" else record(topic={"enum": TOPICS}, n="null")

    def chosen(prompt, first, second, odds, **options):
        model = wavering(form % first, form % second, odds)
        options |= {"prompt": prompt, "method": "auto", "answers": DIRECT}
        result = generate(model, output_type, **options)
        return result.text, [done.kind for done in result.interventions]

    rain = "Name the topic.\n\nWill it rain tomorrow?"
    pair = "cooking", "weather_forecast"
    assert chosen(rain, *pair, 20) == (form % "weather_forecast", ["rescored"])
    assert chosen(rain, *pair, 1e11) == (form % "cooking", [])
    assert chosen(rain, *pair, 20, embedder="none") == (form % "cooking", [])
    assert chosen("Qwxz?", "other", "cars", 2) == (form % "other", [])
    assert chosen(f"{rain} {' '.join(TOPICS)}", *pair, 2) == (form % "cooking", [])
    examples = [("My zorblat is leaking", json.loads(form % "cars") if form != "%s" else "cars")]
    assert chosen("The zorblat leaks", "music", "cars", 20)[0] == form % "music"
    assert chosen("The zorblat leaks", "music", "cars", 20, examples=examples)[0] == form % "cars"


def test_a_label_that_the_text_resembles_needs_no_question_and_no_draft():
    def asked(label):
        with running(says(label), answers={"Request: ": "steps"}) as generator:
            result = generator.generate("Will it rain tomorrow?", Choice(TOPICS))
            return generator.runtime.questions, result.draft

    assert asked("weather_forecast") == ([], None)
    (question,), draft = asked("other")
    assert ("Labels: weather_forecast, " in question, draft) == (True, "other")


def test_a_named_embedder_must_load_but_the_default_need_not(tmp_path, monkeypatch, caplog):
    with pytest.raises(ModelError, match="Cannot load the embedder"):
        shown(embedder=str(tmp_path))
    monkeypatch.setattr(similarity, "DEFAULT_EMBEDDER", str(tmp_path))
    with caplog.at_level(logging.WARNING):
        assert similarity.load_embedder(str(tmp_path)) is None
    assert "are not ranked" in caplog.text


def test_an_examples_decimal_may_be_a_number(tmp_path):
    class Bill(BaseModel):
        total: Decimal

    path = tmp_path / "solved.jsonl"
    path.write_text('{"prompt": "Pay 12.1", "expected": {"total": 12.1}}\n')
    (prompt,) = shown(Bill, "Pay 3", says('{"total": "3"}'), examples=path)
    assert '{"total": "12.1"}' in prompt
