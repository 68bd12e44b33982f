"""The command, in this process on a toy model; test_real_model.py runs it for real."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from draftcast.cli import main
from tests.conftest import Run
from tests.serving import chunks, stand_in


def test_the_output_goes_to_stdout_and_the_draft_to_stderr(cli):
    run = cli("generate", '{"n": 1, "m": 2}', "--schema", "n.json", "--method", "dccd")
    assert (run.code, json.loads(run.out), run.err) == (0, {"n": 1}, '{"n": 1, "m": 2}\n')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_prompt_may_come_from_stdin_and_text_is_printed_bare(cli, encoding):
    run = cli("generate", "-q", "--choice", "né", "--choice", "b", stdin="né\r\n".encode(encoding))
    assert run == Run(0, "né\n", "")


@pytest.mark.parametrize(
    ("pipe", "flags", "expected"),
    [
        ("written", [], "Sum up\n\nthe text"),
        ("slow", [], "Sum up\n\nthe text"),
        ("idle", [], "Sum up"),
        ("written", ["--no-stdin"], "Sum up"),
    ],
)
def test_piped_text_follows_the_prompt(monkeypatch, capsys, pipe, flags, expected):
    def write():
        writer.write("the text\n")
        writer.close()

    def respond(body):
        if pipe == "slow" and not writer.closed:
            write()
        return chunks(body["messages"][0]["content"])

    ends = os.pipe()
    with (
        os.fdopen(ends[0]) as reader,
        os.fdopen(ends[1], "w") as writer,
        stand_in(respond) as server,
    ):
        if pipe == "written":
            write()
        monkeypatch.setattr(sys.modules["draftcast.cli.generate"], "_PIPE_SECONDS", 0)
        monkeypatch.setattr("sys.stdin", reader)
        arguments = "draftcast", "generate", "Sum up", "--base-url", server.url, *flags
        monkeypatch.setattr("sys.argv", list(arguments))
        with pytest.raises(SystemExit, match="0"):
            main()
    out, err = capsys.readouterr()
    assert (out, "nothing came" in err) == (f"{expected}\n", pipe == "idle")


@pytest.mark.parametrize("data", [b"%PDF-1.4\n1 0 obj", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"])
def test_a_document_on_stdin_gets_advice(cli, data):
    run = cli("generate", "Sum up", stdin=data)
    assert (run.code, "--file" in run.err) == (2, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_error():
    with stand_in(lambda _: chunks("yes")) as server, Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "draftcast", "generate", "?", "--base-url", server.url]
        run = subprocess.run(command, input=b"", stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 3
    assert run.stderr == b"Error: Cannot write the output: No space left on device.\n"


def test_grammar_draft_and_prompts_files(cli, tmp_path):
    (tmp_path / "g.gbnf").write_text("root ::= [a-z]+\r\n", "utf-8-sig")
    (tmp_path / "draft.txt").write_text("mine")
    (tmp_path / "p.toml").write_text('project = "Go."')
    run = cli(
        "generate",
        "abc",
        "--grammar",
        "g.gbnf",
        "--draft",
        "draft.txt",
        "--prompts",
        "p.toml",
        "--json",
    )
    assert json.loads(run.out).items() >= {"value": "abc", "draft": "mine"}.items()


def test_the_record(cli):
    run = cli(
        "generate", '{"n": 1}', "--schema", "n.json", "--json", "-k", "2", "--temperature", "0"
    )
    found = json.loads(run.out)
    assert (found["value"], found["text"], found["agreement"]) == ({"n": 1}, '{"n": 1}', 1.0)
    assert found["tax"] == found["candidates"][1]["tax"] > 0
    assert list(found["usage"]) == [
        "prompt_tokens",
        "cached_tokens",
        "draft_tokens",
        "output_tokens",
    ]


def test_a_draft_cannot_drive_the_terminal(cli):
    assert cli("generate", "a\x1b]0;x\x07", "--regex", "a", "--method", "dccd").err.startswith(
        "a\\x1b]0;x\\x07\n"
    )


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (['{"n": 12345}', "--schema", "n.json", "--max-tokens", "7"], 1, "cut off"),
        (["?", "--schema", "gone.json"], 2, "Cannot read gone.json"),
        (["?", "--schema", '{"type": "null"}'], 2, "path"),
        (["?", "--regex", "("], 2, "regex is broken"),
        (["?", "--regex", "a", "--choice", "a"], 2, "one constraint"),
        (["?", "--engine", "other"], 2, "no engine"),
        (["?", "-k", "0"], 2, "`k`"),
        (["?", "--prompts", "n.json"], 2, "TOML"),
        (["x" * 5000], 2, "too long"),
        ([], 2, "empty"),
        (["crash"], 3, "out of memory"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_failure_is_one_error_and_an_empty_stdout(cli, arguments, code, message):
    run = cli("generate", "-q", *arguments)
    assert (run.code, run.out, run.err.count("Error: ")) == (code, "", 1)
    assert message in run.err


def test_check(cli, tmp_path):
    (tmp_path / "s.yaml").write_text("name: s\nschema: {type: array, uniqueItems: true, size: 2}")
    run = cli("check", "s.yaml")
    assert [line.split()[:2] for line in run.out.splitlines()[:3]] == [
        ["masked", "#/type"],
        ["validated", "#/uniqueItems"],
        ["ignored", "#/size"],
    ]
    assert json.loads(cli("check", "s.yaml", "--json").out)[1]["enforcement"] == "validated"
    (tmp_path / "s.yaml").write_text("{required: [a], properties: {a: {enum: []}}}")
    run = cli("check", "s.yaml")
    assert run.code == 2
    assert "#/properties/a" in run.err


def without_extras(*arguments):
    blocked = "llama_cpp numpy gguf jinja2 huggingface_hub torch transformers"
    blocked += " math_verify matplotlib z3 onnxruntime PIL pypdfium2"
    script = f"import sys; sys.modules.update(dict.fromkeys('{blocked}'.split()))\n"
    script += "from draftcast.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "arguments", [["--help"], ["generate", "--help"], ["check", "examples/change.schema.json"]]
)
def test_help_and_check_need_no_engine(arguments):
    assert without_extras(*arguments).returncode == 0


def test_a_missing_extra_is_named():
    run = without_extras("generate", "?")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "`local` extra" in run.stderr
