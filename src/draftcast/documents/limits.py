"""Limits on documents. docs/documents.md states them."""

from draftcast.constraints.sandbox import Limit
from draftcast.errors import InputError

MAX_BYTES = 200_000_000  # Also of a docx file's unpacked parts.
MAX_CHARACTERS = 20_000_000
MAX_FILES = 100  # In one prompt.
MAX_PAGES = 2000
MAX_PIXELS = 64_000_000  # Of one picture.
# Pictures are shrunk to this many pixels, which is an A4 page at 200 dpi.
WORKING_PIXELS = 4_000_000


class _Parsing(Limit):
    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.work} {cause}. {self.advice}")


# Parsers run in worker processes, so that a file which crashes one, or never ends, fails alone.
PARSING = _Parsing("Parsing it", 60, "It may be damaged; if not, split it.")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"It has {count:,} pages, and the limit is {MAX_PAGES:,}. Split it.")


def check_characters(count: int) -> None:
    if count > MAX_CHARACTERS:
        raise InputError(f"Its text is longer than the limit of {MAX_CHARACTERS:,} characters.")
