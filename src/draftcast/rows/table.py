"""Rows from a grid of cells. The header is the first row that has the columns which are needed."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from draftcast.errors import InputError
from draftcast.rows.cells import column_key
from draftcast.rows.row import Row

Grid = Callable[[], Generator[list[str], None, None]]

_HEADER_WITHIN = 50


@dataclass(frozen=True)
class Table:
    grid: Grid
    start: int  # The header's row, from 0.
    header: list[str]

    @property
    def width(self) -> int:
        return sum(bool(cell.strip()) for cell in self.header)

    def rows(self) -> Iterator[Row]:
        names = _names(self.header)
        # Joined files and paged reports repeat their header. One cell alike is only a coincidence.
        repeated = list(map(column_key, self.header)) if self.width > 1 else []
        with closing(self.grid()) as grid:
            filled = (
                cells
                for cells in islice(grid, self.start + 1, None)
                if _reach(cells) and not _is_header(cells, repeated)
            )
            for number, cells in enumerate(filled, 1):
                if _reach(cells) > len(names):
                    problem = f"Row {number} has more cells than the header. Is a quote missing?"
                    yield Row(number, "\t".join(cells), problem)
                    continue
                pairs = zip(names, cells + [""] * len(names), self.header, strict=False)
                yield Row(
                    number, {name: cell for name, cell, title in pairs if cell or title.strip()}
                )


def find_table(path: Path, grid: Grid, needed: Sequence[str]) -> Table | None:
    with closing(grid()) as cells:
        top = list(islice(cells, _HEADER_WITHIN))
    found = [
        Table(grid, start, row)
        for start, row in enumerate(top)
        if set(needed) <= set(map(column_key, row))
    ]
    if not found:
        return None
    first = found[0]
    # A row of data ends where its header does. One that goes further may be the true header.
    wider = next((table for table in found if _reach(table.header) > _reach(first.header)), None)
    if wider is None:
        return first
    if first.width == 1 and _is_title(top, first.start, wider.start):
        return wider
    raise InputError(
        f"Rows {first.start + 1} and {wider.start + 1} of {path} could both be the header: each "
        f"has {', '.join(needed)}. Delete what stands above the header, or name all its columns."
    )


def no_table(path: Path, grids: Sequence[Grid], needed: Sequence[str]) -> InputError:
    rows = [[c for c in row if c.strip()] for grid in grids for row in islice(grid(), 5)]
    widest: list[str] = max(rows, key=len, default=[])
    seen = ", ".join(widest)[:300] or "nothing"
    hint = " Name the columns with --prompt." if needed[0] == "prompt" else ""
    return InputError(f"{path} has no header row with: {', '.join(needed)}. It has: {seen}.{hint}")


def _is_title(top: list[list[str]], title: int, header: int) -> bool:
    """Whether the table begins only at `header`: all rows below it have columns, and none above."""
    below = [row for row in top[header + 1 :] if _reach(row)]
    is_apart = header == title + 1 or not _reach(top[title + 1]) or not _reach(top[header - 1])
    return is_apart and bool(below) and all(len(row) > _reach(top[title]) for row in below)


def _is_header(cells: list[str], keys: list[str]) -> bool:
    return len(cells) == len(keys) and all(
        column_key(cell) == key for cell, key in zip(cells, keys, strict=True)
    )


def _reach(cells: list[str]) -> int:
    """The place of the last cell that is not blank, from 1."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for number, cell in enumerate(header, 1):
        name = cell.strip() or f"column {number}"
        while column_key(name) in names:
            name += f" ({number})"
        names[column_key(name)] = name
    return list(names.values())
