"""The reader of rows: files as people save them, and data frames."""

import csv
import json
import random
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest
from pydantic import create_model

from draftcast import Choice, InputError, compile_constraint
from draftcast.examples import read_examples, solved
from draftcast.rows import Source, read_prompts
from tests import papers
from tests.conftest import json_lines

TABLE = [["id", "text", "code"], ["007", 'café, "x"; y', "007"], ["8", "two\nlines {code}", "1.50"]]
EXPECTED = [("007", '007: café, "x"; y'), ("8", "1.50: two\nlines {code}")]


def prompts(path, template="{code}: {text}", **options):
    return [(row.id, row.prompt()) for row in Source(path, template, **options).rows()]


def texts(path, content=None, template="{text}", **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [text for _, text in prompts(path, template, **options)]


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Text"], [], ["Exported today, by us"], *TABLE],
        [[" ID ", "Text ", "CODE"], *TABLE[1:]],
        [TABLE[0], [], TABLE[1], ["", "", ""], TABLE[2], []],
        [["", *row, "", ""] for row in TABLE],
        [*TABLE[:2], TABLE[0], TABLE[2]],
    ],
    ids=["clean", "title", "case", "empty rows", "empty columns", "joined"],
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
        ("in.csv", b"text,code\n" + "Привет как дела".encode("cp1251"), "--encoding"),
        ("in.csv", "text,code\ncafé,1\nüber,2\n".encode() + b"\xe9,3", "not text in UTF-8"),
        ("in.csv", b"Columns:,text,code\nid,text,code,x\n1,a,b,c", "Rows 1 and 2 .* could both"),
        ("in.tsv", b'text\tcode\n"Great\t1\nok\t2\n15"\t3', "quote on line 2"),
        ("in.json", b'[\n{"text": "a"}\n{"text": "b"}]', "line 3"),
        ("in.json", b'{"rows": []}', "Row 1 has: rows"),
        ("in.parquet", b"text,code", "as Parquet"),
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


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("in.csv", ",kind,text\n0,image,a\n1,text,b\n2,image,c", ["a", "b", "c"]),
        ("in.csv", ",text\n0,a\n1,text\n2,c", ["a", "text", "c"]),
        ("in.csv", "text\na\ntext\nc", ["a", "text", "c"]),
        ("in.csv", "Text\n\nid,text\n1,a\n2,b", ["a", "b"]),
        ("in.tsv", 'id\ttext\n1\t"Good\n2\t15"\n3\t"So" I said', ['"Good', '15"', '"So" I said']),
        ("in.tsv", 'id\ttext\n1\t"a ""b"""\n2\t"c\nd"', ['a "b"', "c\nd"]),
        ("in.csv", "id,text\r\n1,naïve “€5”\r\n".encode("cp1252"), ["naïve “€5”"]),
        ("in.csv", "text\nmañana será\n".encode("cp1252"), ["mañana será"]),
        ("in.csv", "text\na\0\nb", ["a\0", "b"]),
        ("in.json", '[\n{"text": "a"},\n{"text": "b"}\n]', ["a", "b"]),
        ("in.json", '{"text": "a"}\n{"text": "b"}', ["a", "b"]),
        ("in.jsonl", '{"text": 12345678901234567.89, "x": NaN}', ["12345678901234567.89"]),
    ],
)
def test_every_row_is_read(tmp_path, name, content, expected):
    assert texts(tmp_path / name, content) == expected


def test_a_lone_column_that_may_be_a_title_is_refused(tmp_path):
    with pytest.raises(InputError, match="Rows 1 and 3"):
        texts(tmp_path / "in.csv", "text\nfirst\ntext, and more\nlast")


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    words, chance = ["½", "°C", "£5", "€", "😀", "Ã©", "ع", "\u200b", "a b"], random.Random(0)
    for _ in range(100):
        text = " ".join(chance.choices(words, k=chance.randint(1, 4)))
        assert texts(tmp_path / "in.csv", f"text\n{text}") == [text]


