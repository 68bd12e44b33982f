"""A job's records. Each names its job and row, so the file alone is enough to carry on from."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from draftcast.errors import InputError

FORMAT_VERSION = 1
_OPENING = b'{"version": 1, "job": {'

Record = dict[str, Any]


@dataclass
class Tally:
    done: int = 0
    failed: int = 0


class Ledger:
    """Reading changes nothing, so a file that is not ours is safe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tally = Tally()
        self.job: dict[str, str] = {}
        self._size = 0
        for line, record in self._lines():
            self.job = record["job"]
            self._count(line, record)

    def records(self) -> Iterator[Record]:
        return (record for _, record in self._lines())

    def _lines(self) -> Iterator[tuple[bytes, Record]]:
        """A half-written last line is no record; its row is done again."""
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise InputError(f"{self.path} is not a regular file.")
        with self.path.open("rb") as file:
            if not _OPENING.startswith(file.read(len(_OPENING))):
                raise InputError(
                    f"{self.path} exists, and is not the output of a batch in format "
                    f"{FORMAT_VERSION}. Remove it, or name another file."
                )
            file.seek(0)
            for number, line in enumerate(file, 1):
                if line.endswith(b"\n"):
                    yield line, self._parse(line, number)

    def _parse(self, line: bytes, number: int) -> Record:
        try:
            record: Record = json.loads(line)
            if record["row"] == number and record["job"] == (self.job or record["job"]):
                return record
        except (ValueError, LookupError, TypeError):
            pass
        raise InputError(
            f"Line {number} of {self.path} is not the record of row {number}. To carry on, delete "
            "it and the lines after it."
        )

    def check(self, job: dict[str, str]) -> None:
        if changed := [
            name for name, digest in job.items() if self.job.get(name, digest) != digest
        ]:
            raise InputError(
                f"{self.path} was made with another {' and '.join(changed)}. Remove it, or name "
                "another file."
            )

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        with self.path.open("ab") as file:
            if file.tell() != self._size:
                file.truncate(self._size)
            yield file
            os.fsync(file.fileno())

    def append(self, file: BinaryIO, record: Record) -> None:
        # JSON can spell half a surrogate pair, which UTF-8 cannot; this writes its JSON escape.
        line = json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        file.write(line)
        file.flush()
        self._count(line, record)

    def _count(self, line: bytes, record: Record) -> None:
        self._size += len(line)
        self.tally.done += 1
        self.tally.failed += "error" in record
