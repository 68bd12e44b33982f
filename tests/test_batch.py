"""`draftcast batch`: files as people save them, and losing nothing."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
import threading
from datetime import datetime

import openpyxl
import pytest
from filelock import FileLock

from draftcast import InputError
from draftcast.batch import Source
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.conftest import echo, eventually, json_lines
from tests.serving import Status, chunks, stand_in
from tests.toy import ToyRuntime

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
    assert [(r["input"], r["version"]) for r in records] == [(row, 1) for row in ROWS]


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
    "content", [b"", b"prompt\nhello", b'[{"prompt": "a"}]', b'{"prompt": "caf\xe9"}']
)
def test_a_file_that_is_not_json_lines_is_refused_before_any_work(cli, tmp_path, content):
    (tmp_path / "in.jsonl").write_bytes(content)
    assert cli("batch", "in.jsonl", "-o", "out.jsonl").code == 2
    assert not (tmp_path / "out.jsonl").exists()


TABLE = [["id", "text", "code"], ["007", 'café, "x"; y', "007"], ["8", "two\nlines {code}", "1.50"]]
EXPECTED = [("007", '007: café, "x"; y'), ("8", "1.50: two\nlines {code}")]


def prompts(path, template="{code}: {text}", sheet=None):
    source = Source(path, template, sheet)
    return [(row.id, source.request(row).prompt()) for row in source.rows()]


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Text"], [], ["Exported today, by us"], *TABLE],
        [[" ID ", "Text ", "CODE"], *TABLE[1:]],
        [TABLE[0], [], TABLE[1], ["", "", ""], TABLE[2], []],
        [["", *row, "", ""] for row in TABLE],
    ],
    ids=["clean", "title", "case", "empty rows", "empty columns"],
)
def test_a_table_as_people_save_it(tmp_path, encoding, delimiter, rows):
    assert prompts(save(tmp_path / "in.CSV", rows, encoding, delimiter=delimiter)) == EXPECTED


def test_one_column_needs_no_quotes_and_a_cell_may_be_long(tmp_path):
    (tmp_path / "in.csv").write_text(f'prompt\na, b; c\n"d, e"\n{"x" * 200_000}\n')
    assert [text for _, text in prompts(tmp_path / "in.csv", None)] == [
        "a, b; c",
        "d, e",
        "x" * 200_000,
    ]


def test_a_workbook_gives_cells_as_it_shows_them(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in (["Report"], [], TABLE[0], ["007", TABLE[1][1], 7], [], [8, TABLE[2][1], 1.5]):
        sheet.append(row)
    sheet["C4"].number_format, sheet["C6"].number_format = "000", "0.00"
    book.save(path := tmp_path / "in.xlsx")
    assert prompts(path) == EXPECTED
    other = book.create_sheet("More")
    for row in (TABLE[0], [1, datetime(2030, 1, 2), 0.1 + 0.2]):
        other.append(row)
    book.save(path)
    with pytest.raises(InputError, match="Data, More"):
        prompts(path)
    assert prompts(path, sheet="More") == [("1", "0.3: 2030-01-02")]


def test_a_template_on_json_lines_leaves_json_and_doubled_braces(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"Text": [1, "é"]}')
    assert prompts(tmp_path / "in.jsonl", '{text} {{text}} {"a": {"b": 1}} {}') == [
        (1, '[1, "é"] {text} {"a": {"b": 1}} {}')
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", b"body,code\na,1", "no header row with: code, text. It has: body, code"),
        ("in.csv", b'text,code\n"a,1\nb,2', "from line 2"),
        ("in.csv", b"text,code\ncaf\xe9,1", "Save it as UTF-8"),
        ("in.csv", b"text,code,Text\na,1,b", "two columns"),
        ("in.csv", b"text,code\n", "no rows"),
        ("in.xlsx", b"text,code", "xlsx workbook"),
        ("in.xls", b"", "Save it as xlsx"),
        ("in.jsonl", b'{"text": "a"}', "has `code`"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        prompts(tmp_path / name)


def test_csv_output_is_flat_and_holds_no_formula(cli, tmp_path):
    value = {"a": {"b": "=1+1"}, "text": -5, "tags": ["é"]}
    save(
        tmp_path / "in.csv",
        [["text", "=x"], [json.dumps(value), "@y"], ["", "-2"], ["a", "b", "c"]],
    )
    (tmp_path / "any.json").write_text('{"type": "object"}')
    arguments = "batch", "in.csv", "-o", "out.csv", "--prompt", "{text}", "--schema", "any.json"
    assert cli(*arguments).code == 1
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, good, empty, ragged = csv.reader(file)
    assert header == ["id", "text", "'=x", "unread row", "a.b", "output.text", "tags", "error"]
    assert good[2:] == ["'@y", "", "'=1+1", "-5", '["é"]', ""]
    assert (empty[2], empty[-1]) == ("-2", "The row's `text` is empty.")
    assert "more cells" in ragged[-1]
    assert cli(*arguments, "--retry-failed").code == 1
    (tmp_path / "out.csv").write_text("my edits")
    assert cli(*arguments).code == 2
    assert (tmp_path / "out.csv").read_text() == "my edits"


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


def test_it_refuses_to_mix_jobs_or_to_run_twice(cli, tmp_path, monkeypatch):
    arguments = numbers(tmp_path, 3)
    cli(*arguments)
    before = (tmp_path / "out.jsonl").read_bytes()
    assert "another constraint" in cli(*arguments, "--regex", "[0-8]").err
    assert "another prompt" in cli(*arguments, "--system", "x").err
    with FileLock(tmp_path / ".out.jsonl.lock"):
        assert "Another job" in cli(*arguments).err
    runtime = ToyRuntime(echo)
    runtime.profile = type(runtime.profile)("toy", "toy", "other weights")
    monkeypatch.setattr("draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(runtime))
    assert "another model" in cli(*arguments).err
    assert "another input" in cli(*numbers(tmp_path, 4)).err
    assert (tmp_path / "out.jsonl").read_bytes() == before
    (tmp_path / "out.jsonl").write_bytes(before.split(b"\n", 1)[1])
    assert "not the record of row 1" in cli(*arguments).err


def test_only_failed_rows_are_retried(cli, tmp_path):
    arguments = numbers(tmp_path, 12)
    assert cli(*arguments, "--max-tokens", "1").code == 1
    assert cli(*arguments).code == 1
    before = json_lines(tmp_path / "out.jsonl")
    assert cli(*arguments, "--retry-failed", "--method", "dccd").code == 0
    after = json_lines(tmp_path / "out.jsonl")
    assert after[:10] == before[:10]
    assert [(found["value"], found["draft"]) for found in after[10:]] == [
        ("10", "10"),
        ("11", "11"),
    ]


def test_a_row_that_alone_crashes_the_engine_does_not_block_the_job(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"prompt": "1"}\n{"prompt": "crash"}\n{"prompt": "2"}')
    assert cli("batch", "in.jsonl", "-o", "out.jsonl", "--concurrency", "1").code == 1
    assert values(tmp_path) == ["1", None, "2"]


@pytest.mark.parametrize("fault", ["dead server", "full disk", "SIGINT", "SIGKILL"])
def test_after_a_fault_the_same_command_finishes_each_row_once(tmp_path, fault):
    mended = threading.Event()

    def respond(body):
        text = body["messages"][0]["content"].split()[0]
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


def test_an_input_that_changes_during_the_job_stops_it(tmp_path):
    rows = Source(save(tmp_path / "in.csv", TABLE), "{text}").rows()
    next(rows)
    save(tmp_path / "in.csv", TABLE[:2])
    with pytest.raises(InputError, match="changed"):
        next(rows)
