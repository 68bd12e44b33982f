"""Random CSV, TSV and xlsx files. The first line of each is the file's suffix."""

import csv
import datetime
import io
import zipfile

import openpyxl

from tests.fuzz import texts

CELLS = ["a", "", " ", "x,y", 'say "hi"', "two\nlines", "é字", "=1+1", "007", "text", "#N/A", "a;b"]
VALUES = [*CELLS, None, True, 0, -1, 0.125, 1e308, 10**18, datetime.datetime(2024, 2, 29, 1, 2)]
FORMATS = ["General", "0.00", "0%", "000", "#,##0", "yyyy-mm-dd", "[h]:mm", "@", '0;[Red]-0;"z"']


def table(random, scale):
    header = ["text", *random.choices(["id", "n", "", "n", " Text"], k=random.randint(0, 2))]
    random.shuffle(header)
    rows = [["A title"]] * random.randint(0, 1) + [header]
    is_workbook = random.random() < 0.4
    for _ in range(random.randint(0, 5)):
        width = max(0, len(header) + random.choice([0, 0, 0, 0, 0, 0, -1, 1]))
        rows.append(random.choices(VALUES if is_workbook else CELLS, k=width))
    suffix, data = (workbook if is_workbook else delimited)(random, scale, rows)
    if random.random() < 0.1:
        at = random.randint(0, len(data))
        data = data[:at] + random.choice([b"", random.randbytes(2) + data[at + 2 :]])
    return suffix + b"\n" + data


def delimited(random, scale, rows):
    out, delimiter = io.StringIO(), random.choice(",,;\t\t|")
    ending = random.choice(["\n", "\r\n", "\r"])
    csv.writer(out, delimiter=delimiter, lineterminator=ending).writerows(rows)
    text = texts.damage(random, random.choice(["", "", "sep=;\n"]) + out.getvalue(), scale)
    encoding = random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252", "shift_jis"])
    return b".tsv" if delimiter == "\t" else b".csv", text.encode(encoding, "replace")


def workbook(random, scale, rows):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in rows:
        sheet.append(row)
    for cell in (cell for row in sheet.iter_rows() for cell in row):
        cell.number_format = texts.damage(random, random.choice(FORMATS), 4).replace("\0", "")
    if random.random() < 0.1:
        sheet.cell(texts.size(random, 20 * scale), texts.size(random, min(scale, 16_000)), "far")
    if random.random() < 0.2:
        sheet.merge_cells(random.choice(["A2:A4", "A1:B1", "B3:C9"]))
    saved, out = io.BytesIO(), io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(out, "w") as new:
        damaged = random.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 8])
        # The time of saving is left out, so that a seed gives the same bytes.
        for name in sorted(set(old.namelist()) - {"docProps/core.xml"}):
            text = old.read(name).decode()
            text = texts.damage(random, text, scale) if name == damaged else text
            new.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return b".xlsx", out.getvalue()
