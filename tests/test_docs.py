"""The manual stays true to the code."""

import json
import re
from pathlib import Path

import pytest
from typer.main import get_command

from draftcast import Options
from draftcast.cli import app
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.toy import ToyRuntime, says

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_example_runs(page, monkeypatch, capsys):
    model = says('{"name": "Maria", "age": 34}')
    monkeypatch.setattr(
        "draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(ToyRuntime(model))
    )
    blocks = re.findall(r"```python\n(.*?)```", PAGES[ROOT / page], re.DOTALL)
    exec("".join(blocks), {"__name__": "example"})
    assert capsys.readouterr().out == blocks[0].rpartition("# ")[2]


def test_the_recipes_print_what_they_say(monkeypatch, capsys):
    def model(prompt, reply, vocabulary):
        day = "2027-03-05" if b"March" in prompt.rpartition(b"<|user|>")[2] else None
        value = {"name": "Ana", "people": None, "day": day}
        return says(json.dumps(value))(prompt, reply, vocabulary)

    monkeypatch.setattr(
        "draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(ToyRuntime(model))
    )
    code = "".join(re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs/recipes.md"], re.DOTALL))
    exec(code, {"__name__": "example"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), (path.name, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
            assert not anchor or anchor in anchors, (path.name, anchor)


def test_every_option_is_documented():
    manual = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", "\n".join(PAGES.values())))
    for command in get_command(app).commands.values():
        for option in command.params:
            flags = [flag for flag in option.opts + option.secondary_opts if flag.startswith("-")]
            assert not flags or any(flag in manual for flag in flags), flags
    for name in Options.__annotations__:
        assert f"| `{name}` |" in PAGES[ROOT / "docs/library.md"]
