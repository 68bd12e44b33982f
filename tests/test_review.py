"""`draftcast review`, and `eval`'s wrong answers: what goes into the page."""

import json

import pytest

from draftcast.conversation import read_conversation
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.evals.tasks import load_problems
from draftcast.examples import read_examples
from tests.conftest import json_lines, record
from tests.reviewed import made_record, page_rows, saved, write_records
from tests.test_reading import copying, lease
from tests.test_rows import save
from tests.toy import ToyRuntime


def test_doubtful_rows_come_first(cli, tmp_path):
    ratings = [
        {"row_confidence": None},
        {"row_confidence": 0.9},
        {"row_confidence": 0.3},
        {"row_confidence": 0.8, "review": [""]},
        {"row_confidence": 0.6, "review": [""]},
        {"row_confidence": 0.99, "warning": "Cut off."},
    ]
    records = [made_record(row, "a", "1", **rating) for row, rating in enumerate(ratings, 1)]
    write_records(tmp_path / "out.jsonl", [*records, made_record(7, "a", None, error="No.")])
    assert "4 of 7 rows to check" in cli("review", "out.jsonl").err
    assert "".join(row["id"] for row in page_rows(tmp_path / "out.jsonl.html")) == "6754321"
    assert cli("review", "out.jsonl", "--limit", "3", "--quiet").err == ""
    assert "".join(row["id"] for row in page_rows(tmp_path / "out.jsonl.html")) == "675"
    assert "3 of 7 rows" in (tmp_path / "out.jsonl.html").read_text()


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.xlsx"])
def test_any_output_of_a_batch_can_be_reviewed(cli, tmp_path, output):
    save(tmp_path / "in.csv", [["text", "shop"], ["12", "Leeds"], ["", "York"], ["a", "b", "c"]])
    cli("batch", "in.csv", "-o", output, "--prompt", "{text}\nHow many?", "--regex", r"\d+")
    assert cli("review", output, "-o", "page.html").code == 0
    empty, ragged, good = page_rows(tmp_path / "page.html")
    assert (good["passages"], good["value"]) == ([["", "12\nHow many?"]], '"12"')
    assert (good["is_text"], good["folded"]) == (True, [["Other columns", "shop: Leeds"]])
    assert (empty["labelled"], ragged["labelled"]) == (None, None)
    assert "more cells" in ragged["problem"]


@pytest.mark.parametrize(
    ("template", "row"),
    [
        ("Say {text}", {"text": "a", "prompt": "old", "choices": "x", "Expected": "stale"}),
        ("Say {prompt}", {"prompt": "a"}),
        ("Say {Prompt}", {"prompt": "a", "messages": 3}),
        ("{prompt}", {"Prompt": "a"}),
        ("{messages} {choices} {max_tokens}", {"messages": "a", "choices": [1], "max_tokens": "x"}),
        ("{prompt} {messages}", {"prompt": "a", "messages": "b"}),
        ("{text} is {expected}", {"text": "a", "expected": "b"}),
        ("{id}: {n}", {"id": "007", "n": 12345678901234567890}),
        (None, {"prompt": "a", "choices": ["a", "right"]}),
        (None, {"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}]}),
    ],
)
def test_a_saved_row_gives_its_prompt_with_the_template_or_without(cli, tmp_path, template, row):
    write_records(tmp_path / "out.jsonl", [made_record(1, "", '"a"', template, input=row)])
    cli("review", "out.jsonl")
    (shown,) = page_rows(tmp_path / "out.jsonl.html")
    (path := tmp_path / "labelled.jsonl").write_text(saved(shown, "right"))
    prompt = read_conversation(shown["passages"][0][1], None)
    assert prompt[0].text not in ("old", "")
    for given in (template, None):
        (example,) = read_examples(path, given)
        assert (example.messages, example.value) == (prompt, '"right"')
    has_no_free_name = template in ("{prompt} {messages}", "{text} is {expected}")
    for given in (None,) if has_no_free_name else (template, None):
        (problem,) = load_problems("own", path, {"type": "string"}, given)
        assert read_conversation(problem.prompt, None) == prompt
        assert problem.judge("right").right


def test_the_page_holds_what_the_model_wrote_and_each_list_of_labels_once(cli, tmp_path):
    labels = {f"label {n}": n / 44_850 for n in range(300)}
    keys = {"probabilities": {"/a": labels, "/n": None}}
    text = '{"a": "label 299", "n": 0.12345678901234567890}'
    records = [made_record(row, "x", text, **keys) | {"value": {"b": 0}} for row in (1, 2)]
    write_records(tmp_path / "out.jsonl", records)
    cli("review", "out.jsonl")
    for row in page_rows(tmp_path / "out.jsonl.html"):
        assert (row["value"], row["labels"]) == (text, {"/a": 0})
        assert [label[-3:] for label, _ in row["probabilities"]["/a"]][:2] == ["299", "298"]
        assert row["folded"] == [["After validators and defaults", '{"b": 0}']]


def test_a_correction_is_kept_under_what_was_asked(cli, tmp_path):
    made = [{"model": "a"}, {"model": "b"}, {"model": "a", "system": "Another task."}]
    write_records(tmp_path / "out.jsonl", [made_record(1, "a", "1", made=each) for each in made])
    cli("review", "out.jsonl")
    first, other_model, other_task = (r["key"] for r in page_rows(tmp_path / "out.jsonl.html"))
    assert first == other_model != other_task


def test_only_a_review_page_is_replaced_and_it_is_as_private_as_its_records(cli, tmp_path):
    write_records(records := tmp_path / "<b>.jsonl", [made_record(1, "a", "1")])
    records.chmod(0o600)
    assert [cli("review", records.name, "-o", "page.html").code for _ in range(2)] == [0, 0]
    assert (tmp_path / "page.html").stat().st_mode & 0o777 == 0o600
    assert "<b>" not in (tmp_path / "page.html").read_text()
    before = records.read_bytes()
    assert "not a review page" in cli("review", records.name, "-o", records.name).err
    assert "folder does not exist" in cli("review", records.name, "-o", "no/page.html").err
    assert records.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.jsonl", "absent.jsonl is not a file"),
        ("in.csv", "in.csv.jsonl is missing"),
        ("n.json", "not the output of `draftcast batch`"),
        ("empty.jsonl", "no finished row"),
        ("odd.jsonl", "row 1 in odd.jsonl is damaged"),
        ("run", "wrong.html"),
        ("run/records.jsonl", "wrong.html"),
    ],
)
def test_what_is_no_batch_is_refused(cli, tmp_path, name, message):
    (tmp_path / "run").mkdir()
    for empty in ("in.csv", "empty.jsonl", "run/run.json", "run/records.jsonl"):
        (tmp_path / empty).touch()
    write_records(tmp_path / "odd.jsonl", [made_record(1, "a", "1", confidence=3)])
    run = cli("review", name)
    assert (run.code, list(tmp_path.rglob("*.html"))) == (2, [])
    assert message in run.err


