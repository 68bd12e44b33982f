"""Records of format 1, which named their whole job and had no keys."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from draftcast.batch.keys import Made, RowKeys, settings_id
from draftcast.batch.ledger import Record, depends_on_budgets, read_records
from draftcast.batch.outcome import warning
from draftcast.constraints import Constraint
from draftcast.errors import InputError
from draftcast.files import hidden_beside, replacing
from draftcast.generator import Generator
from draftcast.journal import Journal, encode_line
from draftcast.rows import Row, Source


def old_job(
    generator: Generator, source: Source, constraint: Constraint[Any] | None, system: str | None
) -> dict[str, str]:
    """The digests that format 1 gave this job, less that of its input, which may now change."""
    parts = {
        "prompt": [source.prompt, system],
        "constraint": constraint and [constraint.kind, constraint.source],
        "model": [engine.profile.identity for engine in (generator.drafter, generator.projector)],
    }
    return {n: hashlib.sha256(json.dumps(p).encode()).hexdigest()[:10] for n, p in parts.items()}


def migrate(path: Path, source: Source, job: dict[str, str], made: Made) -> None:
    """Give each record its key. It never said what options made it, so it stands for today's."""
    journal = Journal(path)
    if all("key" in record for _, record in read_records(journal)):
        return
    retry = Journal(hidden_beside(path, "retry"))  # Of a --retry-failed that was stopped.
    keys = RowKeys(made)

    def migrated() -> Iterator[Record]:
        retried = (record for _, record in read_records(retry))
        for _, record in read_records(journal):
            again = next(retried, None)
            if again and "error" in record and again["job"] == record.get("job"):
                record = again
            if "key" not in record:
                _check(path, record["job"], job)
                row = source.adopt(Row(record["row"], record["input"], record.get("error", "")))
                settings = settings_id(made, budgets=depends_on_budgets(record))
                stands_for = [] if _had_own_type(row) else [settings]
                record |= warning(record) | {"key": keys.next(row), "stands_for": stands_for}
            yield record

    with replacing(path, like=path) as file:
        file.writelines(map(encode_line, migrated()))
    retry.path.unlink(missing_ok=True)


def _had_own_type(row: Row) -> bool:
    """Format 1 took a JSON row's `choices` and the like for its type, even under a template."""
    if not row.template or row.is_text or isinstance(row.data, str):
        return False
    unused = {"schema", "regex", "choices"} - set(row.template.columns)
    return any(row.data.get(name) is not None for name in unused)


def _check(path: Path, stored: dict[str, str], job: dict[str, str]) -> None:
    if changed := [name for name, digest in job.items() if stored.get(name) != digest]:
        raise InputError(
            f"{path} is in format 1, and was made with another {' and '.join(changed)}. Run its "
            "own command once, which upgrades it, or name another file."
        )