def test_any_encoding_can_be_named(tmp_path):
    path = tmp_path / "in.csv"
    assert texts(path, "text\n商品".encode("shift-jis"), encoding="shift-jis") == ["商品"]
    for encoding, message in [("utf-8", "not in utf-8"), ("nope", "no encoding 'nope'")]:
        with pytest.raises(InputError, match=message):
            texts(path, encoding=encoding)


def test_under_a_template_columns_are_data(tmp_path):
    (path := tmp_path / "in.jsonl").write_text(
        '{"prompt": "?", "choices": ["3", "4"], "max_tokens": 1, "score": NaN}'
    )
    (own,), (data,) = Source(path).rows(), Source(path, "{choices}").rows()
    assert (own.output_type(int), own.options()) == (Choice("3", "4"), {"max_tokens": 1})
    assert (data.prompt(), data.output_type(int), data.options()) == ('["3", "4"]', int, {})
    assert data.fields()["score"] is None


def test_a_row_without_an_id_never_gets_another_rows(tmp_path):
    path = save(tmp_path / "in.csv", [["id", "text"], ["2", "a"], ["", "b"], [" ", "c"]])
    assert prompts(path, "{text}") == [("2", "a"), ("row 2", "b"), (3, "c")]


def workbook(path, rows, formats=(), merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for row, number_format in enumerate(formats, 2):
        book.active.cell(row, 1).number_format = number_format
    for area in merged:
        book.active.merge_cells(area)
    book.save(path)
    return path


def test_numbers_and_times_are_read_in_their_format(tmp_path):
    values, formats, shown = zip(
        (0.125, "0%", "13%"),
        (0.125, "#,##0.0%", "12.5%"),
        (2.5, "0", "3"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-5, "0.00_);[Red](0.00)", "(5.00)"),
        (21340001, r"00000\-0000", "02134-0001"),
        (123456789012345, "General", "123456789012345"),
        (time(14, 30), "h:mm AM/PM", "2:30 PM"),
        (timedelta(hours=36), "[h]:mm", "36:00"),
        (date(2030, 1, 2), "dd/mm/yyyy", "2030-01-02"),
        strict=True,
    )
    rows = [["text"], *([value] for value in values)]
    assert texts(workbook(tmp_path / "in.xlsx", rows, formats)) == list(shown)


def test_a_merged_value_stands_in_each_of_its_rows(tmp_path):
    rows = [
        ["Report"],
        ["code", "text"],
        ["Kettle", "a"],
        [None, "b"],
        [],
        ["Pan", "c"],
        [None, "d"],
    ]
    path = workbook(tmp_path / "in.xlsx", rows, merged=["A1:B1", "A3:A5"])
    assert texts(path, template="{code}:{text}") == ["Kettle:a", "Kettle:b", "Pan:c", ":d"]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (b"><f>2*3</f><v/>", None),
        (b"><f>2*3</f><v>0</v>", None),
        (b"><f>2*3</f><v>6</v>", "a6"),
        (b' t="str"><f>""</f><v/>', "a"),
    ],
)
def test_a_formula_that_was_never_computed_fails_where_it_is_used(tmp_path, stored, expected):
    made = workbook(tmp_path / "made.xlsx", [["text", "total"], ["a", 77]])
    with zipfile.ZipFile(made) as old, zipfile.ZipFile(path := tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' t="n"><v>77</v>', stored))
    assert texts(path) == ["a"]
    if expected:
        assert texts(path, template="{text}{total}") == [expected]
    else:
        with pytest.raises(InputError, match=r"Cell B2 .* never computed"):
            texts(path, template="{text}{total}")


COLUMNS = {
    "Text": ["a", None],
    "price": [Decimal("1.50"), None],
    "score": [0.5, float("nan")],
    "day": [datetime(2030, 1, 2), None],
    "tags": [["x"], None],
}
TEMPLATE, FILLED = "{text} {price} {score} {day} {tags}", 'a 1.50 0.5 2030-01-02 ["x"]'


