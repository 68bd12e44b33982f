"""The `draftcast` command."""

import gc
import io
import os
import sys

import typer

from draftcast.cli.batch import batch
from draftcast.cli.check import check
from draftcast.cli.evaluate import evaluate
from draftcast.cli.explain import explain
from draftcast.cli.generate import generate
from draftcast.cli.review import review
from draftcast.cli.serve import serve
from draftcast.cli.terminal import note
from draftcast.cli.tune import tune
from draftcast.errors import DraftcastError, EngineError

app = typer.Typer(
    help="Valid and right structured output from language models.\n\n"
    "Exit codes: 0 valid output, 1 no valid output, 2 bad input, 3 the engine failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (generate, batch, review, tune, check, explain, serve):
    app.command()(command)
app.command("eval")(evaluate)


def main() -> None:
    # With hundreds of requests in flight, the default of 700 looks at each of them over and over.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 in every locale.
    try:
        _run()
    except DraftcastError as error:
        note(f"Error: {error}")
        sys.exit(error.exit_code)


def _run() -> None:
    try:
        try:
            app(prog_name="draftcast")
        finally:
            _flush()
    except OSError as error:
        what = f"use {error.filename}" if error.filename else "write the output"
        raise EngineError(f"Cannot {what}: {error.strerror or error}.") from error


def _flush() -> None:
    """Here a full disk can still be reported. At exit it would be a traceback."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
