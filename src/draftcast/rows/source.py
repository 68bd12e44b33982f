"""A file of rows, of any kind that we read, or a folder of documents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from draftcast.errors import InputError
from draftcast.rows.attachments import FILE_COLUMN, Attachments, files_in
from draftcast.rows.cells import cell_text, column_key
from draftcast.rows.delimited import open_delimited
from draftcast.rows.json_rows import json_rows
from draftcast.rows.parquet import parquet_rows
from draftcast.rows.row import PROMPT_NAMES, Row
from draftcast.rows.table import Table
from draftcast.rows.template import Template
from draftcast.rows.text_file import TextFile

_WORKBOOKS = (".xlsx", ".xlsm")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip")
_DOCUMENTS = (".pdf", ".docx", ".jpg", ".jpeg", ".png", ".tif", ".tiff")


def found_encoding(path: Path) -> str | None:
    """That in which rows are read if none is named. None for what is no text file."""
    is_text = path.is_file() and path.suffix.lower() not in (*_WORKBOOKS, *_PARQUET)
    return TextFile(path).encoding if is_text else None


class Source:
    """Reads the file through once, so that a fault anywhere in it is found before any work.

    `prompt` is a template over the columns. `needs` names columns that must be there besides.
    `files` are templates of the paths of each row's documents. With `is_output`, `path` may be a
    folder, which has a row for each other file.
    """

    def __init__(
        self,
        path: Path,
        prompt: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        *,
        needs: Sequence[str] = (),
        files: Sequence[str] = (),
        is_output: Callable[[Path], bool] | None = None,
    ) -> None:
        self._is_folder = is_output is not None and path.is_dir()
        if not self._is_folder and not path.is_file():
            raise InputError(f"{path} is not a file.")
        files = [*files, f"{{{FILE_COLUMN}}}"] if self._is_folder else files
        folder = path if self._is_folder else path.parent
        self._attachments = Attachments(files, folder, encoding) if files else None
        self.path, self._encoding = path, encoding
        self.prompt = prompt
        self._template = None if prompt is None else Template(prompt, needs_column=not files)
        self._first_stamp = self._stamp()
        self._is_text = False
        needed = [*(self._template.columns if self._template else ["prompt"] * (not files)), *needs]
        needed += self._attachments.columns if self._attachments else []
        needed = list(dict.fromkeys(map(column_key, needed)))
        self._read = (
            self._list(is_output) if is_output and self._is_folder else self._open(needed, sheet)
        )
        self.total, self._taken_ids = self._survey(needed)

    def rows(self) -> Iterator[Row]:
        """Stops before it could mix rows of two versions of the file."""
        for row in self._read():
            self._check_unchanged()
            yield self.adopt(row)
        self._check_unchanged()

    def adopt(self, row: Row) -> Row:
        """The row as it would be read from this file."""
        name = None
        while (name or str(row.number)) in self._taken_ids:
            name = f"row {name or row.number}"
        return replace(
            row,
            template=self._template,
            is_text=self._is_text,
            default_id=name,
            attachments=self._attachments,
        )

    def _list(self, is_output: Callable[[Path], bool]) -> Callable[[], Iterator[Row]]:
        if not (names := files_in(self.path, is_output)):
            raise InputError(f"{self.path} has no files.")
        return lambda: (Row(n, {"id": name, FILE_COLUMN: name}) for n, name in enumerate(names, 1))

    def _open(self, needed: list[str], sheet: str | None) -> Callable[[], Iterator[Row]]:
        path, suffix = self.path, self.path.suffix.lower()
        if suffix in _DOCUMENTS:
            raise InputError(f"{path} is a document, not rows. Give its folder, or use --file.")
        if suffix in _OTHER_FORMATS:
            raise InputError(
                f"{suffix} files are not read. Save it as xlsx, CSV, JSON Lines or Parquet."
            )
        if suffix in _WORKBOOKS:
            from draftcast.rows.workbook import open_workbook  # Slow to import.

            return self._table_rows(open_workbook(path, needed, sheet), needed)
        if sheet is not None:
            raise InputError(f"--sheet is for workbooks, and {path} is not one.")
        if suffix in _PARQUET:
            return partial(parquet_rows, path)
        file = TextFile(path, self._encoding)
        if suffix in _DELIMITED:
            return self._table_rows(open_delimited(file, needed), needed)
        return partial(json_rows, file)

    def _table_rows(self, table: Table, needed: list[str]) -> Callable[[], Iterator[Row]]:
        columns = list(map(column_key, table.header))
        if twice := [name for name in needed if columns.count(name) > 1]:
            raise InputError(f"{self.path} has two columns named {twice[0]!r}.")
        own = "" if self._attachments and "prompt" not in columns else "{prompt}"
        self._template, self._is_text = self._template or Template(own, needs_column=False), True
        return table.rows

    def _survey(self, needed: list[str]) -> tuple[int, set[str]]:
        """The number of rows, and the ids that a row without one must keep clear of."""
        total, ids, lacks_id = 0, set(), False
        unseen, first, problem = set(needed), None, ""
        for row in self._read():
            total += 1
            if (own := row.own_id) is None:
                lacks_id = True
            elif (text := cell_text(own).strip()).isdigit() or text.startswith("row "):
                ids.add(text)
            if isinstance(row.data, str):
                problem = problem or row.problem
            elif unseen or not first:
                first = first or row
                unseen -= self._columns(row)
        if not total:
            raise InputError(f"{self.path} has no rows.")
        if first is None:
            is_known = self._is_text or self.path.suffix.lower() in (".json", ".jsonl")
            kind = "" if is_known else " A table's name must end in .csv, .tsv or .xlsx."
            raise InputError(f"No row of {self.path} can be read. {problem}{kind}")
        if missing := [name for name in needed if name in unseen]:
            hint = " Name the columns with --prompt." if missing[0] == "prompt" else ""
            raise InputError(
                f"No row of {self.path} has `{missing[0]}`. Row {first.number} has: "
                f"{', '.join(first.fields())[:300] or 'nothing'}.{hint}"
            )
        return total, ids if lacks_id else set()

    def _columns(self, row: Row) -> set[str]:
        columns = set(map(column_key, row.fields()))
        if self._template:
            return columns
        has_prompt = any(name in row.fields() for name in PROMPT_NAMES)
        return columns | {"prompt"} if has_prompt else columns - {"prompt"}

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return None if self._is_folder else (status.st_size, status.st_mtime_ns)

    def _check_unchanged(self) -> None:
        if self._stamp() != self._first_stamp:
            raise InputError(
                f"{self.path} changed while it was being read. The same command carries on."
            )
