"""xlsx files, with each cell as the text that its sheet shows."""

import re
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl

from draftcast.batch.table import Sheet, find_table, no_table
from draftcast.errors import InputError

_DIGITS = re.compile(r"(0+)(?:\.(0+))?(%?)")  # Such as 000, 0.00 and 0%.


def open_workbook(path: Path, needed: Sequence[str], sheet: str | None) -> Sheet:
    with _workbook(path) as book:
        states = {each.title: each.sheet_state for each in book.worksheets}
    if sheet is not None and sheet not in states:
        raise InputError(f"{path} has no sheet {sheet!r}. It has: {', '.join(states)}.")
    names = [sheet] if sheet else [name for name, state in states.items() if state == "visible"]
    grids = {name: partial(_cells, path, name) for name in names}
    found = {name: table for name, grid in grids.items() if (table := find_table(grid, needed))}
    if not found:
        raise no_table(path, list(grids.values()), needed)
    if len(found) > 1:
        raise InputError(f"Several sheets have those columns: {', '.join(found)}. Use --sheet.")
    return found.popitem()[1]


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            yield book
    except Exception as error:  # From zipfile, the XML parser or openpyxl itself.
        raise InputError(f"{path} cannot be read as an xlsx workbook: {error}") from error


def _cells(path: Path, name: str) -> Generator[list[str], None, None]:
    with _workbook(path) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # Some programs state too few rows.
        for row in sheet.iter_rows():
            yield [_text(cell.value, cell.number_format or "") for cell in row]


def _text(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if form := _DIGITS.fullmatch(number_format):
            whole, places, percent = form.groups("")
            width = len(whole) + len(places) + bool(places)
            return f"{value * (100 if percent else 1):0{width}.{len(places)}f}{percent}"
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value).replace("_x000D_", "").replace("\r\n", "\n")
