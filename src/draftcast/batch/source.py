"""A job's input: rows from a file of any kind, and the request that each one makes."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from draftcast.batch.delimited import open_delimited
from draftcast.batch.table import Sheet
from draftcast.batch.template import Template, column_key
from draftcast.errors import InputError
from draftcast.rows import Row, count_rows, read_rows

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".pdf", ".docx", ".gz", ".zip")


class Source:
    """Reads the file through once, so that a fault anywhere in it is found before any work."""

    def __init__(self, path: Path, prompt: str | None = None, sheet: str | None = None) -> None:
        self.path = path
        self.template = None if prompt is None else Template(prompt)
        self._table = self._find_table(sheet)
        self._first_stamp = self._stamp()
        self._read: Callable[[], Iterator[Row]] = (
            self._table.rows if self._table else lambda: read_rows(path)
        )
        if not self._table:
            count_rows(path)
        digest, self.total = hashlib.sha256(), 0
        unseen = set(self.template.columns if self.template else [])
        for row in self._read():
            digest.update(json.dumps(row.data).encode())
            self.total += 1
            unseen -= set(map(column_key, row.data)) if unseen and not row.problem else set()
        if not self.total:
            raise InputError(f"{path} has a header but no rows.")
        if unseen:
            raise InputError(f"No row of {path} has `{min(unseen)}`, which the prompt names.")
        self.digest = digest.hexdigest()  # Of the rows, so the file may be saved another way.

    def _find_table(self, sheet: str | None) -> Sheet | None:
        path, suffix = self.path, self.path.suffix.lower()
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        if suffix in _OTHER_FORMATS:
            raise InputError(f"{suffix} files are not read. Save it as xlsx, CSV or JSON Lines.")
        needed = self.template.columns if self.template else ["prompt"]
        if suffix in (".xlsx", ".xlsm"):
            from draftcast.batch.workbook import open_workbook  # Slow to import.

            table = open_workbook(path, needed, sheet)
        elif suffix in (".csv", ".tsv", ".tab", ".txt"):
            table = open_delimited(path, needed)
        else:
            return None
        if twice := [
            name for name in needed if list(map(column_key, table.header)).count(name) > 1
        ]:
            raise InputError(f"{path} has two columns named {twice[0]!r}.")
        return table

    def rows(self) -> Iterator[Row]:
        """Stops before it could mix rows of two versions of the file."""
        for row in self._read():
            self._check_unchanged()
            yield row
        self._check_unchanged()

    def _stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _check_unchanged(self) -> None:
        if self._stamp() != self._first_stamp:
            raise InputError(f"{self.path} changed while the job was running.")

    def request(self, row: Row) -> Row:
        """The row with its `prompt`, and only those other keys that are instructions to us."""
        fields: dict[str, Any] = row.fields()
        if self._table:
            return replace(
                row, data={"prompt": (self.template or Template("{prompt}")).fill(fields)}
            )
        if not self.template:
            return row
        used = ("messages", *self.template.columns)
        own = {name: value for name, value in fields.items() if name not in used}
        return replace(row, data=own | {"prompt": self.template.fill(fields)})