def test_parquet(cli, tmp_path):
    pl.DataFrame(COLUMNS | {"image": [b"\xff", b""]}).write_parquet(tmp_path / "in.parquet")
    assert cli("batch", "in.parquet", "-o", "out.jsonl", "--prompt", TEMPLATE).code == 1
    good, empty = json_lines(tmp_path / "out.jsonl")
    assert (good["value"], empty["error"]) == (FILLED, "The row's `text` is empty.")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_data_frame_gives_one_prompt_or_error_for_each_row(frame):
    filled, empty = read_prompts(frame(COLUMNS), TEMPLATE)
    assert (filled, type(empty)) == (FILLED, InputError)
    assert read_prompts(frame({"n": [1, 2], "Prompt": ["a", "b"]})) == ["a", "b"]
    assert read_prompts(frame({"prompt": ["a", "b"]})["prompt"]) == ["a", "b"]
    with pytest.raises(InputError, match=r"no column `prompt`\. It has: Text, price"):
        read_prompts(frame(COLUMNS))


def test_a_template_also_fills_from_mappings():
    assert read_prompts(iter([{"n": 1}]), "{n}!") == ["1!"]
    for inputs in ("text", {"n": [1]}, ["text"]):
        with pytest.raises(InputError):
            read_prompts(inputs, "{n}")


@pytest.mark.parametrize(
    ("cell", "output_type", "expected"),
    [
        ("12", int, 12),
        ("12", str, "12"),
        ("12", Choice("12"), "12"),
        ("TRUE", bool, True),
        ('{"n": 1}', dict[str, int], {"n": 1}),
        ("", int | None, None),
        ("12", int | str, 12),
        ("1.5", int | str, "1.5"),
        ('{"n": 1}', {}, {"n": 1}),
        ('"Hi"', str, '"Hi"'),
    ],
)
def test_the_output_type_says_how_to_read_an_expected_cell(tmp_path, cell, output_type, expected):
    (row,) = Source(save(tmp_path / "in.csv", [["prompt", "Expected"], ["?", cell]])).rows()
    assert json.dumps(row.expected(compile_constraint(output_type))) == json.dumps(expected)
    assert json.dumps(labels(tmp_path / "in.csv", output_type)) == json.dumps([expected])


def labels(path, output_type):
    """As `tune` and `eval own` read them, which must be as `--examples` does."""
    constraint = compile_constraint(output_type)
    found = [row.expected(constraint) for row in Source(path).rows()]
    shown = [text for _, text in solved(read_examples(path), constraint, None)]
    assert found == (list(map(json.loads, shown)) if constraint.is_json else shown)
    return found


def test_a_row_with_an_empty_expected_cell_is_not_labelled(tmp_path):
    path = save(tmp_path / "in.csv", [["prompt", "expected"], ["?", " "]])
    with pytest.raises(InputError, match="`expected` is empty"):
        labels(path, str)
    with pytest.raises(InputError, match="`expected` is empty"):
        list(solved(read_examples(path), None, None))


@pytest.mark.parametrize(
    ("number", "number_format", "output_type", "expected"),
    [
        (1234.5, "#,##0.00", float, 1234.5),
        (12.5, '"$"0.00', Decimal, "12.5"),
        (12.49, "0", float, 12.49),
        (0.13, "0%", float, 0.13),
        (7, "000", int, 7),
        (7, "000", str, "007"),
        (7, "000", Choice("007", "7"), "007"),
    ],
)
def test_a_workbooks_label_is_its_number_unless_text_is_wanted(
    tmp_path, number, number_format, output_type, expected
):
    def saved(column):
        book = openpyxl.Workbook()
        book.active.append(["prompt", column])
        book.active.append(["?", number])
        book.active["B2"].number_format = number_format
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    assert labels(saved("expected"), output_type) == [expected]
    if isinstance(output_type, type):
        assert labels(saved("n"), create_model("Row", n=(output_type, ...))) == [{"n": expected}]


