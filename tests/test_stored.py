"""What users have stored opens in every later release. The files in tests/stored never change."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.options import read_options
from tests.conftest import echo, json_lines
from tests.reviewed import page_rows
from tests.toy import ToyRuntime

BATCH = [
    "batch",
    "orders.csv",
    "-o",
    "out.csv",
    "--prompt",
    "{text}",
    "--schema",
    "stored_types:Order",
]
RUNS = {
    "sums-run": "eval gsm8k --data sums.jsonl --methods constrained,dccd --out sums-run",
    "own-run": "eval own --data own.jsonl --schema stored_types:Order --methods constrained,dccd "
    "--out own-run",
}


@pytest.fixture(autouse=True)
def runtimes(cli, tmp_path, monkeypatch):
    """A batch killed in its third row, and runs of two rows, as format 1 stored them."""
    shutil.copytree(Path(__file__).parent / "stored/v1", tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("sys.path", [str(tmp_path), *sys.path])
    loaded = []

    def load(*_):
        loaded.append(ToyRuntime(echo))
        return EmbeddedEngine(loaded[-1])

    monkeypatch.setattr("draftcast.loader._load_llamacpp", load)
    return loaded


def test_a_half_finished_batch_resumes(cli, tmp_path):
    first = (tmp_path / "out.csv.jsonl").read_bytes().splitlines()[0]
    assert "1 of 4 rows failed" in cli(*BATCH).err
    assert cli(*BATCH, "--retry-failed").code == 0
    assert json_lines(tmp_path / "out.csv.jsonl")[0].items() >= json.loads(first).items()
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        found = [(row["id"], row["n"]) for row in csv.DictReader(file)]
    assert found == [("a", "1"), ("b", "123456789"), ("c", "3"), ("d", "4")]


def test_an_old_batch_keeps_its_rows_when_the_input_has_changed(cli, tmp_path):
    records = tmp_path / "out.csv.jsonl"
    before = records.read_bytes()
    assert "another prompt" in cli(*BATCH, "--system", "x").err
    assert records.read_bytes() == before
    header, first, *_ = (tmp_path / "orders.csv").read_text().splitlines()
    (tmp_path / "orders.csv").write_text("\n".join([header, 'z,"{""n"": 9}"', first]))
    assert cli(*BATCH).code == 0
    new, old = json_lines(records)
    assert (new["version"], new["value"]["n"]) == (2, 9)
    assert old.items() >= (json.loads(before.splitlines()[0]) | {"row": 2}).items()


def test_an_old_stopped_retry_mends_errors_and_replaces_nothing_good(cli, tmp_path):
    good, failed = map(json.loads, (tmp_path / "out.csv.jsonl").read_bytes().splitlines()[:2])
    mended = good | {name: failed[name] for name in ("row", "id", "input")} | {"value": {"n": 7}}
    lines = (f"{json.dumps(record)}\n" for record in (failed | {"row": 1}, mended))
    (tmp_path / ".out.csv.jsonl.retry").write_text("".join(lines))
    assert cli(*BATCH).code == 0
    assert [found["value"]["n"] for found in json_lines(tmp_path / "out.csv.jsonl")] == [1, 7, 3, 4]


def test_a_batch_of_format_2_resumes(cli, tmp_path):
    """After a retry with another method, its input was edited, and it was killed in a new row."""
    shutil.copytree(Path(__file__).parent / "stored/v2", tmp_path, dirs_exist_ok=True)
    first, retried, _ = json_lines(tmp_path / "out.csv.jsonl")
    added = json.loads((tmp_path / "out.csv.jsonl.spare").read_bytes().splitlines()[0])
    for found in (first, retried, added):  # The toy model would make the same record again.
        assert found["tax"] == 0.5
    assert cli(*BATCH, "--max-tokens", "12").code == 0
    *kept, last = json_lines(tmp_path / "out.csv.jsonl")
    assert (kept, last["id"]) == ([added, first | {"row": 2}, retried | {"row": 3}], "e")
    assert [found["id"] for found in json_lines(tmp_path / "out.csv.jsonl.spare")] == ["c"]


def test_a_csv_without_ratings_is_known_by_its_records_alone(cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/v2", tmp_path, dirs_exist_ok=True)
    (tmp_path / ".out.csv.written").unlink()
    assert cli(*BATCH, "--max-tokens", "12").code == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["id"], first["confidence"], first["review"]) == ("d", "0.9959", "not rated")


@pytest.mark.parametrize(("version", "ids"), [("v1", ["b", "a"]), ("v2", ["b", "a", "c"])])
def test_old_records_give_a_review_page(cli, tmp_path, version, ids):
    shutil.copytree(Path(__file__).parent / "stored" / version, tmp_path, dirs_exist_ok=True)
    before = (tmp_path / "out.csv.jsonl").read_bytes()
    assert "earlier release" in cli("review", "out.csv").err
    rows = page_rows(tmp_path / "out.csv.html")
    assert [row["id"] for row in rows] == ids
    assert (rows[1]["value"], rows[1]["row_confidence"]) == ('{"n": 1}', 0.9959257621313261)
    assert ["text", '{"n": 1}'] in rows[1]["passages"]
    assert json.loads(rows[1]["labelled"]) == {"id": "a", "text": '{"n": 1}'}
    assert all(row["labelled"] for row in rows)
    assert "does not fit row 1" in cli("review", "out.csv", "--prompt", "{body}").err
    assert cli("review", "out.csv", "--prompt", "Read {text}").code == 0
    row = page_rows(tmp_path / "out.csv.html")[1]
    assert row["passages"] == [["", 'Read {"n": 1}']]
    assert json.loads(row["labelled"])["prompt"] == 'Read {"n": 1}'
    assert (tmp_path / "out.csv.jsonl").read_bytes() == before


@pytest.mark.parametrize("name", RUNS)
def test_an_evaluation_run_opens_and_resumes(cli, tmp_path, name):
    before = json_lines(tmp_path / name / "records.jsonl")
    for _ in range(2):
        run = cli(*RUNS[name].split())
        assert run.code == 0, run.err
    assert json_lines(tmp_path / name / "records.jsonl")[:4] == before
    summary = json.loads((tmp_path / name / "summary.json").read_bytes())
    assert [(m["right"], m["rows"]) for m in summary["methods"]] == [(3, 4), (3, 4)]
    wrong = page_rows(tmp_path / name / "wrong.html")
    assert [row["group"] for row in wrong] == ["constrained", "dccd"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_keeps_its_own_prompts_when_ours_have_changed(cli, tmp_path, runtimes, name):
    path = tmp_path / name / "run.json"
    setup = json.loads(path.read_bytes())
    setup["prompts"]["constrained"] = "An older default."
    del setup["prompts"]["brief_draft"], setup["top_p"]  # As if these were newer than the run.
    path.write_text(json.dumps(setup))
    assert cli(*RUNS[name].split()).code == 0
    (runtime,) = runtimes
    assert any(b"An older default." in runtime.text(prompt) for prompt in runtime.prompts)
    (tmp_path / "mine.toml").write_text('constrained = "Mine."')
    assert "another prompts" in cli(*RUNS[name].split(), "--prompts", "mine.toml").err


@pytest.mark.parametrize(("name", "data"), [("sums-run", "sums.jsonl"), ("own-run", "own.jsonl")])
def test_a_stored_run_still_refuses_other_rows(cli, tmp_path, name, data):
    before = (tmp_path / name / "run.json").read_bytes()
    (tmp_path / data).write_text((tmp_path / data).read_text().replace("5", "2"))
    assert "another data" in cli(*RUNS[name].split()).err
    assert (tmp_path / name / "run.json").read_bytes() == before


def test_a_plan_of_format_1_opens_whole():
    options = read_options({"plan": Path(__file__).with_name("stored") / "plan1" / "plan.toml"})
    names = "tuned_on", "method", "calibration", "review_below"
    assert [options[name] for name in names] == ["toy", "constrained", (0.9, 0.4), 0.85]
    assert options["prompts"].constrained == "Reply as {notation}"
    found = [(len(e.messages), e.messages[-1].text, e.value) for e in options["examples"]]
    assert found == [(1, "Sum: 1 and 2", '{"n": 3}'), (3, "Sum: 2 and 2", '{"n": 4}')]


@pytest.mark.parametrize(
    ("task", "row", "digest"),
    [
        (
            "folio",
            {"premises": ["Owls hoot."], "conclusion": "Pia hoots.", "label": "True"},
            "82bc7ed9daf74271f6ba31f74f2f5815ab38a81ad445fd3d8904a04edc692d9c",
        ),
        (
            "gsm-symbolic",
            {"question_parsed": "{n}?", "answer_parsed": "n", "variable_types": {"n": "int"}},
            "edcf1b1b62d4762a5bd20eb5e9016cd4c7638e16f44fcd6e863ab6cd3739937e",
        ),
    ],
)
def test_a_run_keeps_the_form_that_its_task_had(cli, tmp_path, runtimes, task, row, digest):
    """The digests are those that release 0.1.0 wrote for these rows."""
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    setup = json.loads((tmp_path / "sums-run/run.json").read_bytes())
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.json").write_text(json.dumps(setup | {"task": task, "data": digest}))
    run = cli("eval", task, "--data", "rows.jsonl", "--methods", "constrained", "--out", "run")
    assert run.code == 0, run.err
    assert len(json_lines(tmp_path / "run/records.jsonl")) == 1
    asked = runtimes[0].text(runtimes[0].prompts[0])
    assert b"text in this grammar" in asked
    assert b'"%"' not in asked
    assert b":::" not in asked
