"""Draws outputs side by side in a terminal, which no model's text may drive."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from draftcast.result.marks import END, SHADES, Panel

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STYLES = ("", "black on khaki1", "black on orange1", "white on red3")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


def side_by_side(panels: Sequence[Panel]) -> RenderableType:
    table = Table(box=box.ROUNDED, expand=True)
    for panel in panels:
        table.add_column(Text(panel.title), ratio=1, overflow="fold")
    table.add_row(*(Group(*_parts(panel)) for panel in panels))
    legend = Text("Feasible mass: ")
    for mass, style in zip(SHADES, _STYLES[1:], strict=False):
        legend.append(f"below {mass}", style).append(" ")
    return Group(table, legend.append(f"Underlined: another token was wanted. {END} is the end."))


def _parts(panel: Panel) -> Iterator[RenderableType]:
    output, text = panel.output, Text()
    for mark in panel.marks:
        text.append(
            printable(mark.text), f"{_STYLES[mark.shade]}{' underline' * bool(mark.wanted)}".strip()
        )
    yield text
    yield Text(f"\n{printable(panel.summary)}", "bold")
    yield from _table(("Written", "Wanted", "Mass", "Tax"), panel.overrides)
    yield from _table(("Field", "Confidence"), panel.confidences)
    yield from _table(("Intervention", ""), [(i.kind, i.detail) for i in output.interventions])
    if output.draft is not None:
        yield Text("Draft", "bold")
        yield Text(printable(output.draft))


def _table(header: Iterable[str], rows: Sequence[Iterable[str]]) -> Iterator[Table]:
    if rows:
        table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
        for title in header:
            table.add_column(title, overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        yield table
