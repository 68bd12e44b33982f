"""The harness, on a toy model."""

import json
import shutil
from dataclasses import asdict, fields, replace
from pathlib import Path

import pytest
from filelock import FileLock

from draftcast import Choice, OutputError, Result, compile_constraint
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.engines.protocol import Answering, Generation, Request, Token
from draftcast.evals import intervals
from draftcast.evals.reading import read_reply
from draftcast.evals.replay import Recordings
from draftcast.evals.summary import accuracy_by_k
from draftcast.journal import Journal
from examples import receipts
from tests.conftest import json_lines, record
from tests.reviewed import page_rows
from tests.serving import Status, chunks, stand_in
from tests.toy import ToyRuntime, says

ALL = "prompted,few-shot,constrained,constrained@3,dccd,draft,auto,mass@3,vote@3"


def adder(prompt, reply, vocabulary):
    """Adds up the question's digits rightly in a draft; without one, it gives the first."""
    question = prompt.rpartition(b"Add ")[2][:3].decode()
    total = int(question[0]) + int(question[2])
    if b"step by step" not in prompt:
        script = f'{{"answer": {question[0]}}} Hope that helps!'
    else:
        script = (
            f"The answer is {total}."
            if prompt.count(b"<|assistant|>") == 1
            else f'{{"answer": {total}}}'
        )
    return says(script)(prompt, reply, vocabulary)


@pytest.fixture
def runtimes(cli, monkeypatch, tmp_path):
    loaded = []

    def load(name, *_):
        loaded.append(ToyRuntime(adder))
        loaded[-1].profile = replace(loaded[-1].profile, model=name, engine="llama.cpp")
        return EmbeddedEngine(loaded[-1])

    monkeypatch.setattr("draftcast.loader._load_llamacpp", load)
    rows = [
        {"question": f"Add {a}+{b}.", "answer": f"So.\n#### {a + b}"}
        for a, b in ((1, 0), (2, 3), (4, 4), (5, 1))
    ]
    (tmp_path / "sums.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return loaded


def evaluate(cli, *arguments):
    return cli("eval", "gsm8k", "--data", "sums.jsonl", "--out", "run", *arguments)


def summary(tmp_path):
    return json.loads((tmp_path / "run/summary.json").read_bytes())


def test_every_method(cli, runtimes, tmp_path):
    run = evaluate(cli, "--methods", ALL)
    assert run.code == 0, run.err
    found = summary(tmp_path)
    right = {entry["method"]: entry["right"] for entry in found["methods"]}
    assert right == dict.fromkeys(ALL.split(","), 1) | dict.fromkeys(
        ["dccd", "draft", "auto", "mass@3", "vote@3"], 4
    )
    assert found["gold"] == {"rows": 4, "right": 4}
    (lead,) = [
        d for d in found["differences"] if (d["method"], d["baseline"]) == ("dccd", "constrained")
    ]
    assert (lead["wins"], lead["losses"], lead["difference"][0]) == (3, 0, 0.75)
    rivals = [d["baseline"] for d in found["differences"] if d["method"] == "vote@3"]
    assert rivals == ["constrained", "constrained@3", "dccd", "mass@3"]
    assert "4/4" in run.out
    assert (tmp_path / "run/report.html").read_text().count("<img") == 5


def test_accuracy_against_k_compares_the_same_rows():
    def records(*verdicts):
        return {row: {"right": right} for row, right in enumerate(verdicts)}

    series = {("m", "dccd"): records(True, False, True, True), ("m", "vote@3"): records(True, True)}
    ((key, line),) = accuracy_by_k(series).items()
    assert (key, line.rows) == (("m", "vote"), 2)
    assert {k: estimate[0] for k, estimate in line.accuracy.items()} == {1: 0.5, 3: 1}


def test_methods_share_drafts_across_runs(cli, runtimes, tmp_path):
    evaluate(cli, "--methods", "mass@3")
    assert evaluate(cli, "--methods", "draft,vote@3,vote@2").code == 0
    assert runtimes[1].tokens_read == 0
    evaluate(cli, "--methods", "vote@3", "--projector", "small")
    assert runtimes[2].tokens_read == 0
    assert summary(tmp_path)["methods"][-1]["parameters"] == 2000


def test_a_killed_run_carries_on_with_each_row_once(cli, runtimes, tmp_path):
    evaluate(cli, "--methods", "constrained,dccd", "--limit", "3")
    for name in ("records.jsonl", "generations.jsonl"):
        path = tmp_path / "run" / name
        path.write_bytes(path.read_bytes()[:-20])
    assert evaluate(cli, "--methods", "constrained,dccd").code == 0
    records = json_lines(tmp_path / "run/records.jsonl")
    assert sorted((r["row"], r["method"]) for r in records) == [
        (n, m) for n in range(4) for m in ("constrained", "dccd")
    ]
    evaluate(cli, "--methods", "dccd")
    assert len(runtimes) == 2  # With nothing to do, no model is loaded.


def test_a_folder_serves_one_set_up_and_one_process(cli, runtimes, tmp_path):
    evaluate(cli, "--methods", "constrained")
    assert "another draft_tokens" in evaluate(cli, "--draft-tokens", "9").err
    with FileLock(tmp_path / "run/.lock"):
        assert "Another run" in evaluate(cli).err
    assert "other files" in evaluate(cli, "--out", ".").err
    (tmp_path / "sums.jsonl").write_text('{"question": "Add 1+1", "answer": "#### 2"}')
    assert "another data" in evaluate(cli).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "best"], "no method"),
        (["--methods", "vote"], "vote@5"),
        (["--offset", "9"], "No rows"),
        (["--regex", "a"], "own constraint"),
        (["--data", "n.json"], "Row 1 of n.json does not fit gsm8k: it lacks 'answer'"),
    ],
)
def test_mistakes_are_refused_before_a_model_loads(cli, runtimes, arguments, message):
    run = evaluate(cli, *arguments)
    assert (run.code, runtimes) == (2, [])
    assert message in run.err


