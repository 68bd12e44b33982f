"""A job's records. Each names its job and row, so the file alone is enough to carry on from."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from draftcast.errors import InputError
from draftcast.journal import Journal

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
        self.journal = Journal(path)
        self.tally = Tally()
        self.job: dict[str, str] = {}
        self._check_kind()
        for number, record in enumerate(self.journal.entries(), 1):
            match record:
                case {"row": row, "job": dict(job)} if row == number and job == (self.job or job):
                    self.job = job
                    self._count(record)
                case _:
                    raise InputError(
                        f"Line {number} of {path} is not the record of row {number}. To carry "
                        "on, delete it and the lines after it."
                    )

    @property
    def path(self) -> Path:
        return self.journal.path

    def records(self) -> Iterator[Record]:
        return self.journal.entries()

    def _check_kind(self) -> None:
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

    def check(self, job: dict[str, str]) -> None:
        if changed := [
            name for name, digest in job.items() if self.job.get(name, digest) != digest
        ]:
            raise InputError(
                f"{self.path} was made with another {' and '.join(changed)}. Remove it, or name "
                "another file."
            )

    def append(self, record: Record) -> None:
        self.journal.append(record)
        self._count(record)

    def _count(self, record: Record) -> None:
        self.tally.done += 1
        self.tally.failed += "error" in record
