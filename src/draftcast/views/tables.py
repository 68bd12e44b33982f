"""A table of text, and its two renderings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import rich.box
import rich.table
from rich.text import Text

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """With nothing in it that could drive a terminal."""
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def html(self) -> str:
        lines = (
            f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
            for tag, row in [("th", self.header), *(("td", row) for row in self.rows)]
        )
        return f"<h3>{escape(self.title)}</h3><table>{''.join(lines)}</table>"

    def __rich__(self) -> rich.table.Table:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
        for heading in self.header:
            table.add_column(Text(printable(heading)), overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        return table
