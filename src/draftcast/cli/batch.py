"""`draftcast batch`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from draftcast.batch import Batch, Source, Tally
from draftcast.cli.flags import (
    Concurrency,
    ConstraintFlags,
    ModelFlags,
    PlanFlags,
    Quiet,
    with_flag_groups,
)
from draftcast.cli.terminal import note, progress_bar
from draftcast.errors import OutputError
from draftcast.generator import DEFAULT_CONCURRENCY, Generator

_LOG_SECONDS = 60


@with_flag_groups
def batch(
    source: Annotated[Path, Argument(metavar="IN", help="JSON Lines, CSV, TSV or xlsx.")],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help=".jsonl or .csv. Name it again to carry on."),
    ],
    prompt: Annotated[str | None, Option(help="Builds each prompt: 'Classify: {column}'.")] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet, if several fit.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Do failed rows again.")] = False,
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: PlanFlags,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    quiet: Quiet = False,
) -> None:
    """Write one record for each row, in order."""
    rows = Source(source, prompt, sheet)
    job = Batch(rows, output, constraint, options, concurrency, retry_failed)
    progress = progress_bar(quiet=quiet)
    first, started, logged = 0, 0.0, 0.0

    def show(tally: Tally) -> None:
        nonlocal first, started, logged
        now = time.monotonic()
        if not progress.tasks:
            first, started, logged = tally.done, now, now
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
        note(f"Stopped. The finished rows are in {job.records_path}; the same command carries on.")
        raise
    finally:
        if progress.tasks:
            progress.stop()
    if tally.failed:
        raise OutputError(
            f"{tally.failed} of {rows.total} rows failed; their records in {output} say why. "
            "--retry-failed does them again."
        )
