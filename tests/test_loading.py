"""Schema files as people save them."""

import json
import sys

import pytest

from draftcast import InputError
from draftcast.constraints import load_schema

SCHEMA = {"type": "string", "description": "café", "enum": ["yes", "no", "2024-01-01"]}
JSON = json.dumps(SCHEMA, indent=1, ensure_ascii=False)
YAML = "type: string\ndescription: café\nenum: [yes, no, 2024-01-01]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"), [("s.JSON", JSON), ("s.yml", YAML), ("s", JSON), ("s.txt", YAML)]
)
def test_every_form_reads_the_same(tmp_path, name, text, newline, encoding):
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert load_schema(str(tmp_path / name)) == SCHEMA


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.json", b'{"type": "string",}', "not valid JSON.*line 1"),
        ("s.json", b'{"type": "string", "type": "null"}', "appears twice"),
        ("s.json", b"", "not valid JSON"),
        ("s.json", b"[" * 100_000, "nested too deeply"),
        ("s.json", b'{"title": "\x81"}', "save it as UTF-8"),
        ("s.yaml", b"a: [", "not valid YAML"),
        ("s.yaml", b"!!python/object/apply:os.getcwd []", "not valid YAML"),
        ("s.yaml", b"just words", "must hold one object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_names_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_schema(str(tmp_path / name))


def test_a_python_type_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    (tmp_path / "shop_models.py").write_text("Prices = list[float]")
    assert load_schema("shop_models:Prices") == list[float]
    with pytest.raises(InputError, match="no attribute 'Gone'"):
        load_schema("shop_models:Gone")
