"""Reads a picture's text, and where each word stands."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from statistics import median
from typing import Any, NamedTuple

from PIL.Image import Image
from PIL.ImageFilter import GaussianBlur
from PIL.ImageOps import autocontrast
from rapidocr import RapidOCR

from draftcast.documents.layout import Box, Extent, Page, Piece, around, lay_out

Quad = Sequence[Sequence[float]]  # Clockwise from the top left.

_SURE = 0.9  # Upright print scores above this, and print on its head far below.
_TRIES = ((0, False), (0, True), (1, False), (2, False), (3, False))  # With quarter turns.
_JOINING_DOTS = GaussianBlur(1.5)  # A needle printer's letters are else read dot by dot.
_ONE_AT_A_TIME = threading.Lock()  # The engine keeps a call's settings, and takes up to 1 GB.


class _Line(NamedTuple):
    text: str
    score: float
    quad: Quad
    words: Sequence[tuple[str, float, Quad]]

    @property
    def is_level(self) -> bool:
        return math.dist(*self.quad[:2]) > math.dist(*self.quad[1:3])


def read_picture(picture: Image) -> Page:
    """A page that does not read well is blurred, and then tried in its other three positions."""
    tried = []
    for turns, is_blurred in _TRIES:
        turned = picture.rotate(90 * turns, expand=True)
        turned = autocontrast(turned.filter(_JOINING_DOTS)) if is_blurred else turned
        lines = _recognise(turned)
        letters = sum(len(line.text) for line in lines)
        read = sum(len(line.text) * line.score for line in lines if line.is_level)
        tried.append((read, -turns, lines, turned.size))
        if read >= _SURE * letters and (letters or not (turns or is_blurred)):
            break
    _, back, lines, size = max(tried, key=lambda attempt: attempt[:2])
    edges = [line.quad[:2] for line in lines if line.is_level]
    skew = median([(b[1] - a[1]) / max(b[0] - a[0], 1) for a, b in edges] or [0.0])
    return lay_out((_piece(line, skew, size, -back) for line in lines), is_scan=True)


@cache
def _engine() -> Any:
    # Its own turning of single lines would leave them in the wrong order.
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,
            "Global.max_side_len": 8000,  # A till roll is long and narrow.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # The model has the cores.
        }
    )


def _recognise(picture: Image) -> list[_Line]:
    # The engine stretches the shorter side to a fixed size, so a strip would become huge.
    least = max(picture.size) // 8
    margined = picture.crop((0, 0, max(picture.width, least), max(picture.height, least)))
    with _ONE_AT_A_TIME:
        found = _engine()(margined, return_word_box=True)
    if not getattr(found, "txts", None):
        return []
    parts = found.txts, found.scores, found.boxes.tolist(), found.word_results
    return [_Line(*line) for line in zip(*parts, strict=False)]


def _piece(line: _Line, skew: float, size: tuple[int, int], turns: int) -> Piece:
    text, at = line.text.strip(), 0
    words: list[tuple[Extent, Box]] = []
    for word, _, quad in line.words:
        if not word or (start := text.find(word, at)) < 0:
            continue
        pair = text[start - 1 : start + 1] if start else ""
        if pair.isascii() and pair.isalpha():  # The engine saw a gap, but wrote no blank.
            text, start = f"{text[:start]} {text[start:]}", start + 1
        at = start + len(word)
        words.append(((start, at), _box(quad, size, turns)))
    left, top, right, bottom = around(line.quad)
    middle = (top + bottom - skew * (left + right)) / 2
    whole = [((0, len(text)), _box(line.quad, size, turns))]
    return Piece(text, left, middle, math.dist(*line.quad[1:3]), words or whole)


def _box(quad: Quad, size: tuple[int, int], turns: int) -> Box:
    """On the picture as it lay."""
    points = [(min(x / size[0], 1.0), min(y / size[1], 1.0)) for x, y in quad]
    for _ in range(turns):
        points = [(1 - y, x) for x, y in points]
    return around(points)
