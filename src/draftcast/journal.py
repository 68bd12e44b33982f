"""An append-only JSON Lines file that survives being killed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from draftcast.errors import EngineError, InputError
from draftcast.files import dump_json, exact_number


def encode_line(entry: Any) -> bytes:
    # JSON can spell half a surrogate pair, which UTF-8 cannot; this writes its JSON escape.
    return dump_json(entry).encode(errors="backslashreplace") + b"\n"


def _decode_line(line: bytes) -> Any:
    return json.loads(line, parse_float=exact_number)


class Journal:
    """A line is an entry once its line break is written. Reading changes nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_mended = False

    def entries(self) -> Iterator[Any]:
        return (entry for _, entry in self.located())

    def located(self) -> Iterator[tuple[int, Any]]:
        """Each entry, after its offset in the file."""
        offset = 0
        for number, line in enumerate(self._lines(), 1):
            try:
                yield offset, _decode_line(line)
            except ValueError:
                raise InputError(
                    f"Line {number} of {self.path} is damaged. To carry on, delete it and the "
                    "lines after it."
                ) from None
            offset += len(line)

    def read(self, offset: int) -> Any:
        with self.path.open("rb") as file:
            file.seek(offset)
            return _decode_line(file.readline())

    def append(self, entry: Any) -> int:
        """Gives the entry's offset."""
        with self._opened() as file:
            offset = file.seek(0, os.SEEK_END)
            file.write(encode_line(entry))
        return offset

    def sync(self) -> None:
        """Entries outlive the process at once; this makes them outlive the machine."""
        with self._opened() as file:
            os.fsync(file.fileno())

    def _lines(self) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("ab") as file:
                if not self._is_mended and (size := sum(map(len, self._lines()))) < file.tell():
                    file.truncate(size)  # A half-written last line: its work is done again.
                self._is_mended = False  # Until this write is known to be whole.
                yield file
            self._is_mended = True
        except OSError as error:
            raise EngineError(f"Cannot write {self.path}: {error.strerror}.") from error
