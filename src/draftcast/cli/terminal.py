"""Writes to stderr. A model's or user's text must not be able to drive the terminal."""

from pathlib import Path

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from draftcast.files import WINDOWS_1252
from draftcast.rows.source import found_encoding
from draftcast.views.tables import printable


def note(text: str, *, dim: bool = False, newline: bool = True) -> None:
    typer.secho(printable(text), err=True, dim=dim, nl=newline)


def note_encoding(rows: Path, encoding: str | None, *, quiet: bool) -> None:
    """Text in another Latin code page can pass for Windows-1252."""
    if not quiet and not encoding and found_encoding(rows) == WINDOWS_1252:
        note(f"Note: {rows} is read as Windows-1252. --encoding names another.")


def progress_bar(*, quiet: bool = False, transient: bool = False) -> Progress:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(
        *columns,
        console=Console(stderr=True),
        disable=quiet,
        transient=transient,
        redirect_stdout=False,
    )
