"""`draftcast batch`: files as people save them, and losing nothing."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import openpyxl
import pytest
from filelock import FileLock
from openpyxl.utils.escape import unescape

from draftcast import Generator, Options, Prompts
from draftcast.batch.keys import how_made
from draftcast.declaring import declarations
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.conftest import echo, eventually, json_lines
from tests.serving import Status, chunks, stand_in
from tests.test_rows import save
from tests.toy import ToyRuntime, running

ROWS = [
    {"prompt": '{"n": 1}', "id": "007"},
    {"messages": [{"role": "user", "content": "b\u2028"}], "choices": ["a", "b\u2028"]},
    {"prompt": "12", "regex": r"\d+"},
    {"prompt": "[1]", "schema": {"type": "array"}, "id": 0},
]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n"), ("utf-16", "\r\n")]
)
def test_batch(cli, tmp_path, encoding, newline):
    text = newline.join(json.dumps(row, ensure_ascii=False) for row in ROWS)
    (tmp_path / "in.jsonl").write_bytes(text.encode(encoding))
    assert cli("batch", "in.jsonl", "-o", "out.jsonl", "--schema", "n.json").code == 0
    records = json_lines(tmp_path / "out.jsonl")
    assert [(r["id"], r["value"]) for r in records] == [
        ("007", {"n": 1}),
        (2, "b\u2028"),
        (3, "12"),
        (0, [1]),
    ]
    assert [(r["input"], r["version"]) for r in records] == [(row, 2) for row in ROWS]


def test_a_bad_row_gets_an_error_record_and_the_rest_go_on(cli, tmp_path):
    lines = {
        "{oops": "Line 1",
        '{"text": "1"}': "`prompt`",
        '{"prompt": "1", "schema": "n.json"}': "an object",
        '{"prompt": "1", "regex": "("}': "broken",
        '{"prompt": "\\ud800"}': "Unicode",
        '{"prompt": "123", "max_tokens": 2}': "cut off",
        '{"prompt": "1", "max_tokens": "2"}': "max_tokens",
    }
    (tmp_path / "in.jsonl").write_text("\n".join([*lines, '{"prompt": "5"}']))
    run = cli("batch", "in.jsonl", "-o", "out.jsonl", "--regex", r"\d+")
    *failed, last = json_lines(tmp_path / "out.jsonl")
    assert (run.code, last["value"]) == (1, "5")
    assert "7 of 8 rows failed" in run.err
    for found, message in zip(failed, lines.values(), strict=True):
        assert message in found["error"]
        assert "value" not in found


def test_batch_overwrites_nothing(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"prompt": "1"}')
    assert cli("batch", "in.jsonl", "-o", "in.jsonl").code == 2
    assert (tmp_path / "in.jsonl").read_text() == '{"prompt": "1"}'


@pytest.mark.parametrize(
    "content", [b"", b"prompt\nhello", b'[{"prompt": "a"}', b'{"prompt": "caf\x81"}']
)
def test_a_file_that_is_not_json_lines_is_refused_before_any_work(cli, tmp_path, content):
    (tmp_path / "in.jsonl").write_bytes(content)
    assert cli("batch", "in.jsonl", "-o", "out.jsonl").code == 2
    assert not (tmp_path / "out.jsonl").exists()


def test_csv_output_is_flat_and_holds_no_formula(cli, tmp_path):
    value = {"a": {"b": "=1+1"}, "text": -5, "tags": ["é"]}
    save(
        tmp_path / "in.csv",
        [["text", "=x"], [json.dumps(value), "@y"], ["", "-2"], ["a", "b", "c"]],
    )
    (tmp_path / "any.json").write_text('{"type": "object"}')
    arguments = "batch", "in.csv", "-o", "out.csv", "--prompt", "{text}", "--schema", "any.json"
    assert cli(*arguments).code == 1
    header, good, empty, ragged = table(tmp_path)
    assert header[:8] == ["id", "text", "'=x", "unread row", "a.b", "output.text", "tags", "error"]
    assert header[8:] == ["confidence", "review"]
    assert good[2:8] == ["'@y", "", "'=1+1", "-5", '["é"]', ""]
    assert (empty[2], *empty[7:]) == ("-2", "The row's `text` is empty.", "", "error")
    assert "more cells" in ragged[7]
    assert cli(*arguments, "--retry-failed").code == 1
    (tmp_path / "out.csv").write_text("my edits")
    assert cli(*arguments).code == 2
    assert (tmp_path / "out.csv").read_text() == "my edits"


def test_a_table_says_how_sure_each_row_is_and_what_to_check(cli, tmp_path):
    value = '{"confidence": 1, "a": {"b/c": 2}, "tags": [1, 2]}'
    save(tmp_path / "in.csv", [["review"], *[[value]] * 5])
    (tmp_path / "any.json").write_text('{"type": "object"}')
    arguments = "batch", "in.csv", "--prompt", "{review}", "--schema", "any.json", "-o"
    cli(*arguments, "out.jsonl")
    ratings = [
        {"row_confidence": 0.987654, "review": []},
        {"row_confidence": 0.25, "review": ["/a/b~1c", "/tags/0", "/tags/1", "/absent"]},
        {"row_confidence": None, "review": []},
        {"row_confidence": 0.5, "review": [], "warning": "Cut off."},
        {"confidence": {"/confidence": 0.75, "/tags/0": 0.5}},  # From an earlier release.
    ]
    lines = "".join(
        json.dumps({k: v for k, v in found.items() if k not in ratings[0]} | rating) + "\n"
        for found, rating in zip(json_lines(tmp_path / "out.jsonl"), ratings, strict=True)
    )
    for name in ("out.csv", "out.xlsx"):
        (tmp_path / f"{name}.jsonl").write_text(lines)
        run = cli(*arguments, name)
        assert (run.code, "2 of 5 rows to check" in run.err) == (0, True)
    header, *rows = table(tmp_path)
    assert header[:6] == ["id", "review", "confidence", "a.b/c", "tags", "error"]
    assert header[6:] == ["draftcast.confidence", "draftcast.review"]
    assert [row[6:] for row in rows] == [
        ["0.9877", ""],
        ["0.25", "a.b/c, tags, /absent"],
        ["", ""],
        ["0.5", "error"],
        ["0.5", "not rated"],
    ]
    _, first, second, *_ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert (first[6:], second[6:]) == ((0.9877, None), (0.25, "a.b/c, tags, /absent"))


def test_a_record_follows_its_prompt_to_another_column(cli, tmp_path, asked):
    for column in ("text", "body"):
        save(tmp_path / "in.csv", [[column], ["a"]])
        cli("batch", "in.csv", "-o", "out.jsonl", "--prompt", f"{{{column}}}!")
        (found,) = json_lines(tmp_path / "out.jsonl")
        assert (found["input"], found["template"]) == ({column: "a"}, f"{{{column}}}!")
    assert asked == ["a!"]


def table(tmp_path):
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def numbers(tmp_path, count):
    (tmp_path / "in.jsonl").write_text("".join(f'{{"prompt": "{n}"}}\n' for n in range(count)))
    return "batch", "in.jsonl", "-o", "out.jsonl", "--regex", r"\d+", "--method", "constrained"


def values(tmp_path):
    return [found.get("value") for found in json_lines(tmp_path / "out.jsonl")]


def test_a_job_cut_at_any_byte_carries_on(cli, tmp_path):
    arguments = numbers(tmp_path, 3)
    cli(*arguments)
    whole = (tmp_path / "out.jsonl").read_bytes()
    line = whole.index(b"\n")
    for size in (0, 5, 40, line, line + 1, line + 9, len(whole) - 1, len(whole)):
        (tmp_path / "out.jsonl").write_bytes(whole[:size])
        assert cli(*arguments).code == 0
        assert values(tmp_path) == ["0", "1", "2"]


def test_it_refuses_to_run_twice_at_once_or_on_a_damaged_output(cli, tmp_path):
    arguments = numbers(tmp_path, 3)
    cli(*arguments)
    before = (tmp_path / "out.jsonl").read_bytes()
    with FileLock(tmp_path / ".out.jsonl.lock"):
        assert "Another job" in cli(*arguments).err
    assert "is the input" in cli("batch", "out.jsonl", "-o", "out.jsonl", "--prompt", "{id}").err
    assert (tmp_path / "out.jsonl").read_bytes() == before
    (tmp_path / "out.jsonl").write_bytes(before + b'{"mine": 1}\n')
    assert "Line 4 of out.jsonl is not a record" in cli(*arguments).err


@pytest.fixture
def asked(monkeypatch):
    """The prompts that were run."""
    prompts, agenerate = [], Generator.agenerate

    def spy(self, prompt, *arguments, **options):
        prompts.append(prompt)
        return agenerate(self, prompt, *arguments, **options)

    monkeypatch.setattr(Generator, "agenerate", spy)
    return prompts


def test_only_new_and_changed_rows_run(cli, tmp_path, asked):
    arguments = "batch", "in.csv", "-o", "out.csv", "--prompt", "{text}"
    save(tmp_path / "in.csv", [["text", "note"], ["a", ""], ["", "?"], ["c", ""], ["d", ""]])
    assert cli(*arguments).code == 1
    (tmp_path / "out.csv").chmod(0o600)
    (tmp_path / "out.csv.jsonl").chmod(0o640)
    asked.clear()
    save(tmp_path / "in.csv", [["text", "note"], ["c", "x"], ["a", ""], ["b", ""], ["a", ""]])
    run = cli(*arguments)
    assert (run.code, asked) == (0, ["b", "a"])
    assert [row[:4] for row in table(tmp_path)[1:]] == [
        ["1", "c", "x", "c"],
        ["2", "a", "", "a"],
        ["3", "b", "", "b"],
        ["4", "a", "", "a"],
    ]
    assert "out.csv.jsonl.spare" in run.err
    assert [found["value"] for found in json_lines(tmp_path / "out.csv.jsonl.spare")] == ["d"]
    modes = [path.stat().st_mode & 0o777 for path in sorted(tmp_path.glob("out.*"))]
    assert modes == [0o600, 0o640, 0o640]


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        (["--method", "dccd"], "method"),
        (["-k", "2"], "k"),
        (["--prompts", "mine.toml"], "prompts"),
        (["--system", "x"], "system"),
        (["--regex", "[0-8]"], "constraint"),
    ],
)
def test_another_setting_runs_the_rows_again_and_loses_nothing(cli, tmp_path, asked, flags, name):
    (tmp_path / "mine.toml").write_text('project = "Go."')
    arguments = numbers(tmp_path, 2)
    cli(*arguments)
    before = json_lines(tmp_path / "out.jsonl")
    assert f"another {name}. Rows to run: 2 of 2." in cli(*arguments, *flags).err
    for old, new in zip(before, json_lines(tmp_path / "out.jsonl"), strict=True):
        assert [key for key in new["made"] if new["made"][key] != old["made"].get(key)] == [name]
    cli(*arguments)
    assert (json_lines(tmp_path / "out.jsonl"), len(asked)) == (before, 4)
    (tmp_path / "out.jsonl").unlink()
    cli(*arguments, *flags)
    assert len(asked) == 6


def test_other_weights_run_the_rows_again(cli, tmp_path, monkeypatch):
    cli(*numbers(tmp_path, 2))
    runtime = ToyRuntime(echo)
    runtime.profile = type(runtime.profile)("toy", "toy", "other weights")
    monkeypatch.setattr("draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(runtime))
    assert "another model. Rows to run: 2 of 2." in cli(*numbers(tmp_path, 2)).err


def test_a_release_with_other_default_prompts_runs_no_row_again(cli, tmp_path, monkeypatch):
    def made(default):
        declared = declarations(Options)["prompts"]
        option = replace(declared.option, default=default)
        monkeypatch.setitem(declarations(Options), "prompts", replace(declared, option=option))
        mine = replace(default, project="Go.")
        with running(echo) as generator:
            return [how_made(generator, None, {"prompts": given}) for given in (default, mine)]

    ours, mine = made(Prompts())
    assert made(Prompts(draft="Newer.")) == [ours, mine]
    assert ours != mine


def test_a_cut_off_row_says_so_and_alone_runs_again_with_more_room(cli, tmp_path, asked):
    save(tmp_path / "in.csv", [["prompt"], ["a"], ["a longer reply"]])
    arguments = "batch", "in.csv", "-o", "out.csv"
    assert "1 of 2 outputs were cut off" in cli(*arguments, "--max-tokens", "3").err
    assert [(row[2], "cut off" in row[3]) for row in table(tmp_path)[1:]] == [
        ("a", False),
        ("a l", True),
    ]
    cli(*arguments, "--max-tokens", "30")
    assert (asked[2:], table(tmp_path)[2][2:4]) == (["a longer reply"], ["a longer reply", ""])


def test_a_workbook_keeps_text_as_text_and_numbers_whole(cli, tmp_path):
    value = '{"a": "=1+1", "b": -5.5, "c": 12345678901234567.89, "d": true, "e": [1]}'
    given = ["-A1", value, "+44 20 7946 0958", "a\x01_x0041_", "#N/A"]
    long = ["007", "{}", "x" * 40_000, "", ""]
    save(tmp_path / "in.csv", [["id", "text", "phone", "odd", "na"], given, long])
    (tmp_path / "any.json").write_text('{"type": "object"}')
    arguments = "batch", "in.csv", "--prompt", "{text}", "--schema", "any.json", "--no-mend", "-o"
    for name in ("out.xlsx", "out.xlsx", "out.csv"):
        assert cli(*arguments, name).code == 0
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    _, first, second = book.active.rows
    assert [unescape(cell.value) for cell in first[:5]] == given
    assert [cell.value for cell in first[5:10]] == [
        "=1+1",
        -5.5,
        "12345678901234567.89",
        True,
        "[1]",
    ]
    assert "".join(cell.data_type for cell in first[:10]) == "ssssssnsbs"
    assert (second[0].value, len(second[2].value)) == ("007", 32_767)
    assert "is cut" in second[10].value
    assert table(tmp_path)[1][7] == "12345678901234567.89"
    book.active["A2"] = "mine"
    book.save(tmp_path / "out.xlsx")
    assert "did not write it" in cli(*arguments, "out.xlsx").err


def test_a_workbook_holds_a_decimal_as_a_number_and_a_code_as_text(cli, tmp_path, monkeypatch):
    (tmp_path / "till.py").write_text(
        "import decimal, pydantic\n"
        "class Sale(pydantic.BaseModel):\n    total: decimal.Decimal\n    code: str\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    sales = [("12.50", "007"), ("12345678901234567.89", "12.50")]
    prompts = [[json.dumps({"total": total, "code": code})] for total, code in sales]
    save(tmp_path / "in.csv", [["prompt"], *prompts])
    for name in ("out.xlsx", "out.csv"):
        assert cli("batch", "in.csv", "--schema", "till:Sale", "--no-mend", "-o", name).code == 0
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert [row[2:4] for row in rows] == [(12.5, "007"), sales[1]]
    assert [tuple(row[2:4]) for row in table(tmp_path)[1:]] == sales


def test_a_spreadsheet_without_its_records_is_not_replaced(cli, tmp_path):
    arguments = *numbers(tmp_path, 2), "-o", "out.csv"
    cli(*arguments)
    (tmp_path / "out.csv.jsonl").unlink()
    assert "did not write it" in cli(*arguments).err


def test_only_failed_rows_are_retried(cli, tmp_path):
    arguments = numbers(tmp_path, 12)
    assert cli(*arguments, "--max-tokens", "1").code == 1
    assert cli(*arguments, "--max-tokens", "1").code == 1
    before = json_lines(tmp_path / "out.jsonl")
    assert cli(*arguments, "--retry-failed", "--method", "dccd").code == 0
    after = json_lines(tmp_path / "out.jsonl")
    assert after[:10] == before[:10]
    assert [(found["value"], found["draft"]) for found in after[10:]] == [
        ("10", "10"),
        ("11", "11"),
    ]
    assert [found["made"]["method"] for found in after[9:11]] == ["constrained", "dccd"]
    assert cli(*arguments, "--max-tokens", "1").code == 0
    assert json_lines(tmp_path / "out.jsonl") == after


def test_a_row_that_alone_crashes_the_engine_does_not_block_the_job(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"prompt": "1"}\n{"prompt": "crash"}\n{"prompt": "2"}')
    assert cli("batch", "in.jsonl", "-o", "out.jsonl", "--concurrency", "1").code == 1
    assert values(tmp_path) == ["1", None, "2"]


@pytest.mark.parametrize("fault", ["dead server", "full disk", "SIGINT", "SIGKILL"])
def test_after_a_fault_the_same_command_finishes_each_row_once(tmp_path, fault):
    mended = threading.Event()

    def respond(body):
        text = body["messages"][-1]["content"].split()[0]
        if not mended.is_set() and not (text.isdigit() and int(text) < 20) and fault != "full disk":
            if fault == "dead server":
                return Status(503, {}, {"retry-after-ms": "1"})
            mended.wait(60)
        return chunks(text)

    def limit_files():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if fault == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    output = tmp_path / "out.jsonl"
    with stand_in(respond, "vllm") as server:
        command = [
            sys.executable,
            "-Bm",
            "draftcast",
            *numbers(tmp_path, 40),
            "--base-url",
            server.url,
        ]
        job = subprocess.Popen(
            command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=limit_files
        )
        if fault.startswith("SIG"):
            eventually(lambda: output.exists() and output.read_bytes().count(b"\n") == 20)
            os.kill(job.pid, getattr(signal, fault))
        message = job.communicate()[1]
        assert job.returncode == {"SIGINT": 130, "SIGKILL": -9}.get(fault, 3)
        assert fault == "SIGKILL" or b"carries on" in message
        assert b'"error"' not in output.read_bytes()
        mended.set()
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert values(tmp_path) == list(map(str, range(40)))
