"""Tells a file's kind by its bytes, and reads it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal

from charset_normalizer.utils import any_specified_encoding

from draftcast.constraints.sandbox import CHECKERS
from draftcast.documents.layout import Page
from draftcast.documents.limits import MAX_CHARACTERS, PARSING, check_characters, check_pages
from draftcast.errors import InputError
from draftcast.files import find_encoding, read_bytes, read_text

Kind = Literal["text", "html", "docx", "pdf", "picture"]
OnPage = Callable[[int, int], None]  # Takes the pages done, and their number.

_HEAD = 4096
_PAGES_AT_ONCE = 25
_BETWEEN_PAGES = "\n\n"
_HTML_NAMES = ".html", ".htm", ".xhtml"
# Browsers read these as the larger character sets that Windows saves under their names.
_AS_IN_BROWSERS = {
    "ascii": None,
    "latin_1": None,
    "utf_8": None,
    "shift_jis": "cp932",
    "gb2312": "gb18030",
}
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype html|html)", re.I | re.S)


@dataclass(frozen=True, eq=False)
class Contents:
    kind: Kind
    pages: tuple[Page, ...]  # One, for a kind that has none.

    @cached_property
    def text(self) -> str:
        return _BETWEEN_PAGES.join(page.text for page in self.pages)

    @cached_property
    def starts(self) -> list[int]:
        sizes = (len(page.text) + len(_BETWEEN_PAGES) for page in self.pages[:-1])
        return list(accumulate(sizes, initial=0))

    @property
    def has_pages(self) -> bool:
        return self.kind in ("pdf", "picture")

    def page_at(self, offset: int) -> int | None:
        """From 1."""
        return bisect_right(self.starts, offset) if self.has_pages else None


def kind_of(path: Path, name: str) -> Kind:
    """What is nothing else is left to the picture library, to read or to refuse."""
    head = read_bytes(path, _HEAD)
    if not head:
        raise InputError("It is empty.")
    is_named_pdf = name.lower().endswith(".pdf")
    if head.lstrip().startswith(b"%PDF-") or (is_named_pdf and b"%PDF-" in head[:1024]):
        return "pdf"
    if head.startswith(b"PK\x03\x04"):
        return "docx"
    if head.startswith((b"\xd0\xcf\x11\xe0", b"{\\rtf")):
        raise InputError(
            "It is encrypted, or in an older Office format. Save it as docx or PDF, without a "
            "password."
        )
    start = head.decode("ascii", "ignore").replace("\0", "")  # Its tags, in any encoding.
    if not is_named_pdf and (name.lower().endswith(_HTML_NAMES) or _HTML.match(start)):
        return "html"
    try:
        find_encoding(read_bytes(path, 4 * MAX_CHARACTERS), name)
    except InputError:
        return "picture"
    if is_named_pdf:  # As when a download has saved an error page.
        raise InputError("It is named as a PDF, but holds text.")
    return "text"


def read(path: Path, kind: Kind, on_page: OnPage) -> Contents:
    pages, size = [], 0
    for page in _pages(kind, path, on_page):
        pages.append(page)
        check_characters(size := size + len(page.text))
    return Contents(kind, tuple(pages))


def _pages(kind: Kind, path: Path, on_page: OnPage) -> Iterator[Page]:
    if kind == "pdf":
        yield from _pdf_pages(path, on_page)
    elif kind == "picture":
        from draftcast.documents import ocr, pictures

        check_pages(count := pictures.count_pages(path))
        for number in range(count):
            on_page(number, count)
            yield ocr.read_picture(pictures.load(path, number))
    elif kind == "text":
        yield Page(read_text(path, MAX_CHARACTERS, "It"))
    else:
        from draftcast.documents import markup

        if kind == "docx":
            yield Page(CHECKERS.run(PARSING, markup.from_docx, path))
        else:
            yield Page(CHECKERS.run(PARSING, markup.from_html, _html(path)))


def _html(path: Path) -> str:
    declared = any_specified_encoding(read_bytes(path, _HEAD))
    return read_text(path, MAX_CHARACTERS, "It", _AS_IN_BROWSERS.get(declared or "", declared))


def _pdf_pages(path: Path, on_page: OnPage) -> Iterator[Page]:
    """The file is opened anew for each few pages, as PDFium keeps all that it has parsed."""
    from draftcast.documents import pdf

    check_pages(count := CHECKERS.run(PARSING, pdf.count_pages, path))
    for first in range(0, count, _PAGES_AT_ONCE):
        numbers = range(first, min(first + _PAGES_AT_ONCE, count))
        for number, page in enumerate(CHECKERS.run(PARSING, pdf.read_pages, path, numbers), first):
            on_page(number, count)
            if page is None:
                from draftcast.documents import ocr

                page = ocr.read_picture(CHECKERS.run(PARSING, pdf.render, path, number))
            yield page
