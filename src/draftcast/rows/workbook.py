"""xlsx files, with each cell as the text that its sheet shows."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import ARC_WORKBOOK, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse
from xlfmt import format_value

from draftcast.errors import InputError
from draftcast.rows.cells import Formatted, Unreadable, json_cell
from draftcast.rows.table import Table, find_table, no_table

_MOST_ROWS = 1 << 20  # As in Excel.
_ROW, _FORMULA, _VALUE, _MERGE = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "f", "v", "mergeCell")
)


@dataclass
class _Layout:
    """What openpyxl does not tell while it streams a sheet. Both are by row; all count from 1."""

    merged: dict[int, list[CellRange]] = field(default_factory=dict)
    uncomputed: dict[int, dict[int, str]] = field(default_factory=dict)


def open_workbook(path: Path, needed: Sequence[str], sheet: str | None) -> Table:
    with _workbook(path) as book:
        states = {each.title: each.sheet_state for each in book.worksheets}
    if sheet is not None and sheet not in states:
        raise InputError(f"{path} has no sheet {sheet!r}. It has: {', '.join(states)}.")
    names = [sheet] if sheet else [name for name, state in states.items() if state == "visible"]
    grids = {name: partial(_cells, path, name) for name in names}
    tables = {name: find_table(path, grid, needed) for name, grid in grids.items()}
    found = {name: table for name, table in tables.items() if table}
    if not found:
        raise no_table(path, list(grids.values()), needed)
    if len(found) > 1:
        raise InputError(f"Several sheets have those columns: {', '.join(found)}. Use --sheet.")
    name, table = found.popitem()
    return replace(table, grid=partial(_laid_out, table, path, name, _read_layout(path, name)))


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            yield book
    except Exception as error:  # From zipfile, the XML parser or openpyxl itself.
        raise InputError(f"{path} cannot be read as an xlsx workbook: {error}") from error


def _filled_rows(path: Path, name: str) -> Generator[tuple[int, list[str]], None, None]:
    """With their numbers. The empty rows above a stray cell must cost next to nothing."""
    with _workbook(path) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # Some programs state too few rows.
        numbered = enumerate(islice(sheet.iter_rows(), _MOST_ROWS), 1)
        for number, row in filter(itemgetter(1), numbered):
            yield number, [_cell(cell.value, cell.number_format or "General") for cell in row]


def _cells(path: Path, name: str) -> Generator[list[str], None, None]:
    last = 0
    with closing(_filled_rows(path, name)) as rows:
        for number, cells in rows:
            yield from ([] for _ in range(last + 1, number))
            yield cells
            last = number


def _cell(value: object, number_format: str) -> str:
    text = _text(value, number_format)
    if type(value) not in (int, float) or text == (digits := _text(value, "General")):
        return text
    return Formatted(text, f"{Decimal(digits):f}")


def _text(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if number_format.lower() in ("general", "@"):
            # What Excel shows of these depends on the column's width.
            return str(value) if isinstance(value, int) else f"{value:.15g}"
        case timedelta():
            return _text(value / timedelta(days=1), number_format)
        case int() | float() | time():
            return str(format_value(value, number_format)).strip()
        case datetime():  # 01/02/2030 would leave the model to guess the month.
            return str(json_cell(value))
    return unescape(str(value)).replace("\r\n", "\n")


def _read_layout(path: Path, name: str) -> _Layout:
    layout, row = _Layout(), 0
    with _workbook(path) as book, book[name]._get_source() as source:
        # Libraries that write formulas leave nothing or a 0, and ask Excel to compute on opening.
        is_stale = ARC_WORKBOOK in book._archive.namelist() and (
            b'fullCalcOnLoad="1"' in book._archive.read(ARC_WORKBOOK)
        )
        for _, element in iterparse(source):
            if element.tag == _MERGE:
                area = CellRange(element.get("ref"))
                layout.merged.setdefault(area.min_row, []).append(area)
            elif element.tag == _ROW:
                row = int(float(element.get("r", row + 1)))
                if row > _MOST_ROWS:
                    raise ValueError(f"a sheet has {_MOST_ROWS:,} rows at most, not {row:,}")
                if formulas := dict(_uncomputed(element, is_stale)):
                    layout.uncomputed[row] = formulas
                element.clear()
    return layout


def _uncomputed(row: Any, is_stale: bool) -> Iterator[tuple[int, str]]:
    for place, cell in enumerate(row, 1):
        if (formula := cell.findtext(_FORMULA)) is not None:
            value = cell.findtext(_VALUE)
            if (not value and cell.get("t") != "str") or (is_stale and value == "0"):
                yield coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else place, formula


def _laid_out(
    table: Table, path: Path, name: str, layout: _Layout
) -> Generator[list[str], None, None]:
    """Below the header, a merged cell's value stands in each cell that it covers."""
    spans: list[tuple[CellRange, str]] = []
    yield from islice(table.grid(), table.start + 1)
    for row, cells in _filled_rows(path, name):
        if row > table.start + 1:
            formulas = layout.uncomputed.get(row, {})
            cells += [""] * (max([len(table.header), *formulas]) - len(cells))
            for column, formula in formulas.items():
                cells[column - 1] = Unreadable(
                    f"={formula}",
                    f"Cell {get_column_letter(column)}{row} of the sheet {name!r} has a formula "
                    "that was never computed. Open the workbook in a spreadsheet and save it.",
                )
            spans = [(area, text) for area, text in spans if area.max_row >= row]
            begun = (area for area in layout.merged.get(row, []) if area.min_col <= len(cells))
            spans += [(area, cells[area.min_col - 1]) for area in begun]
            if any(cells):  # A row with nothing of its own only makes a merged cell taller.
                for area, text in spans:
                    for column in range(area.min_col - 1, min(area.max_col, len(table.header))):
                        cells[column] = text
            yield cells
