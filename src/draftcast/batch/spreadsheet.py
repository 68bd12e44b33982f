"""A CSV or xlsx output. It is a view of the records, and never replaces a file that is not."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from draftcast.batch.columns import RATINGS, table
from draftcast.constraints import Constraint
from draftcast.errors import InputError
from draftcast.files import hidden_beside, replacing
from draftcast.journal import Journal
from draftcast.rows import cell_text

_SUFFIXES = (".csv", ".xlsx")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?")


def records_path(output: Path) -> Path:
    """A spreadsheet is a view of the records, which lie beside it."""
    is_view = output.suffix.lower() in _SUFFIXES
    return output.with_name(f"{output.name}.jsonl") if is_view else output


class Spreadsheet:
    def __init__(self, path: Path, records: Path) -> None:
        self.path, self._records = path, Journal(records)
        self.is_workbook = path.suffix.lower() == ".xlsx"
        # Digests of what we wrote. The records cannot tell, once they have moved on from it.
        self._stamps = hidden_beside(path, "written")

    def claim(self) -> None:
        """Raises if the file holds anything that the records cannot give again."""
        if not self.path.exists() or self._is_stamped(found := self._digest()):
            return
        is_csv = not self.is_workbook and self._records.path.exists()
        if not is_csv or found not in self._csv_digests():
            raise InputError(
                f"{self.path} exists, and this job did not write it as it now is. Move it away, "
                "or name another file."
            )
        self._stamp(found)

    def write(self, constraint: Constraint[Any] | None) -> None:
        like = self.path if self.path.exists() else self._records.path
        with replacing(self.path, like) as file:
            if self.is_workbook:
                from draftcast.batch.xlsx import write_xlsx  # Slow to import.

                write_xlsx(table(self._records, constraint), file)
            else:
                file.writelines(_csv_lines(table(self._records)))
            self.claim()  # It may have been edited while the job ran.
            file.seek(0)
            self._stamp(self._digest(), _sha256(iter(partial(file.read, 1 << 20), b"")))

    def _csv_digests(self) -> Iterator[str]:
        """Of the records' table as we write it, and as releases without the ratings did."""
        for end in (None, -len(RATINGS)):
            yield _sha256(_csv_lines(row[:end] for row in table(self._records)))

    def _digest(self) -> str:
        if not self.path.is_file():
            return ""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _is_stamped(self, digest: str) -> bool:
        """Without its records, the file is the only copy of the work."""
        with suppress(FileNotFoundError):
            return self._records.path.exists() and digest in self._stamps.read_text().split()
        return False

    def _stamp(self, *digests: str) -> None:
        with replacing(self._stamps, like=self._records.path) as file:
            file.write(" ".join(digests).encode())


def _sha256(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _csv_lines(rows: Iterable[list[Any]]) -> Iterator[bytes]:
    yield "\ufeff".encode()  # Without the mark, Excel does not read it as UTF-8.
    for values in rows:
        line = io.StringIO()
        # All quoted: where Excel splits at semicolons, one in a bare cell could begin a formula.
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
        yield line.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return cell_text(value)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
