"""The right value of a labelled row: from one cell, or from a column for each field.

Cells come as JSON data, since an example is stored before its output type is known. A table's
cell is its text, or for a workbook's formatted number a pair of that and the number's digits.
"""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError
from draftcast.constraints.places import Place
from draftcast.constraints.shapes import Array, Number, Object, String
from draftcast.files import parse_json
from draftcast.rows.cells import column_key

_NUMERAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def read_label(data: Any, constraint: Constraint[Any] | None, is_text: bool, is_row: bool) -> Any:
    """As JSON data or bare text. `data` is the `expected` cell, or with `is_row` all the cells."""
    place = constraint.place(()) if constraint and constraint.is_json else None
    if is_row:
        cells = {column_key(name): cell for name, cell in data.items()}
        if not place or not (value := _from_columns(cells, "", place, is_text)):
            raise InvalidValueError("it has neither `expected` nor the value's columns")
        return value
    if is_text:
        data = _from_cell(data, place) if place else _shown(data)
        if data == "":
            raise InvalidValueError("its `expected` is empty")
    if not place and not isinstance(data, str):
        raise InvalidValueError("its value must be a string, as the output is bare text")
    return data


def as_decimal(value: Any, place: Place) -> Any:
    """A `Decimal` is a string in JSON, so only its place tells it from a code."""
    is_decimal = _takes_decimals(place) and isinstance(value, str) and _NUMERAL.fullmatch(value)
    return Decimal(value) if is_decimal else value


def spelt_as_wanted(number: float, place: Place) -> float | str:
    """People write a `Decimal` as a number."""
    is_decimal = _takes_decimals(place) and not _has_shape(number, place)
    return f"{Decimal(repr(number)):f}" if is_decimal else number


def _takes_decimals(place: Place) -> bool:
    return {shape.meaning for shape in place.shapes_of(String)} == {"decimal"}


def _from_columns(cells: dict[str, Any], prefix: str, place: Place, is_text: bool) -> Any:
    value = {}
    for shape in place.shapes_of(Object):
        for key, member in shape.properties.items():
            name, own = column_key(prefix + key), Place((member,))
            cell = _from_cell(cells.get(name) or "", own) if is_text else cells.get(name)
            parts = [part for column, part in cells.items() if column.startswith(f"{name}.")]
            if parts and _is_blank(cell) and own.shapes_of(Object):
                is_left_out = own.is_nullable or key not in shape.required
                is_absent = is_left_out and all(map(_is_blank, parts))
                cell = None if is_absent else _from_columns(cells, f"{name}.", own, is_text)
            elif name not in cells:
                continue
            if cell not in (None, "") or key in shape.required:
                value[key] = cell
    return value


def _from_cell(cell: str | list[str], place: Place) -> Any:
    """The type says whether `12` is a number or a string, and Excel's `TRUE` a boolean."""
    if not (text := _shown(cell)):
        return None if place.is_nullable else ""
    if text in place.labels:
        return text
    if isinstance(cell, list) and (place.takes_numbers or not place.shapes_of(String)):
        text = cell[1]
    with suppress(ValueError):
        value = parse_json(text.lower() if text.lower() in ("true", "false") else text)
        if not place.shapes_of(String) or _has_shape(value, place):
            return value
    return text


def _has_shape(value: Any, place: Place) -> bool:
    """Whether it may stand there as something other than a string."""
    match value:
        case None | bool():
            return any(label is value for label in place.labels)
        case int() | float():
            number = Decimal(str(value))
            return value in place.labels or any(s.admits(number) for s in place.shapes_of(Number))
        case dict():
            return bool(place.shapes_of(Object))
    return isinstance(value, list) and bool(place.shapes_of(Array))


def _shown(cell: str | list[str]) -> str:
    return (cell if isinstance(cell, str) else cell[0]).strip()


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
