"""`draftcast batch`."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from draftcast.batch import Batch, Source, Tally
from draftcast.batch.own_files import is_own
from draftcast.cli.flags import (
    Concurrency,
    ConstraintFlags,
    Encoding,
    ModelFlags,
    PlanFlags,
    Quiet,
    RowFiles,
    Sheet,
    Template,
    with_flag_groups,
)
from draftcast.cli.terminal import note, note_encoding, progress_bar
from draftcast.errors import OutputError
from draftcast.generator import DEFAULT_CONCURRENCY, Generator

_LOG_SECONDS = 60


@with_flag_groups
def batch(
    source: Annotated[
        Path,
        Argument(metavar="IN", help="CSV, TSV, xlsx, JSON, Parquet, or a folder of documents."),
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help=".jsonl, .csv or .xlsx; again to carry on."),
    ],
    prompt: Template = None,
    files: RowFiles = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Do failed rows again.")] = False,
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: PlanFlags,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    quiet: Quiet = False,
) -> None:
    """Write one record for each row or file, in order."""
    is_output = partial(is_own, output=output)
    rows = Source(source, prompt, sheet, encoding, files=files or (), is_output=is_output)
    note_encoding(source, encoding, quiet=quiet)
    job = Batch(rows, output, constraint, options, concurrency, retry_failed)
    progress = progress_bar(quiet=quiet)
    first, started, logged = 0, 0.0, 0.0

    def show(tally: Tally) -> None:
        nonlocal first, started, logged
        now = time.monotonic()
        if not progress.tasks:
            first, started, logged = tally.done, now, now
            if tally.changed and not quiet:
                note(
                    f"Note: {output} has records made with another {', '.join(tally.changed)}. "
                    f"Rows to run: {rows.total - first} of {rows.total}."
                )
            progress.add_task("", total=rows.total, completed=first)
            progress.start()
        rate = (tally.done - first) * 60 / max(now - started, 1e-9)
        state = f"{rate:,.1f} rows/min, {tally.failed} failed"
        progress.update(progress.task_ids[0], completed=tally.done, description=state)
        # A bar is not drawn in a log file until the end.
        if not quiet and not progress.console.is_terminal and now - logged > _LOG_SECONDS:
            logged = now
            note(f"{tally.done}/{rows.total}, {state}")

    try:
        tally = job.run(lambda: Generator(**models), show)
    except KeyboardInterrupt:
        note("Stopped. The finished rows are kept; the same command carries on.")
        raise
    finally:
        if progress.tasks:
            progress.stop()
    if tally.set_aside and not quiet:
        note(f"Note: earlier records that no row uses now are kept in {job.spare_path}.")
    if tally.cut_off and not quiet:
        note(f"Note: {tally.cut_off} of {rows.total} outputs were cut off; their rows say so.")
    if tally.doubtful and not quiet:
        note(f"Note: {tally.doubtful} of {rows.total} rows to check, with `draftcast review`.")
    if tally.failed:
        raise OutputError(
            f"{tally.failed} of {rows.total} rows failed; their records in {output} say why. "
            "--retry-failed does them again."
        )
