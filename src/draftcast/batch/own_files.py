"""Tells our own output from a folder's documents."""

from contextlib import suppress
from pathlib import Path

from draftcast.batch.ledger import is_records
from draftcast.batch.spreadsheet import records_path
from draftcast.errors import InputError
from draftcast.review.page import is_review_page


def is_own(path: Path, output: Path) -> bool:
    """This job's output, any job's records and the table made of them, or a review page."""
    if path.resolve() in (output.resolve(), records_path(output).resolve()):
        return True
    with suppress(InputError, OSError):  # Then its row will say why it cannot be read.
        if path.suffix.lower() == ".html":
            return is_review_page(path)
        return records_path(path).stat().st_size > 0 and is_records(records_path(path))
    return False
