"""`draftcast tune`, its plans, and its promise."""

import asyncio
import json
import math
import random
import re
import tomllib
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

from draftcast import Choice, InputError, Prompts, compile_constraint
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.evals.replay import Recordings, replaying
from draftcast.evals.tasks import load_problems
from draftcast.journal import Journal
from draftcast.options import chosen, read_options
from draftcast.plan_file import plan_text
from draftcast.tuning.calibration import calibrated, fit
from draftcast.tuning.threshold import RISK, find_threshold, rows_needed
from draftcast.tuning.trials import Outcome, Trial, schedule
from draftcast.tuning.tuner import Tuner
from tests.conftest import json_lines, record
from tests.toy import END, ToyRuntime, running, says, weights

# The chance that a row with this score is wrong.
JOBS = {
    "calibrated": lambda score: 1 - score,
    "overconfident": lambda score: min(1, 2.5 * (1 - score)),
    "just over the limit": lambda score: 0.11,
    "sure rows are the worst": lambda score: 0.3 if score > 0.97 else 0.05,
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("size", [40, 200])
def test_the_promise_holds_in_simulation(job, size):
    draw = random.Random(0)
    population = [round(draw.betavariate(5, 1), 2) for _ in range(1000)]  # Rounded, so they tie.
    broken = 0
    for _ in range(150):
        rows = [(s, draw.random() >= JOBS[job](s)) for s in draw.choices(population, k=size)]
        if threshold := find_threshold(draw.choices(population, k=30), rows, 0.1):
            passed = [JOBS[job](score) for score in population if score >= threshold]
            broken += sum(passed) / len(passed) > 0.1
    assert broken <= RISK * 150


def test_a_good_score_lets_most_rows_pass():
    draw = random.Random(0)
    scores = [draw.random() for _ in range(400)]
    threshold = find_threshold(scores[:100], [(s, s > 0.25) for s in scores[100:]], 0.1)
    assert 0.15 < threshold < 0.3


def test_too_few_rows_promise_nothing():
    assert (rows_needed(0.1), rows_needed(0.05)) == (29, 59)
    assert find_threshold([0.9], [(0.9, True)] * 28, 0.1) is None
    assert find_threshold([0.9], [(0.9, True)] * 29, 0.1) is not None


def test_calibration_finds_an_overconfident_job():
    draw = random.Random(0)
    odds = [draw.gauss(3, 1.5) for _ in range(300)]
    rows = [
        Outcome(draw.random() < 1 / (1 + math.exp(2 - z)), 0, (1 / (1 + math.exp(-z)),))
        for z in odds
    ]
    calibration = fit(rows)
    mean = sum(calibrated(row, calibration) for row in rows) / 300
    assert mean == pytest.approx(sum(row.is_right for row in rows) / 300, abs=0.02)
    assert fit([]) == (1.0, 0.0)


@pytest.mark.parametrize(("rows", "budget"), [(3, 600), (50, 100), (50, 300), (5000, 300)])
def test_the_race_keeps_to_its_budget(rows, budget):
    costs = [3, 1, 1, 1, 1, 1]
    rounds = schedule([Trial("", {"k": k}) for k in costs], rows, budget)
    ends = [0, *(end for _, end in rounds)]
    spent = sum(sum(costs[:n]) * (end - ends[at]) for at, (n, end) in enumerate(rounds))
    assert [count for count, _ in rounds] == [6, 3, 2]
    assert spent <= budget
    assert 0 < ends[1] <= ends[-1] <= rows


def learner(prompt, reply, vocabulary):
    """Knows what even numbers are called only from examples. Multiples of five confuse it."""
    number = int(re.findall(rb"Number (\d+)", prompt)[-1])
    if reply:
        return weights(vocabulary, {END: 1}, rest=1e-9)
    if prompt.count(b"Number ") < 3:
        return weights(vocabulary, {"a": 0.9, "b": 0.1}, rest=1e-9)
    right, wrong = "ab" if number % 2 else "ba"
    table = {wrong: 0.55, right: 0.45} if number % 5 == 0 else {right: 0.999, wrong: 0.001}
    return weights(vocabulary, table, rest=1e-9)


@pytest.fixture
def labelled(cli, tmp_path, monkeypatch):
    def load(*_):
        return EmbeddedEngine(ToyRuntime(learner, answers={"Request: ": "direct"}, context=16_384))

    def write(count):
        rows = "".join(f"{n},{'ba'[n % 2]}\n" for n in range(count))
        (tmp_path / "rows.csv").write_text("n,expected\n" + rows)
        return ["rows.csv", "--prompt", "Number {n}", "--choice", "a", "--choice", "b", "-q"]

    monkeypatch.setattr("draftcast.loader._load_llamacpp", load)
    return write


def test_a_plan_is_chosen_calibrated_and_used(cli, labelled, tmp_path):
    job = labelled(120)
    run = cli("tune", *job, "-o", "plan.toml", "--max-error", "0.1", "--budget", "200")
    assert run.code == 0, run.err
    assert "with examples" in run.out.partition("Chosen:")[2].partition(".")[0]
    assert "at most 10% of the rows that pass" in run.out
    plan = tomllib.loads((tmp_path / "plan.toml").read_text())
    assert (plan["version"], len(plan["examples"][0]["rows"])) == (1, 30)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["n.json", "plan.toml", "rows.csv"]

    labelled(20)
    assert cli("batch", *job, "-o", "out.jsonl", "--plan", "plan.toml").code == 0
    for n, row in enumerate(json_lines(tmp_path / "out.jsonl")):
        assert row["review"] == [""] * (n % 5 == 0)
        assert row["review"] or row["value"] == "ba"[n % 2]


def test_with_too_few_rows_it_says_so_and_passes_none(cli, labelled):
    job = labelled(16)
    run = cli("tune", *job, "-o", "plan.toml", "--max-error", "0.1")
    assert "needs 29 held-out rows that pass, and only 8" in " ".join(run.out.split())
    run = cli("generate", "Number 3", *job[3:], "--plan", "plan.toml", "--json")
    assert json.loads(run.out)["review"] == [""]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (11, [], "needs 12 labelled rows"),
        (60, ["--budget", "40"], "too small to compare 6 plans"),
        (60, ["--max-error", "10"], "such as 0.1"),
        (60, ["-o", "n.json"], "n.json exists"),
    ],
)
def test_bad_input_is_refused(cli, labelled, rows, flags, message):
    run = cli("tune", *labelled(rows), "-o", "plan.toml", *flags)
    assert (run.code, message in run.err) == (2, True)


