"""What users have stored opens in every later release. The files in tests/stored never change."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.conftest import echo, json_lines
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


@pytest.mark.parametrize("name", RUNS)
def test_an_evaluation_run_opens_and_resumes(cli, tmp_path, name):
    before = json_lines(tmp_path / name / "records.jsonl")
    for _ in range(2):
        run = cli(*RUNS[name].split())
        assert run.code == 0, run.err
    assert json_lines(tmp_path / name / "records.jsonl")[:4] == before
    summary = json.loads((tmp_path / name / "summary.json").read_bytes())
    assert [(m["right"], m["rows"]) for m in summary["methods"]] == [(3, 4), (3, 4)]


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
