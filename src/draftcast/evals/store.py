"""A run's folder. docs/evaluation.md gives the format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from draftcast.errors import InputError
from draftcast.evals.replay import Recordings
from draftcast.journal import Journal

_LOCK, _SETUP, _PARTIAL = ".lock", "run.json", ".run.json.partial"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._journal = Journal(folder / "records.jsonl")
        self.records: list[dict[str, Any]] = list(self._journal.entries())
        self.recordings = Recordings(Journal(folder / "generations.jsonl"))

    def read_setup(self) -> dict[str, Any] | None:
        path = self.folder / _SETUP
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else None
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} does not describe a run.") from error

    def write_setup(self, setup: dict[str, Any]) -> None:
        partial = self.folder / _PARTIAL
        partial.write_text(json.dumps(setup, indent=1) + "\n", "utf-8")
        partial.replace(self.folder / _SETUP)

    def add(self, record: dict[str, Any]) -> None:
        self._journal.append(record)
        self.records.append(record)


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """A new run, or one to carry on with. No other process can open it meanwhile."""
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_run = (folder / _SETUP).exists()
        if not is_run and any(file.name not in (_LOCK, _PARTIAL) for file in folder.iterdir()):
            raise InputError(f"{folder} holds other files. Name a new folder.")
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is using {folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}.") from error
    try:
        yield Store(folder)
    finally:
        lock.release()