def test_a_plan_keeps_any_text(tmp_path):
    odd = 'a "b" \\ \'\'\' """ \x7f\x1b \r\n 😀'
    chat = [{"role": "system", "content": odd}, {"role": "user", "content": "?"}]
    given = {"system": odd, "k": 3, "calibration": (1.5, -0.2), "prompts": Prompts(draft=odd)}
    options = read_options(given | {"examples": [(odd, {"x": None}), (chat, odd)]})
    (path := tmp_path / "plan.toml").write_bytes(plan_text("m", chosen(options), ["a\nb"]).encode())
    assert read_options({"plan": path}) == options | {"tuned_on": "m", "save_prefix": True}


def test_an_option_that_is_given_overrules_the_plan(cli, tmp_path):
    (tmp_path / "p.toml").write_text('version = 1\n[options]\nmethod = "dccd"\n')

    def draft(*flags):
        run = cli("generate", "a", "--choice", "a", "--plan", "p.toml", "--json", *flags)
        return json.loads(run.out)["draft"]

    assert (draft(), draft("--method", "constrained")) == ("a", None)
    assert read_options({"plan": "p.toml", "method": "auto"})["method"] == "auto"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "Upgrade"),
        ("method = 'dccd'", "`version`: it is required"),
        ("version = ", "not a plan"),
        ("version = 1\n[options]\nmetod = 'dccd'", "Did you mean `method`"),
        ("version = 1\n[options]\nexamples = 'secret.csv'", "may not name another file"),
        ("version = 1\n[prompts]\ndraf = ''", "draf"),
        ("version = 1\nmodel = 'other'", "tuned on other"),
    ],
)
def test_a_bad_plan_names_its_fault(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with running(says("a")) as generator, pytest.raises(InputError, match=message):
        generator.generate("?", Choice("a"), plan=tmp_path / "p.toml")


def test_labels_may_stand_in_the_columns_of_their_fields(tmp_path):
    (path := tmp_path / "rows.csv").write_text("Text,N,Name\nfirst,7,007\nsecond,,Bo\n")
    schema = record(n={"type": ["integer", "null"]}, name="string")
    first, second = load_problems("own", path, schema, "{text}")
    assert first.judge({"n": 7, "name": "007"}).right
    assert second.judge({"n": None, "name": "Bo"}).right
    with pytest.raises(InputError, match=r"Row 2 .* at /n"):
        load_problems("own", path, record(n="integer"), "{text}")
    with pytest.raises(InputError, match="neither `expected` nor"):
        load_problems("own", path, Choice("a", "b"), "{text}")


class Booking(BaseModel):
    name: str
    people: int | None = None
    price: Decimal | None = None
    others: "list[Booking] | None" = None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rows.csv", "prompt,name,people\n?,Ana,"),
        ("rows.jsonl", '{"prompt": "?", "name": "Ana", "people": null}'),
        ("rows.jsonl", '{"prompt": "?", "expected": {"name": "Ana", "people": null}}'),
    ],
)
def test_null_is_judged_as_a_field_that_is_left_out(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (problem,) = load_problems("own", tmp_path / name, Booking)
    assert problem.judge({"name": "Ana"}).right
    assert problem.judge({"name": "Ana", "people": None}).fields == {"/name": True, "/people": True}
    assert problem.judge({"name": "Ana", "people": 0}).fields == {"/name": True, "/people": False}


def test_a_lists_items_and_decimals_are_judged_by_what_they_mean(tmp_path):
    label = {"name": "1.0", "price": "12.5", "others": [{"name": "Bo"}]}
    (path := tmp_path / "rows.jsonl").write_text(json.dumps({"prompt": "?", "expected": label}))
    (problem,) = load_problems("own", path, Booking)
    same = {"price": "12.50", "others": [{"name": "Bo", "people": None}]}
    assert problem.judge(label | same).right
    other = {"name": "1.00", "price": "12.51", "others": [{"name": "Bo"}, None]}
    assert problem.judge(other).fields == dict.fromkeys(["/name", "/price", "/others"], False)


class Size(BaseModel):
    width: int = 1
    height: int = 1


class Box(BaseModel):
    kind: Literal["box"] = "box"


class Bag(BaseModel):
    kind: Literal["bag"] = "bag"


class Parcel(BaseModel):
    count: int | None = 1
    tags: set[str] | None = None
    stops: list[str] = []
    sent: datetime | None = None
    price: Decimal | None = None
    size: Size = Size(height=5)
    parts: list[Size] = []
    wrap: Box | Bag | None = None


@pytest.mark.parametrize(
    ("first", "second", "equal"),
    [
        ({"count": 1, "stops": []}, {}, True),
        ({"count": 2}, {}, False),
        ({"count": None}, {"count": 1}, False),
        ({"parts": [{"width": 1}]}, {"parts": [{"height": 1}]}, True),
        ({"size": {"height": 5}}, {}, True),
        ({"size": {"width": 1}}, {}, False),
        ({"wrap": {"kind": "box"}}, {"wrap": {"kind": "bag"}}, False),
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}, True),
        ({"tags": ["a", "b"]}, {"tags": ["a"]}, False),
        ({"stops": ["a", "b"]}, {"stops": ["b", "a"]}, False),
        ({"sent": "2026-01-01T10:00:00Z"}, {"sent": "2026-01-01T10:00:00+00:00"}, True),
        ({"sent": "2026-01-01T10:00:00Z"}, {"sent": "2026-01-01T10:00:00+01:00"}, False),
        ({"sent": "2026-01-01T10:00:00Z"}, {"sent": "2026-01-01T10:00:00"}, False),
        ({"price": 12.1}, {"price": "12.10"}, True),
        ({"price": 12.1}, {"price": "12.11"}, False),
    ],
)
def test_values_are_equal_if_their_place_says_so(tmp_path, first, second, equal):
    rows = (json.dumps({"prompt": "?", "expected": value}) for value in (first, second))
    (path := tmp_path / "rows.jsonl").write_text("\n".join(rows))
    one, other = load_problems("own", path, compile_constraint(Parcel))
    assert (one.judge(second).right, other.judge(first).right) == (equal, equal)


