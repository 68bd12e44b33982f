"""Words with positions, as lines of text."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# Left, top, right and bottom, as shares of the page's width and height.
Box = tuple[float, float, float, float]
Extent = tuple[int, int]


class Piece(NamedTuple):
    """Text that stands together on one line."""

    text: str
    left: float
    middle: float  # Downwards, in the unit of `height`.
    height: float
    words: Sequence[tuple[Extent, Box]]


@dataclass(frozen=True)
class Page:
    text: str
    is_scan: bool = False
    # Each word's start, end and box. Flat, since a long scan has a million words.
    words: "array[float]" = field(default_factory=lambda: array("f"))

    def boxes(self, start: int, end: int) -> list[Box]:
        """Of a word that is only partly meant, that share of its width."""
        found = []
        for first, last, left, top, right, bottom in zip(*[iter(self.words)] * 6, strict=True):
            if first < end and start < last:
                step = (right - left) / (last - first) if right - left > bottom - top else 0
                cut = step * max(0, start - first), step * max(0, last - end)
                found.append((left + cut[0], top, right - cut[1], bottom))
        return joined(found)


def lay_out(pieces: Iterable[Piece], *, is_scan: bool) -> Page:
    """A label and its value are printed side by side, so they must share a line."""
    text, words = "", array("f")
    for line in _lines(pieces):
        for at, piece in enumerate(sorted(line, key=lambda piece: piece.left)):
            text += " " if at else "\n" * bool(text)
            for (start, end), box in piece.words:
                words.extend((len(text) + start, len(text) + end, *box))
            text += piece.text
    return Page(text, is_scan, words)


def _lines(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    line: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: piece.middle):
        if line and piece.middle - line[0].middle > min(piece.height, line[0].height) / 2:
            yield line
            line = []
        line.append(piece)
    yield line


def around(points: Iterable[Sequence[float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def joined(boxes: Iterable[Box]) -> list[Box]:
    """One box for each line."""
    lines: list[Box] = []
    for box in boxes:
        if lines and (last := lines[-1])[1] < (box[1] + box[3]) / 2 < last[3]:
            lines[-1] = around([last[:2], last[2:], box[:2], box[2:]])
        else:
            lines.append(box)
    return [(round(a, 4), round(b, 4), round(c, 4), round(d, 4)) for a, b, c, d in lines]
