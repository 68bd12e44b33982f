"""CSV and TSV files."""

import csv
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from draftcast.batch.table import Sheet, find_table, no_table
from draftcast.errors import InputError
from draftcast.files import open_text

MAX_CELL = 20_000_000
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


def open_delimited(path: Path, needed: Sequence[str]) -> Sheet:
    """The delimiter is the one under which the header has the needed columns."""
    csv.field_size_limit(MAX_CELL)
    grids = {sign: partial(_cells, path, sign) for sign in _DELIMITERS}
    found = {sign: table for sign, grid in grids.items() if (table := find_table(grid, needed))}
    if not found:
        raise no_table(path, list(grids.values()), needed)
    sign = max(found, key=lambda sign: (found[sign].width, len(found[sign].header)))
    # In a file of one column, a comma is text whether or not it was quoted.
    delimiter = sign if len(found[sign].header) > 1 else _NO_DELIMITER
    return replace(found[sign], grid=partial(_cells, path, delimiter, strict=True))


def _cells(path: Path, delimiter: str, *, strict: bool = False) -> Generator[list[str], None, None]:
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=delimiter, strict=strict, skipinitialspace=True)
        start = 1
        try:
            for cells in reader:
                yield cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path} cannot be read from line {start}: {error}. A cell that begins with a "
                "quote must end with one, and double those inside it."
            ) from error
