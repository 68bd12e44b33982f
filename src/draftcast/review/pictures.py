"""The pictures of the pages that values stand on."""

import base64
from pathlib import Path
from typing import NamedTuple

from draftcast.documents.document import Document
from draftcast.errors import InputError

_PIXELS = 1_000_000
_MOST_BYTES = 40_000_000  # In one page. Browsers open larger ones slowly.


class PageOf(NamedTuple):
    file: str
    page: int
    path: Path
    digest: str


class Pictures:
    """The rows come most doubtful first, so those get the room."""

    def __init__(self) -> None:
        self._room = _MOST_BYTES
        self.missing = 0

    def of(self, pages: list[PageOf]) -> list[tuple[str, int, str]]:
        """Each file's name, the page's number, and its JPEG in base64."""
        found = [(page.file, page.page, data) for page in pages if (data := self._load(page))]
        self.missing += len(pages) - len(found)
        return found

    def _load(self, page: PageOf) -> str | None:
        try:
            # Boxes on another version of the file would mislead.
            if self._room <= 0 or not page.path.is_file():
                return None
            if (document := Document(page.path)).digest != page.digest:
                return None
            data = document.picture(page.page, _PIXELS)
        except InputError:
            return None
        self._room -= len(data)
        return base64.b64encode(data).decode()