@pytest.mark.parametrize(("default", "absent"), [(..., {"address": None}), (None, {})])
def test_labels_may_stand_in_the_dotted_columns_that_batch_writes(tmp_path, default, absent):
    geo = create_model("Geo", lat=(float, ...))
    address = create_model("Address", city=(str, ...), geo=(geo, ...))
    person = create_model("Person", name=(str, ...), address=(address | None, default))
    rows = [
        ["prompt", "name", "address", "Address.City", "address.geo.lat"],
        ["?", "Ana", "", "Rome", "41.9"],
        ["?", "Bo", "", "", ""],
    ]
    assert labels(save(tmp_path / "in.csv", rows), person) == [
        {"name": "Ana", "address": {"city": "Rome", "geo": {"lat": 41.9}}},
        {"name": "Bo"} | absent,
    ]


def test_eval_reads_what_batch_reads(cli, tmp_path):
    rows = [["text", "expected"], ["да", "да"], ["да", "нет"]]
    save(tmp_path / "in.csv", rows, "cp1251", delimiter=";")
    flags = "--prompt {text} --encoding cp1251 --choice да --choice нет --methods constrained"
    assert cli("eval", "own", "--data", "in.csv", "--out", "run", *flags.split()).code == 0
    records = json_lines(tmp_path / "run/records.jsonl")
    assert {found["row"]: found["right"] for found in records} == {0: True, 1: False}


@pytest.mark.parametrize(("name", "encoding"), [("Wałęsa", "cp1250"), ("Иван Петров", "cp1251")])
def test_a_named_encoding_serves_documents_that_are_not_unicode(tmp_path, name, encoding):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.txt").write_text(name, encoding)
    (folder / "b.txt").write_text(name, "utf-8")
    (folder / "c.html").write_text(f'<html><meta charset="{encoding}"><p>{name}</p>', encoding)
    (folder / "d.docx").write_bytes(papers.docx(papers.paragraph(name)))
    rows = save(tmp_path / "in.csv", [["path"], ["in/a.txt"]])
    sources = (
        Source(folder, encoding=encoding, is_output=lambda _: False),
        Source(rows, encoding=encoding, files=["{path}"]),
    )
    assert [row.documents()[0].text for each in sources for row in each.rows()] == [name] * 5


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8"])
def test_a_named_encoding_serves_examples_that_are_not_unicode(cli, tmp_path, encoding):
    rows = [["prompt", "expected"], ["Wałęsa", "Wałęsa"]]
    save(tmp_path / "in.csv", rows, "cp1250")
    save(tmp_path / "solved.csv", rows, encoding)
    flags = "--encoding cp1250 --examples solved.csv --choice Wałęsa"
    run = cli("batch", "in.csv", "-o", "out.jsonl", *flags.split())
    assert run.code == 0, run.err


@pytest.mark.parametrize(
    "command",
    ["batch in.csv -o out.jsonl", "tune in.csv -o plan.toml", "eval own --data in.csv --out run"],
)
def test_a_note_says_when_rows_are_read_as_windows_1252(cli, tmp_path, command):
    save(tmp_path / "in.csv", [["prompt", "expected"], ["café", "café"]], "cp1252")
    arguments = *command.split(), "--choice", "café"
    assert cli(*arguments).err.count("in.csv is read as Windows-1252") == 1
    for flags in (["--quiet"], ["--encoding", "cp1252"]):
        assert "Windows-1252" not in cli(*arguments, *flags).err


def test_an_input_that_changes_during_the_job_stops_it(tmp_path):
    rows = Source(save(tmp_path / "in.csv", TABLE), "{text}").rows()
    next(rows)
    save(tmp_path / "in.csv", TABLE[:2])
    with pytest.raises(InputError, match="changed"):
        next(rows)


def test_a_cell_far_below_is_read_and_one_past_excels_last_row_is_refused(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "far.xlsx"
    for cell, text in {"A3": "text", "A4": "near", "A900000": "far"}.items():
        book.active[cell] = text
    book.save(path)
    assert texts(path) == ["near", "far"]
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "past.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"900000", b"9" * 12))
    with pytest.raises(InputError, match="1,048,576 rows at most"):
        texts(tmp_path / "past.xlsx")
