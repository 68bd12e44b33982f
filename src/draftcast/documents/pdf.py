"""PDF pages as text, pictures and positions. All of this runs in a worker process."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pypdfium2
from PIL.Image import Image
from pypdfium2 import raw

from draftcast.documents.layout import Box, Extent, Page, Piece, around, joined, lay_out
from draftcast.documents.limits import WORKING_PIXELS
from draftcast.errors import InputError

# PDFium ends lines with CR LF, and marks a hyphen at a line's end.
_RESPELT = {"\r": "", "\0": "", "\x02": "-\n", "\ufffe": "-\n"}
_STAMP = 200  # Characters that a scanner or a court may print over a scan.
_SCAN_SHARE = 0.25  # Of the page, that its pictures cover.
_GRID = 100_000


def count_pages(path: Path) -> int:
    with _opened(path) as pdf:
        return len(pdf)


def read_pages(path: Path, numbers: Sequence[int]) -> list[Page | None]:
    """None for a page that only OCR can read."""
    with _opened(path) as pdf:
        return [_read(pdf, number) for number in numbers]


def render(path: Path, number: int) -> Image:
    with _opened(path) as pdf:
        page = pdf[number]
        width, height = page.get_size()
        scale = min(math.sqrt(WORKING_PIXELS / (width * height)), 8000 / max(width, height), 4)
        picture: Image = page.render(scale).to_pil().convert("RGB")
        return picture


def find_boxes(path: Path, number: int, extents: Sequence[Extent]) -> list[list[Box]]:
    """On request, as keeping every word's place would take many times the text's memory."""
    with _opened(path) as pdf:
        page = pdf[number]
        layer = page.get_textpage()
        places = [at for at, letter in enumerate(_letters(layer)) for _ in letter]

        def boxes(start: int, end: int) -> list[Box]:
            count = layer.count_rects(places[start], places[end - 1] + 1 - places[start])
            return joined(_box(page, layer.get_rect(at)) for at in range(count))

        return [boxes(start, end) if start < end <= len(places) else [] for start, end in extents]


def _read(pdf: Any, number: int) -> Page | None:
    with closing(pdf[number]) as page:
        # What is typed into a form, or onto a page, is no part of the page's own text.
        unfilled = None
        if _has_entries(page):
            unfilled = "".join(_letters(page.get_textpage()))
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(pdf[number]) as page:
        layer = page.get_textpage()
        text = "".join(_letters(layer))
        if _is_garbled(text) or (len(text.strip()) < _STAMP and _is_scan(page, text)):
            return None
        if unfilled in (None, text):  # Laying it out would mix its columns for nothing.
            return Page(text)
        return lay_out(_pieces(page, layer), is_scan=False)


def _letters(layer: Any) -> list[str]:
    """One entry for each of PDFium's characters, which may be halves of surrogate pairs."""
    letters = [chr(raw.FPDFText_GetUnicode(layer.raw, at)) for at in range(layer.count_chars())]
    for at, letter in enumerate(letters):
        if "\ud800" <= letter <= "\udfff":
            pair = "".join(letters[at : at + 2]).encode("utf-16", "surrogatepass")
            whole = pair.decode("utf-16", "ignore")
            letters[at] = whole if whole > "\uffff" else ""
    return [_RESPELT.get(letter, letter) for letter in letters]


def _has_entries(page: Any) -> bool:
    kinds = set()
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, at)
        kinds.add(raw.FPDFAnnot_GetSubtype(note))
        raw.FPDFPage_CloseAnnot(note)
    return not kinds.isdisjoint((raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT))


def _is_garbled(text: str) -> bool:
    """A font may draw letters without saying which they are."""
    letters = "".join(text.split())
    unknown = sum(unicodedata.category(c) in ("Cc", "Co", "Cn") or c == "\ufffd" for c in letters)
    return unknown > len(letters) / 5


def _is_scan(page: Any, text: str) -> bool:
    if not text.strip():  # Its letters may be drawn as shapes.
        return bool(raw.FPDFPage_CountObjects(page))
    covered = 0.0
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = picture.get_bounds()
        covered += (right - left) * (top - bottom)
    return bool(covered > _SCAN_SHARE * math.prod(page.get_size()))


def _pieces(page: Any, layer: Any) -> Iterator[Piece]:
    """By words, since a form's entries come after all of its labels."""
    word, corners = "", []
    for at, letter in enumerate([*_letters(layer), " "]):
        if letter.strip():
            word += letter.strip()
            box = _box(page, layer.get_charbox(at, loose=True))
            corners += [box[:2], box[2:]]
        if word and letter[-1:].isspace():
            left, top, _, bottom = box = around(corners)
            yield Piece(word, left, (top + bottom) / 2, bottom - top, [((0, len(word)), box)])
            word, corners = "", []


def _box(page: Any, rectangle: Sequence[float]) -> Box:
    """As the page is shown: cropped and turned."""
    shown = pypdfium2.PdfPosConv(page, (0, 0, _GRID, _GRID, 0))
    corners = shown.to_bitmap(*rectangle[:2]), shown.to_bitmap(*rectangle[2:])
    return around([(x / _GRID, y / _GRID) for x, y in corners])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with closing(pypdfium2.PdfDocument(path)) as pdf:
            pdf.init_forms()
            yield pdf
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("It is encrypted. Save a copy without the password.") from None
        raise InputError(f"The PDF is damaged: {error}") from None
