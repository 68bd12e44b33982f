"""The public type: a file that stands in a prompt."""

import hashlib
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from draftcast.constraints.sandbox import CHECKERS
from draftcast.documents.layout import Box, Extent
from draftcast.documents.limits import MAX_BYTES, PARSING, WORKING_PIXELS
from draftcast.documents.reading import Contents, Kind, OnPage, kind_of, read
from draftcast.errors import InputError, missing_extra
from draftcast.files import read_bytes


class Document:
    """Text, Markdown, HTML, PDF, docx or a picture, as a path or as the file's bytes.

    It is read when it is first needed, and only once. `name` is what sources and errors call it.
    """

    _kind: Kind | None = None  # Unless set, the bytes and the name tell it.

    def __init__(self, source: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        if not isinstance(source, str | os.PathLike | bytes):
            raise InputError(f"A Document takes a path or bytes, not {type(source).__name__}.")
        given = "document" if isinstance(source, bytes) else os.fspath(source)
        # A file's name need not be valid Unicode.
        self.name = (name or given).encode(errors="backslashreplace").decode()
        self._source = source if isinstance(source, bytes) else _found(Path(source), self.name)
        size = len(self._source) if isinstance(self._source, bytes) else self._source.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{self.name} is larger than the limit of {MAX_BYTES:,} bytes.")
        self._contents: Contents | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Document({self.name!r})"

    @property
    def text(self) -> str:
        """What a source's `start` and `end` count in."""
        return self.contents().text

    @property
    def path(self) -> Path | None:
        return None if isinstance(self._source, bytes) else self._source

    @cached_property
    def digest(self) -> str:
        with self._file() as path, path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]

    def contents(self, on_page: OnPage = lambda *_: None) -> Contents:
        if not self._contents:
            with self._lock, self._file() as path:
                self._contents = self._contents or read(
                    path, self._kind or kind_of(path, self.name), on_page
                )
        return self._contents

    def picture(self, page: int, pixels: int = WORKING_PIXELS) -> bytes:
        """A page of a PDF or a picture, counted from 1, as JPEG."""
        with self._file() as path:
            from draftcast.documents import pdf, pictures

            if kind_of(path, self.name) == "pdf":
                return pictures.as_jpeg(CHECKERS.run(PARSING, pdf.render, path, page - 1), pixels)
            return pictures.as_jpeg(pictures.load(path, page - 1), pixels)

    def boxes(self, extents: Sequence[Extent]) -> dict[Extent, list[Box]]:
        """Where each stands on the page that it starts on."""
        contents = self.contents()
        found: dict[Extent, list[Box]] = {}
        by_page: dict[int, list[Extent]] = defaultdict(list)
        for extent in extents if contents.has_pages else ():
            by_page[(contents.page_at(extent[0]) or 1) - 1].append(extent)
        with self._file() as path:
            for number, own in by_page.items():
                page, shift = contents.pages[number], contents.starts[number]
                local = [(start - shift, min(end - shift, len(page.text))) for start, end in own]
                if page.words:
                    boxes = [page.boxes(*extent) for extent in local]
                else:
                    from draftcast.documents import pdf

                    boxes = CHECKERS.run(PARSING, pdf.find_boxes, path, number, local)
                found |= dict(zip(own, boxes, strict=True))
        return found

    @contextmanager
    def _file(self) -> Iterator[Path]:
        """Worker processes are handed a path, as bytes would be copied for every page."""
        try:
            with missing_extra("documents", "Reading it"):
                if isinstance(self._source, bytes):
                    with tempfile.TemporaryDirectory() as folder:
                        (path := Path(folder, "document")).write_bytes(self._source)
                        yield path
                else:
                    yield self._source
        except (InputError, OSError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise InputError(f"Cannot read {self.name}. {cause}") from error


class PlainText(Document):
    """Declared to be text, whatever its name or its first words suggest."""

    _kind = "text"


def _found(path: Path, name: str) -> Path | bytes:
    try:
        if path.is_dir():
            raise InputError(f"{name} is a folder. `draftcast batch` takes one.")
        if path.exists():  # A pipe can be read only once.
            return path.absolute() if path.is_file() else read_bytes(path, MAX_BYTES + 1)
    except OSError:
        pass  # It is too long to be a path, or its folder is closed to us.
    raise InputError(f"There is no file {name[:200]!r}. To give text itself, pass its bytes.")
