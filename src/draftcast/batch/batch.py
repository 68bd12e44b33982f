"""One job: brings its output up to date with its input."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from draftcast.batch.keys import Made, RowKeys, differences, how_made
from draftcast.batch.ledger import (
    FORMAT_VERSION,
    Entry,
    Ledger,
    Record,
    read_records,
    spare_path,
    template_of,
)
from draftcast.batch.migration import migrate, old_job
from draftcast.batch.outcome import outcome
from draftcast.batch.plan import Plan, make_plan
from draftcast.batch.spreadsheet import Spreadsheet, records_path
from draftcast.concurrency import map_in_order
from draftcast.constraints import Constraint
from draftcast.errors import EngineError, InputError
from draftcast.files import hidden_beside
from draftcast.generator import Generator
from draftcast.journal import Journal
from draftcast.options import Options
from draftcast.rows import Row, Source

_MOST_WORKBOOK_ROWS = 1_048_575  # Below the header.
_UNWRITTEN = (".xls", ".xlsm", ".ods", ".tsv", ".parquet")


@dataclass
class Tally:
    done: int = 0
    failed: int = 0
    cut_off: int = 0
    doubtful: int = 0  # With the failed and the cut off.
    changed: tuple[str, ...] = ()  # Settings that some of the output's records did not have.
    set_aside: int = 0  # Good records that moved to the spare file.

    def count(self, entry: Entry) -> None:
        self.done += 1
        self.failed += not entry.is_good
        self.cut_off += entry.is_cut
        self.doubtful += entry.is_doubtful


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
        return records_path(self.output)

    @property
    def spare_path(self) -> Path:
        return spare_path(self.records_path)

    def run(
        self,
        load: Callable[[], AbstractContextManager[Generator]],
        on_progress: Callable[[Tally], None],
    ) -> Tally:
        """The models are loaded only once the output is known to be usable."""
        self._check_output()
        path = self.records_path
        sheet = None if path == self.output else Spreadsheet(self.output, path)
        with self._locked():
            next(read_records(Journal(path)), None)
            if sheet:
                sheet.claim()
            with load() as generator, self._resumable():
                asyncio.run(generator.acheck(self.constraint, **self.options))
                made = how_made(generator, self.constraint, self.options)
                job = old_job(generator, self.source, self.constraint, self.options.get("system"))
                migrate(path, self.source, job, made)
                tally = self._update(generator, Ledger(path), made, on_progress)
                if sheet:
                    sheet.write(self.constraint)
        return tally

    def _update(
        self, generator: Generator, ledger: Ledger, made: Made, on_progress: Callable[[Tally], None]
    ) -> Tally:
        plan = make_plan(ledger, self.source.rows(), made, self.retry_failed)
        changed = (name for other in ledger.settings.values() for name in differences(made, other))
        tally = Tally(changed=tuple(dict.fromkeys(changed)))
        for entry in filter(None, plan.chosen):
            tally.count(entry)
        on_progress(tally)

        async def complete() -> None:
            rows = self._missing(plan, made)
            async with aclosing(map_in_order(make, rows, self.concurrency)) as records:
                async for record in records:
                    entry = ledger.add(record, is_next=plan.is_in_order)
                    plan.chosen[record["row"] - 1] = entry
                    tally.count(entry)
                    on_progress(tally)

        async def make(keyed: tuple[str, Row]) -> Record:
            key, row = keyed
            head = {"version": FORMAT_VERSION, "key": key, "made": made}
            if inherited := plan.inherited.get(row.number):
                head["stands_for"] = sorted(inherited)
            found = await outcome(generator, row, self.constraint, self.options)
            given = {"input": row.data} | template_of(row) | self._files(row)
            return head | {"row": row.number, "id": row.id} | found | given

        if tally.done < self.source.total:
            asyncio.run(complete())
        rows = None if plan.is_in_order else self.source.rows()
        tally.set_aside = ledger.settle(list(filter(None, plan.chosen)), rows)
        return tally

    def _files(self, row: Row) -> Record:
        """For a review page's pictures. Relative, so the records and files can move together."""
        if not row.attachments:
            return {}
        files, folder = {}, self.records_path.absolute().parent
        with suppress(InputError, ValueError):  # The row has failed, or is on another drive.
            for document in row.documents():
                path = document.path and os.path.relpath(document.path, folder)
                files[document.name] = {"path": path, "digest": document.digest}
        return {"files": files}

    def _missing(self, plan: Plan, made: Made) -> Iterator[tuple[str, Row]]:
        keys = RowKeys(made)
        for row in self.source.rows():
            key = keys.next(row)
            if not plan.chosen[row.number - 1]:
                yield key, row

    def _check_output(self) -> None:
        output, suffix = self.output, self.output.suffix.lower()
        if suffix in _UNWRITTEN or not output.name:
            raise InputError("The output must be a .jsonl, .csv or .xlsx file.")
        if not output.resolve().parent.is_dir():
            raise InputError(f"Cannot create {output}: its folder does not exist.")
        for path in (output, self.records_path, self.spare_path):
            if path.exists() and path.samefile(self.source.path):
                raise InputError(f"{path} is the input. Name another output.")
        if suffix == ".xlsx" and self.source.total > _MOST_WORKBOOK_ROWS:
            raise InputError(
                f"A workbook holds {_MOST_WORKBOOK_ROWS:,} rows, and the input has "
                f"{self.source.total:,}. Name a .csv or .jsonl output."
            )

    @contextmanager
    def _resumable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EngineError) as error:
            raise EngineError(
                f"{str(error).rstrip('.')}. The finished rows are kept; the same command carries "
                "on."
            ) from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with FileLock(hidden_beside(self.records_path, "lock"), blocking=False):
                yield
        except Timeout:
            raise InputError(f"Another job is writing {self.output}.") from None
        except OSError as error:
            raise InputError(f"Cannot use {self.output}: {error.strerror}.") from error
