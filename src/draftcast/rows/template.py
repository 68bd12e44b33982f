"""A prompt with places for a row's columns."""

import re
from collections.abc import Mapping
from typing import Any

from draftcast.errors import InputError
from draftcast.rows.cells import cell_text, column_key, usable

# Braces around anything with a quote in it are the user's JSON, and stay.
_PLACE = re.compile(r'\{\{([^{}"\n]*)\}\}|\{([^\S\n]*+[^{}"\s][^{}"\n]*+)\}')


class Template:
    def __init__(self, text: str, *, needs_column: bool = True) -> None:
        self.text = text
        self.columns = list(dict.fromkeys(column_key(p[2]) for p in _PLACE.finditer(text) if p[2]))
        if needs_column and not self.columns:
            raise InputError("The prompt names no column. Write one in braces, as in {text}.")

    def fill(self, row: Mapping[str, Any]) -> str:
        """One pass, so that braces in a cell stay text."""
        cells = {column_key(name): value for name, value in row.items()}
        if missing := [name for name in self.columns if name not in cells]:
            raise InputError(f"The row has no `{missing[0]}`.")
        if self.columns and not any(cell_text(cells[name]).strip() for name in self.columns):
            raise InputError(f"The row's `{self.columns[0]}` is empty.")

        def value(place: re.Match[str]) -> str:
            if not place[2]:
                return place[0][1:-1]
            return cell_text(usable(row.get(place[2], cells[column_key(place[2])])))

        return _PLACE.sub(value, self.text)
