"""Writes to stderr. A model's or user's text must not be able to drive the terminal."""

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from draftcast.views.tables import printable


def note(text: str, *, dim: bool = False, newline: bool = True) -> None:
    typer.secho(printable(text), err=True, dim=dim, nl=newline)


def progress_bar(*, quiet: bool = False, transient: bool = False) -> Progress:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(
        *columns,
        console=Console(stderr=True),
        disable=quiet,
        transient=transient,
        redirect_stdout=False,
    )
