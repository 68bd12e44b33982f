"""Rows from a grid of cells. The header is the row that has the columns which the job needs."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from draftcast.batch.template import column_key
from draftcast.errors import InputError
from draftcast.rows import Row

Grid = Callable[[], Generator[list[str], None, None]]

_HEADER_WITHIN = 50


@dataclass(frozen=True)
class Sheet:
    grid: Grid
    start: int  # The header's row.
    header: list[str]

    @property
    def width(self) -> int:
        return sum(bool(cell.strip()) for cell in self.header)

    def rows(self) -> Iterator[Row]:
        names = _names(self.header)
        with closing(self.grid()) as grid:
            filled = (
                cells for cells in islice(grid, self.start + 1, None) if "".join(cells).strip()
            )
            for number, cells in enumerate(filled, 1):
                if "".join(cells[len(names) :]).strip():
                    problem = f"Row {number} has more cells than the header. Is a quote missing?"
                    yield Row(number, "\t".join(cells), problem)
                    continue
                cells += [""] * len(names)
                pairs = zip(names, cells, self.header, strict=False)
                yield Row(
                    number, {name: cell for name, cell, title in pairs if cell or title.strip()}
                )


def find_table(grid: Grid, needed: Sequence[str]) -> Sheet | None:
    """The widest of the first rows that has the columns: a title may be one of their names."""
    with closing(grid()) as cells:
        found = [
            Sheet(grid, start, row)
            for start, row in enumerate(islice(cells, _HEADER_WITHIN))
            if set(needed) <= set(map(column_key, row))
        ]
    return max(found, key=lambda table: table.width, default=None)


def no_table(path: Path, grids: Sequence[Grid], needed: Sequence[str]) -> InputError:
    rows = [[c for c in row if c.strip()] for grid in grids for row in islice(grid(), 5)]
    widest: list[str] = max(rows, key=len, default=[])
    seen = ", ".join(widest)[:300] or "nothing"
    hint = " Name the columns with --prompt." if needed == ["prompt"] else ""
    return InputError(f"{path} has no header row with: {', '.join(needed)}. It has: {seen}.{hint}")


def _names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for number, cell in enumerate(header, 1):
        name = cell.strip() or f"column {number}"
        while column_key(name) in names:
            name += f" ({number})"
        names[column_key(name)] = name
    return list(names.values())
