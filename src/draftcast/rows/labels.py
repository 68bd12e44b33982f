"""The right value of a labelled row: from one cell, or from a column for each field."""

from contextlib import suppress
from typing import Any

from draftcast.constraints import InvalidValueError
from draftcast.constraints.places import Place
from draftcast.constraints.shapes import Object, String
from draftcast.files import parse_json
from draftcast.rows.cells import column_key


def from_columns(row: dict[str, Any], place: Place, is_text: bool) -> dict[str, Any]:
    cells = {column_key(name): cell for name, cell in row.items()}
    value = {}
    for shape in place.shapes_of(Object):
        for key, member in shape.properties.items():
            cell = cells.get(column_key(key))
            cell = from_cell(cell or "", Place((member,))) if is_text else cell
            if column_key(key) in cells and (cell not in (None, "") or key in shape.required):
                value[key] = cell
    if not value:
        raise InvalidValueError("it has neither `expected` nor the value's columns")
    return value


def from_cell(cell: str, place: Place) -> Any:
    """The type says whether `12` is a number or a string, and Excel's `TRUE` a boolean."""
    if not (text := cell.strip()):
        return None if place.is_nullable else ""
    if not place.shapes_of(String) and text not in place.labels:
        with suppress(ValueError):
            return parse_json(text.lower() if text.lower() in ("true", "false") else text)
    return text
