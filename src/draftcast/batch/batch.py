"""One job, from its first row or from where it stopped."""

import asyncio
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from draftcast.batch.ledger import FORMAT_VERSION, Ledger, Record, Tally
from draftcast.batch.records import outcome
from draftcast.batch.source import Source
from draftcast.batch.spreadsheet import is_rendering, render
from draftcast.concurrency import map_in_order
from draftcast.constraints import Constraint
from draftcast.errors import EngineError, InputError
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.rows import Row


@dataclass(frozen=True)
class Batch:
    source: Source
    output: Path
    constraint: Constraint[Any] | None
    options: Options
    concurrency: int
    retry_failed: bool = False

    @property
    def records_path(self) -> Path:
        """A CSV output is a view of the records, which lie beside it."""
        is_csv = self.output.suffix.lower() == ".csv"
        return self.output.with_name(f"{self.output.name}.jsonl") if is_csv else self.output

    def run(
        self,
        load: Callable[[], AbstractContextManager[Generator]],
        on_progress: Callable[[Tally], None],
    ) -> Tally:
        """The models are loaded only once the output is known to be usable."""
        if self.output.suffix.lower() in (".xlsx", ".xls", ".tsv") or not self.output.name:
            raise InputError("The output must be a .jsonl or .csv file.")
        with self._locked():
            ledger, job = Ledger(self.records_path), self._fingerprint()
            ledger.check(job)
            is_csv = ledger.path != self.output
            if is_csv and self.output.exists() and not is_rendering(self.output, ledger):
                raise InputError(
                    f"{self.output} exists, and this job did not write it as it now is. Remove "
                    "it, or name another file."
                )
            with load() as generator:
                engines = generator.drafter, generator.projector
                job["model"] = _digest([engine.profile.identity for engine in engines])
                ledger.check(job)
                asyncio.run(generator.acheck(self.constraint, **self.options))
                try:
                    if is_csv and (ledger.tally.done < self.source.total or self.retry_failed):
                        self.output.unlink(missing_ok=True)  # It is about to be out of date.
                    ledger = asyncio.run(self._complete(generator, ledger, job, on_progress))
                    if is_csv:
                        self._export(ledger)
                except (OSError, EngineError) as error:
                    raise EngineError(
                        f"{str(error).rstrip('.')}. The finished rows are in {ledger.path}; the "
                        "same command carries on."
                    ) from error
            return ledger.tally

    async def _complete(
        self,
        generator: Generator,
        ledger: Ledger,
        job: dict[str, str],
        on_progress: Callable[[Tally], None],
    ) -> Ledger:
        """A retry fills a second file, resumable like the first, which it replaces when whole."""
        target, second = ledger, _hidden(ledger.path, "retry")
        if not ledger.tally.done:
            second.unlink(missing_ok=True)  # Left by a job whose output was removed.
        if self.retry_failed and ledger.tally.failed:
            target = Ledger(second)
            target.check(job)
        earlier = ledger.records() if target is not ledger else iter(())
        rows = itertools.islice(
            itertools.zip_longest(self.source.rows(), earlier), target.tally.done, None
        )

        async def process(pair: tuple[Row, Record | None]) -> Record:
            row, record = pair
            if record and "error" not in record:
                return record
            found = await outcome(generator, self.source, row, self.constraint, self.options)
            head = {"version": FORMAT_VERSION, "job": job, "row": row.number, "id": row.id}
            return head | found | {"input": row.data}

        on_progress(target.tally)
        async with aclosing(map_in_order(process, rows, self.concurrency)) as records:
            async for record in records:
                target.append(record)
                on_progress(target.tally)
        target.journal.sync()
        if target is not ledger:
            shutil.copymode(ledger.path, second)
            second.replace(ledger.path.resolve())
            target.journal = ledger.journal
        return target

    def _export(self, ledger: Ledger) -> None:
        partial = _hidden(self.output, "partial")
        with partial.open("wb") as file:
            file.writelines(render(ledger))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.output.resolve())

    def _fingerprint(self) -> dict[str, str]:
        """Budgets and sampling are left out: failed rows are often retried with larger ones."""
        constraint, template = self.constraint, self.source.template
        return {
            "input": _digest(self.source.digest),
            "prompt": _digest([template and template.text, self.options.get("system")]),
            "constraint": _digest(constraint and [constraint.kind, constraint.source]),
        }

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not self.output.resolve().parent.is_dir():
            raise InputError(f"Cannot create {self.output}: its folder does not exist.")
        try:
            with FileLock(_hidden(self.records_path, "lock"), blocking=False):
                yield
        except Timeout:
            raise InputError(f"Another job is writing {self.output}.") from None
        except OSError as error:
            raise InputError(f"Cannot use {self.output}: {error.strerror}.") from error


def _hidden(path: Path, purpose: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{purpose}")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:10]