def test_a_default_in_a_recursive_schema_has_an_end(tmp_path):
    schema = {"type": "object", "properties": {"next": {"$ref": "#", "default": {}}}}
    (path := tmp_path / "rows.jsonl").write_text('{"prompt": "?", "expected": {}}')
    assert load_problems("own", path, schema)[0].judge({}).right


def test_rows_that_are_too_long_to_be_examples_are_tuned_without_any(tmp_path):
    rows = [{"prompt": f"{n} " + "x" * 2000, "choices": ["a"], "expected": "a"} for n in range(24)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    tuner = Tuner(load_problems("own", path, None), read_options({}), 200)
    with running(says("a")) as generator:
        generator.engine.profile = replace(generator.engine.profile, context=1000)
        tuning = asyncio.run(tuner.run(generator, 2, lambda _: None))
    assert tuning.trials
    assert not any(trial.options["examples"] for trial in tuning.trials)


def test_rounding_does_not_keep_tied_rows_from_passing():
    rows = [(0.99, True)] * 60 + [(0.3, False)] * 15
    assert 0.3 < find_threshold([math.nextafter(0.99, 1)] * 40 + [0.3] * 5, rows, 0.1) <= 0.99


def test_stopped_answers_serve_only_the_weights_that_gave_them(tmp_path):
    def answer(reply, identity):
        with running(says(reply)) as loaded:
            loaded.engine.profile = replace(loaded.engine.profile, identity=identity)
            recordings = Recordings(Journal(tmp_path / "answers"))
            with replaying(loaded, recordings, by_name=False) as generator:
                return generator.generate("?", int, method="constrained").value

    assert [answer("1", "old"), answer("2", "old"), answer("3", "new")] == [1, 1, 3]
