"""Draws outputs side by side in a terminal, which no model's text may drive."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from draftcast.views.marks import END, SHADES, Panel
from draftcast.views.tables import printable

_STYLES = ("", "black on khaki1", "black on orange1", "white on red3")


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
    yield from panel.tables
    if output.draft is not None:
        yield Text("Draft", "bold")
        yield Text(printable(output.draft))
