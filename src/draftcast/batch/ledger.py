"""A job's records: those in its output, and the spare ones beside it.

The spare file holds new records that cannot simply be appended to the output, until it is next
put in order, and good records that no row uses now. So no step loses work, wherever it is killed.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from draftcast.batch.keys import Made, settings_id
from draftcast.errors import InputError
from draftcast.files import read_bytes, replacing
from draftcast.journal import Journal, encode_line
from draftcast.review.doubt import is_doubtful
from draftcast.rows import Row

FORMAT_VERSION = 2
_OPENINGS = (b'{"version": 1, "job": {', b'{"version": 2, "key": "')

Record = dict[str, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """What is kept in memory of a record."""

    journal: Journal
    offset: int
    key: str
    serves: frozenset[str]  # The ids of the settings under which its row need not run again.
    is_good: bool
    is_cut: bool
    is_doubtful: bool
    place: int  # Changes with the row's number, its id or any of its columns.

    def read(self) -> Record:
        record: Record = self.journal.read(self.offset)
        return record


def placed(row: Row) -> Record:
    return {"row": row.number, "id": row.id, "input": row.data}


def template_of(row: Row) -> Record:
    """With `input` it gives the prompt, which a record then need not hold a second time."""
    return {"template": row.template and row.template.text}


def _moved(record: Record, row: Row) -> Record:
    """The same prompt may now come from other columns."""
    return record | placed(row) | (template_of(row) if "template" in record else {})


def place_of(record: Record) -> int:
    return hash(encode_line([record["row"], record["id"], record["input"]]))


def depends_on_budgets(record: Record) -> bool:
    """A budget that was not reached made no difference."""
    return any(record.get(name) for name in ("error", "truncated", "draft_truncated"))


def is_records(path: Path) -> bool:
    start = read_bytes(path, len(_OPENINGS[0]))
    return any(opening.startswith(start) for opening in _OPENINGS)


def read_records(journal: Journal) -> Iterator[tuple[int, Record]]:
    """With their offsets. Reading changes nothing, so a file that is not ours is safe."""
    path = journal.path
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is not a regular file.")
        if not is_records(path):
            raise InputError(
                f"{path} exists, and is not the output of a batch in format {FORMAT_VERSION} or "
                "earlier. Remove it, or name another file."
            )
    for number, (offset, record) in enumerate(journal.located(), 1):
        match record:
            case {"row": int(), "id": _, "input": _} if _has_head(record):
                yield offset, record
            case _:
                raise InputError(f"Line {number} of {path} is not a record. Delete it to carry on.")


def _has_head(record: Record) -> bool:
    match record:
        case {"version": 1, "job": dict()} | {"version": 2, "key": str(), "made": dict()}:
            return True
    return False


def spare_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.spare")


class Ledger:
    def __init__(self, path: Path) -> None:
        self.output, self.spare = Journal(path), Journal(spare_path(path))
        self._serves: dict[str, frozenset[str]] = {}  # Many records share each.
        self.settings: dict[str, Made] = {}  # All that the output's records were made with.
        self.written = list(self._index(self.output))
        self.spares = list(self._index(self.spare))
        if not path.exists():  # Removing the output is how one starts afresh.
            self.spare.path.unlink(missing_ok=True)
            self.spares = []
        self.output.sync()

    def add(self, record: Record, *, is_next: bool) -> Entry:
        """`is_next` says that it belongs at the output's end."""
        journal, entries = (self.output, self.written) if is_next else (self.spare, self.spares)
        if not is_next and not self.spares:
            journal.path.touch()
            shutil.copymode(self.output.path, journal.path)
        entries.append(self._entry(journal, journal.append(record), record))
        return entries[-1]

    def settle(self, chosen: Sequence[Entry], rows: Iterable[Row] | None) -> int:
        """Make the output hold `chosen`, placed at `rows`, or without them leave it as it is.

        Gives the number of good records that moved to the spare file. This is the last step.
        """
        used = set(chosen)
        kept = {(entry.key, entry.serves) for entry in chosen if entry.is_good}
        unused = []
        for entry in (*self.spares, *self.written):
            if entry.is_good and entry not in used and (entry.key, entry.serves) not in kept:
                kept.add((entry.key, entry.serves))
                is_safe = entry.journal is self.spare
                unused.append(
                    (entry if is_safe else self.add(entry.read(), is_next=False), is_safe)
                )
        self.output.sync()
        if self.spares:
            self.spare.sync()
        if rows is not None:
            pairs = zip(rows, chosen, strict=True)
            self._rewrite(self.output, (_moved(entry.read(), row) for row, entry in pairs))
        if not unused:
            self.spare.path.unlink(missing_ok=True)
        elif len(unused) < len(self.spares):
            self._rewrite(self.spare, (entry.read() for entry, _ in unused))
        return sum(not was_safe for _, was_safe in unused)

    def _rewrite(self, journal: Journal, records: Iterable[Record]) -> None:
        with replacing(journal.path, like=self.output.path) as file:
            file.writelines(map(encode_line, records))

    def _index(self, journal: Journal) -> Iterator[Entry]:
        for offset, record in read_records(journal):
            if journal is self.output and (made := record.get("made")):
                self.settings.setdefault(repr(made), made)
            yield self._entry(journal, offset, record)

    def _entry(self, journal: Journal, offset: int, record: Record) -> Entry:
        is_good, is_cut = "error" not in record, bool(record.get("truncated"))
        budgets = depends_on_budgets(record)
        made, others = record.get("made"), record.get("stands_for", [])
        if (name := repr((made, others, budgets))) not in self._serves:
            own = [settings_id(made, budgets=budgets)] if made else []
            self._serves[name] = frozenset([*own, *others])
        key, serves, place = record["key"], self._serves[name], place_of(record)
        return Entry(journal, offset, key, serves, is_good, is_cut, is_doubtful(record), place)