def test_eval_shows_wrong_rows_and_counts_cut_off_drafts(cli, tmp_path):
    rows = [
        {"id": "right", "prompt": '{"n": 1}', "expected": {"n": 1}},
        {"id": "<b>A7", "prompt": '{"m": 0, "n": 2}', "expected": {"m": 0, "n": 5}},
        {"prompt": "b", "choices": ["a", "b"], "expected": "a"},
    ]
    write_records(tmp_path / "own.jsonl", rows)
    (tmp_path / "any.json").write_text('{"type": "object"}')
    arguments = "eval", "own", "--data", "own.jsonl", "--schema", "any.json", "--out", "run"
    assert cli(*arguments, "--methods", "dccd").code == 0
    first, second, third = sorted(
        json_lines(tmp_path / "run/records.jsonl"), key=lambda r: r["row"]
    )
    details = {"confidence": {"/n": 0.4}, "row_confidence": 0.3, "review": ["/m"], "sources": {}}
    first["draft_truncated"] = False
    second |= {"draft_truncated": True, "details": details}
    older = {key: part for key, part in third.items() if key not in ("draft_truncated", "details")}
    write_records(tmp_path / "run/records.jsonl", [first, second, older])
    lines = [
        " ".join(line.split()) for line in cli(*arguments, "--methods", "dccd").out.split("\n")
    ]
    assert '<b>A7 dccd {"m": 0, "n": 2} {"n": 2} {"n": 5}' in lines
    assert "3 dccd b b a" in lines
    assert any(line.startswith("dccd 1/3") and " 3 3 1/2 " in line for line in lines)
    assert "&lt;b&gt;A7" in (tmp_path / "run/report.html").read_text()
    summary = (tmp_path / "run/summary.json").read_text()
    assert json.loads(summary)["methods"][0]["drafts_cut_off"] == {"cut_off": 1, "rows": 2}
    assert "A7" not in summary
    wrong, choice = page_rows(tmp_path / "run/wrong.html")
    assert (wrong["id"], wrong["expected"], wrong["review"]) == (
        "<b>A7",
        '{"m": 0, "n": 5}',
        ["/n"],
    )
    assert (wrong["confidence"], wrong["row_confidence"]) == ({"/n": 0.4}, 0.3)
    assert (choice["value"], choice["expected"]) == ('"b"', '"a"')
    assert choice["row_confidence"] == third["confidence"]


@pytest.mark.parametrize("filler", [0, 40], ids=["short", "long"])
def test_a_failed_document_shows_what_was_read_and_can_be_corrected(
    cli, tmp_path, monkeypatch, filler
):
    runtime = ToyRuntime(copying(lambda *_: {"tenant": "Bo"}))
    monkeypatch.setattr("draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(runtime))
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text(lease("The tenant is Bo.", filler=filler))
    (tmp_path / "who.json").write_text(json.dumps(record(tenant="string")))
    flags = "--prompt Extract. --schema who.json --method constrained --embedder none"
    assert cli("batch", "in", "-o", "out.jsonl", *flags.split(), "--max-tokens", "3").code == 1
    cli("review", "out.jsonl")
    (row,) = page_rows(tmp_path / "out.jsonl.html")
    assert "cut off" in row["problem"]
    assert row["passages"][-1][1].endswith("The tenant is Bo.")
    (path := tmp_path / "labelled.jsonl").write_text(saved(row, {"tenant": "Bo"}))
    (example,) = read_examples(path)
    assert example.messages[0].text == "\n\n".join(text for _, text in row["passages"])
