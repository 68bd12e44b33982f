"""Writes a table as a workbook, in which text is stored as text and so needs no altering."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from draftcast.batch.columns import ERROR_COLUMN
from draftcast.rows import cell_text

_MOST_CHARACTERS, _MOST_DIGITS = 32_767, 15  # That a cell of Excel's holds.
_CUT = "A cell of this row is too long for Excel, and is cut. The records have it whole."
# What XML cannot hold, and text that would be read as the escape for it.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_xlsx(rows: Iterable[list[Any]], file: BinaryIO) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"
    for row in rows:
        values = [value if _is_native(value) else _escaped(cell_text(value)) for value in row]
        if any(isinstance(value, str) and _cut(value) != value for value in values):
            values[ERROR_COLUMN] = f"{_CUT} {values[ERROR_COLUMN] or ''}".strip()
        sheet.append([_text_cell(sheet, v) if isinstance(v, str) else v for v in values])
    book.save(file)


def _is_native(value: Any) -> bool:
    if value is None or isinstance(value, bool):
        return True
    if not isinstance(value, int | float | Decimal):
        return False
    number = Decimal(str(value))
    return len(number.as_tuple().digits) <= _MOST_DIGITS and abs(number.adjusted()) < 300


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _cut(text: str) -> str:
    """Excel counts in UTF-16, where an emoji is two characters."""
    return text.encode("utf-16-le")[: 2 * _MOST_CHARACTERS].decode("utf-16-le", "ignore")


def _text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, _cut(text))
    # Else openpyxl makes "=1+1" a formula, and Excel does so once the cell is edited.
    cell.data_type, cell.number_format = "s", "@"
    return cell
