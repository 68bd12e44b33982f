"""Finds the heading of the table that a place in a text lies in."""

import re
from bisect import bisect_right

from draftcast.documents.layout import Extent

_LONGEST = 200  # Characters, of a row and of a heading.
# Rows have digits, and the line that names their columns has none.
_ROWS = re.compile(rf"(?:^(?=.*\d).{{1,{_LONGEST}}}(?:\n+|\Z)){{3,}}+", re.MULTILINE)


class Headings:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tables = [found.span() for found in _ROWS.finditer(text)]

    def above(self, offset: int) -> Extent | None:
        """The lines above the table, back to an earlier table or as many as fit."""
        at = bisect_right(self._tables, offset, key=lambda table: table[0]) - 1
        if at < 0 or offset >= self._tables[at][1]:
            return None
        end, text = self._tables[at][0], self._text
        start = 0 if end <= _LONGEST else text.find("\n", end - _LONGEST - 1) + 1
        start = max(start, self._tables[at - 1][1] if at else 0)
        return (start, start + len(text[start:end].rstrip())) if start < end else None