def test_own_rows_are_judged_whole_and_by_field(cli, tmp_path):
    rows = [
        {"prompt": '{"n": 1}', "expected": {"n": 1.0}},
        {
            "prompt": '{"<b>": true, "n": 2}',
            "schema": {"type": "object"},
            "expected": {"<b>": 1, "n": 2},
        },
        {"prompt": "b", "choices": ["a", "b"], "expected": "b"},
    ]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli(
        "eval",
        "own",
        "--data",
        "own.jsonl",
        "--schema",
        "n.json",
        "--methods",
        "constrained",
        "--out",
        "run",
    )
    (entry,) = summary(tmp_path)["methods"]
    assert entry["right"] == 2
    assert entry["fields"] == {
        "": {"right": 1, "rows": 1},
        "/<b>": {"right": 0, "rows": 1},
        "/n": {"right": 2, "rows": 2},
    }
    assert "<b>" not in (tmp_path / "run/report.html").read_text()


def test_a_run_of_format_1_opens_though_it_told_null_from_absent(cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/v1/own-run", tmp_path / "run")
    row = {"prompt": '{"n": 1}', "expected": {"n": 1, "due": None}}
    (tmp_path / "own.jsonl").write_text(json.dumps(row))
    stored = json_lines(records := tmp_path / "run/records.jsonl")[0]
    stored |= {"right": False, "fields": {"/n": True, "/due": False}}
    records.write_text(json.dumps(stored) + "\n")
    flags = "--data own.jsonl --schema n.json --methods constrained --out run"
    for _ in range(2):
        run = cli("eval", "own", *flags.split())
        assert run.code == 0, run.err
    assert json_lines(records)[0] == stored


def own(cli, *arguments, rows=None, methods="constrained"):
    if rows:
        Path("own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = f"--data own.jsonl --schema n.json --out run --methods {methods}"
    return cli("eval", "own", *flags.split(), *arguments)


def numbered(*answers):
    return [{"prompt": f"Row{at} has 5", "expected": {"n": n}} for at, n in enumerate(answers)]


def test_other_weights_under_a_used_name_are_refused(cli, monkeypatch, tmp_path):
    def run(identity, methods, *arguments):
        runtime = ToyRuntime(says('{"n": 5}'))
        runtime.profile = replace(runtime.profile, identity=identity)
        monkeypatch.setattr("draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(runtime))
        return own(cli, *arguments, rows=numbered(5), methods=methods)

    assert run("a", "constrained").code == 0
    before = (path := tmp_path / "run/run.json").read_bytes()
    refused = run("b", "dccd")
    assert (refused.code, path.read_bytes()) == (2, before)
    assert "other weights for toy" in refused.err
    assert len(json_lines(tmp_path / "run/records.jsonl")) == 1
    setup = json.loads(before)
    assert setup.pop("weights") == {"toy on toy": "a"}
    path.write_text(json.dumps(setup))
    assert run("b", "dccd").code == 0
    assert json.loads(path.read_bytes())["weights"] == {"toy on toy": "b"}


def test_a_row_that_a_server_refuses_is_wrong_until_it_is_answered(cli, tmp_path):
    refusals = {"Row1": "bad input", "Row2": "The prompt is too long"}

    def respond(body):
        causes = [cause for row, cause in refusals.items() if row in json.dumps(body)]
        return Status(400, {"error": causes[0]}) if causes else chunks('{"n": 5}', logprob=-0.01)

    with stand_in(respond) as server:
        run = own(cli, "--base-url", server.url, rows=numbered(5, 5, 5, 6))
        assert run.code == 0, run.err
        assert [(m["right"], m["rows"]) for m in summary(tmp_path)["methods"]] == [(1, 4)]
        assert "bad input" in page_rows(tmp_path / "run/wrong.html")[0]["problem"]
        assert "AUROC" in run.out  # Though a server gives no tax.
        refusals.clear()
        own(cli, "--base-url", server.url)
    assert [(m["right"], m["rows"]) for m in summary(tmp_path)["methods"]] == [(3, 4)]
    assert len(json_lines(tmp_path / "run/records.jsonl")) == 6


def test_a_damaged_document_fails_only_its_own_row(cli, tmp_path):
    (tmp_path / "good.txt").write_text("It is 5")
    (tmp_path / "bad.pdf").write_bytes(b"%PDF-1.4 cut off")
    rows = [row | {"f": f} for row, f in zip(numbered(5, 5), ["good.txt", "bad.pdf"], strict=True)]
    with stand_in(lambda _: chunks('{"n": 5}')) as server:
        flags = "--file", "{f}", "--embedder", "none", "--base-url", server.url
        run = own(cli, *flags, rows=rows, methods="few-shot,constrained")
    assert run.code == 0, run.err
    assert [(m["right"], m["rows"]) for m in summary(tmp_path)["methods"]] == [(1, 2), (1, 2)]


@pytest.mark.parametrize(
    ("status", "methods", "message", "is_recorded"),
    [
        (400, "constrained,mass@2", "needs the tax", False),
        (401, "constrained", "API key", False),
        (400, "constrained", "No row can be answered", True),
    ],
)
def test_a_mistake_in_the_set_up_stops_the_run(cli, status, methods, message, is_recorded):
    with stand_in(lambda _: Status(status, {"error": "no"})) as server:
        run = own(cli, "--base-url", server.url, rows=numbered(5, 5), methods=methods)
    assert (run.code, Path("run/records.jsonl").exists()) == (2, is_recorded)
    assert message in run.err


def test_no_draft_is_a_wrong_draft(cli, runtimes, tmp_path):
    with stand_in(lambda _: chunks(finish="length")) as server:
        run = evaluate(cli, "--methods", "draft", "--limit", "1", "--base-url", server.url)
    assert run.code == 0, run.err
    (found,) = json_lines(tmp_path / "run/records.jsonl")
    assert (found["right"], found["draft"]) == (False, None)


def test_a_replayed_token_has_all_its_fields(tmp_path):
    values = {"data": b"\xff", "logprob": -1.0, "log_mass": -0.5, "favourite": b"b"}
    values |= {"is_set_apart": True, "alternatives": ((b"c", -2.0),), "labels": {"d": 0.5}}
    assert values.keys() == {field.name for field in fields(Token)}
    tokens = Token(**values), *(Token(**{"data": b"", name: v}) for name, v in values.items())
    journal, request = Journal(tmp_path / "generations.jsonl"), Request((), Answering(), 9)
    Recordings(journal).record("key", request, [*tokens, Generation("", tokens, "stop")])
    *_, replayed = Recordings(journal).replay("key", 9)
    assert list(map(asdict, replayed.tokens)) == list(map(asdict, tokens))


@pytest.mark.parametrize(
    ("output_type", "reply", "value"),
    [
        (Choice("yes", "no"), "yes.", "yes"),
        (Choice("yes", "no"), "The answer is: yes", "yes"),
        (Choice("yes", "no"), '**Answer:** "no".\nHope that helps!', "no"),
        (Choice("yes", "no"), "There is no way to tell.", None),
        (Choice("yes", "no"), "yes\nno", None),
        (int, "The answer is 5", 5),
        (int, "The answer is 5.5", None),
        (int, "The answer is 4 or 5", None),
        (record(n="integer"), 'Here is [the JSON]: {"n": 1}', {"n": 1}),
        (record(n="string"), '{"n": "}"}\nI left out {qty}.', {"n": "}"}),
        (record(n="integer"), '{"n": 1} or {"n": 2}', None),
        (record(n="integer"), '{"a": oops, "b": {"n": 1}}', None),
    ],
)
def test_chat_around_one_value_is_forgiven(output_type, reply, value):
    given = Result(text=reply, value=None), compile_constraint(output_type)
    if value is None:
        with pytest.raises(OutputError):
            read_reply(*given)
    else:
        assert read_reply(*given).value == value


@pytest.mark.parametrize(("code", "result"), [(0, "page"), (1, "page"), (2, 2), (3, 3)])
def test_the_receipts_example_reviews_only_a_job_that_has_finished(code, result):
    assert receipts.main("x", lambda command, *_: code if command == "batch" else "page") == result


def test_intervals():
    assert intervals.proportion(8, 10) == pytest.approx([0.8, 0.490, 0.943], abs=1e-3)
    assert intervals.paired_difference(0, 0, 98) == pytest.approx([0, -0.0196, 0.0196], abs=1e-4)
    assert intervals.separation([1, 2, 3], [0, 2])[0] == pytest.approx(4.5 / 6)
    assert intervals.separation([1], []) is None
