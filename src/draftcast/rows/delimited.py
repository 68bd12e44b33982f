"""CSV and TSV files."""

import csv
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from draftcast.errors import InputError
from draftcast.rows.table import Table, find_table, no_table
from draftcast.rows.text_file import TextFile

MAX_CELL = 20_000_000
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


def open_delimited(file: TextFile, needed: Sequence[str]) -> Table:
    """The delimiter is the one under which the header has the needed columns."""
    csv.field_size_limit(MAX_CELL)
    grids = {sign: partial(_cells, file, delimiter=sign) for sign in _DELIMITERS}
    tables = {sign: find_table(file.path, grid, needed) for sign, grid in grids.items()}
    found = {sign: table for sign, table in tables.items() if table}
    if not found:
        raise no_table(file.path, list(grids.values()), needed)
    sign = max(found, key=lambda sign: (found[sign].width, len(found[sign].header)))
    table = found[sign]
    # In a file of one column, a comma is text whether or not it was quoted.
    delimiter = sign if len(table.header) > 1 else _NO_DELIMITER
    table = replace(table, grid=partial(_cells, file, delimiter=delimiter, strict=True))
    if delimiter == "\t" and _has_bare_quotes(file, table):
        return replace(table, grid=partial(_cells, file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return table


def _has_bare_quotes(file: TextFile, table: Table) -> bool:
    """Spreadsheets quote a TSV's cells as in CSV. Most other programs write quotes as text."""
    tabs = len(table.header) - 1
    lines = islice(file.lines(), table.start, None)
    if any(line.count("\t") != tabs for line in lines if line.strip()):
        return False
    try:
        rows = enumerate(table.grid(), 1)
        joined = [line for line, cells in rows if any("\n" in cell for cell in cells)]
    except InputError:
        return True
    if joined:
        raise InputError(
            f"A quote on line {joined[0]} of {file.path} joins lines that each look like a whole "
            "row. If the quote is text, put its cell in quotes and double those inside it. If "
            "the lines are one row, save the file as CSV."
        )
    return False


def _cells(file: TextFile, **dialect: Any) -> Generator[list[str], None, None]:
    reader = csv.reader(file.lines(), skipinitialspace=True, **dialect)
    start = 1
    try:
        for cells in reader:
            yield cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file.path} cannot be read from line {start}: {error}. A cell that begins with a "
            "quote must end with one, and double those inside it."
        ) from error
