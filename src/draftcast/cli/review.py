"""`draftcast review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from draftcast.batch.items import read_items
from draftcast.batch.spreadsheet import records_path
from draftcast.cli.flags import Quiet
from draftcast.cli.terminal import note
from draftcast.errors import InputError
from draftcast.review.page import write_page


def review(
    results: Annotated[
        Path, Argument(metavar="RECORDS", help="A batch's output: .jsonl, .csv or .xlsx.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The page. By default, RECORDS.html."),
    ] = None,
    prompt: Annotated[
        str | None, Option(help="The batch's --prompt, if its records are too old to hold it.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Only this many, the most doubtful.")] = None,
    quiet: Quiet = False,
) -> None:
    """Write a page on which to check and correct a batch's rows."""
    records = _find_records(results)
    items = sorted(read_items(records, prompt), key=lambda item: item.rank)
    if not items:
        raise InputError(f"{records} has no finished row.")
    output, shown = output or results.with_name(f"{results.name}.html"), items[:limit]
    part = f" ({len(shown):,} of {len(items):,} rows)" if len(shown) < len(items) else ""
    missing = write_page(output, f"{results.name}{part}", shown, like=records)
    if quiet:
        return
    note(f"{output}: {sum(item.is_doubtful for item in items):,} of {len(items):,} rows to check.")
    if missing:
        note(f"Note: {missing:,} pictures are left out, for a changed file or for lack of room.")
    if unrated := sum(item.review is None and not item.problem for item in items):
        note(
            f"Note: an earlier release, which marked no row as doubtful, made {unrated:,} of them."
        )


def _find_records(results: Path) -> Path:
    if (results / "run.json").exists() or (
        results.name == "records.jsonl" and results.with_name("run.json").exists()
    ):
        raise InputError(f"{results} is an evaluation's. `eval` writes wrong.html in its folder.")
    records = records_path(results)
    if not records.is_file():
        raise InputError(
            f"{results} is not a file."
            if records == results
            else f"{records} is missing. A batch keeps its records there, beside {results.name}."
        )
    return records
