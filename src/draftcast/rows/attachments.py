"""The documents that go with each row: those of a folder, or those that `--file` names."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from draftcast.documents.document import Document
from draftcast.errors import InputError
from draftcast.files import read_bytes
from draftcast.rows.template import Template
from draftcast.rows.text_file import TextFile, unless_unicode

FILE_COLUMN = "file"

_KEPT_OPEN = 32  # So a file that many rows name is read once.
_HEAD = 1024  # Bytes, in which a PDF names itself and any other binary format has a NUL.
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


class Attachments:
    """Each path is a template over the columns. A relative one is first sought in `folder`."""

    def __init__(self, paths: Sequence[str], folder: Path, encoding: str | None) -> None:
        self._templates = [Template(path, needs_column=False) for path in paths]
        self._folder = folder
        self._open = lru_cache(_KEPT_OPEN)(partial(_opened, encoding))
        self.columns = [name for template in self._templates for name in template.columns]
        for template in self._templates:
            if not template.columns:  # If it is missing, every row would fail.
                self._document(template, {})

    def of(self, row: Mapping[str, Any]) -> list[Document]:
        return [self._document(template, row) for template in self._templates]

    def _document(self, template: Template, row: Mapping[str, Any]) -> Document:
        name = template.fill(row)
        beside = [self._folder / name, self._folder / name.strip()] if template.columns else []
        return self._open(next(filter(os.path.exists, beside), name.strip()), name)


def _opened(encoding: str | None, source: str | Path, name: str) -> Document:
    document = Document(source, name)
    if not encoding or not (path := document.path):
        return document
    head = read_bytes(path, _HEAD)
    if b"\0" in head or b"%PDF-" in head or not unless_unicode(path, encoding):
        return document
    # The byte-order mark overrules the charset that a web page names.
    return Document("".join(TextFile(path, encoding).lines()).encode("utf-8-sig"), name)


def files_in(folder: Path, is_skipped: Callable[[Path], bool]) -> list[str]:
    """At any depth, less hidden files. A broken link counts, so that its row can say so."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    paths, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        is_new = (real := Path(parent).resolve()) not in seen
        seen.add(real)
        folders[:] = sorted(filter(_is_wanted, folders)) if is_new else []
        paths += [Path(parent, name) for name in files if is_new and _is_wanted(name)]
    kept = (
        path for path in paths if not path.exists() or (path.is_file() and not is_skipped(path))
    )
    return sorted(path.relative_to(folder).as_posix() for path in kept)


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _LITTER
