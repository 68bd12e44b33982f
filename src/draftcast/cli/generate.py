"""`draftcast generate`."""

import json
import select
import sys
from typing import Annotated, Any

from typer import Option

from draftcast.cli.flags import (
    CallFlags,
    ConstraintFlags,
    ModelFlags,
    PromptArgument,
    Quiet,
    read_prompt,
    read_stdin,
    with_flag_groups,
)
from draftcast.cli.terminal import note
from draftcast.errors import OutputError
from draftcast.events import DraftText
from draftcast.files import dump_json, exact_number
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.result import Result
from draftcast.views.tables import printable

# A parent process may leave us a pipe that it never writes to or closes.
_PIPE_SECONDS = 2.0


@with_flag_groups
def generate(
    prompt: PromptArgument = "-",
    *,
    stdin: Annotated[
        bool | None,
        Option(
            help="Wait for text to follow the prompt, or never read any.",
            show_default="read what is piped in",
        ),
    ] = None,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: CallFlags,
    as_json: Annotated[bool, Option("--json", help="Print the whole record.")] = False,
    quiet: Quiet = False,
) -> None:
    """Print one valid output on stdout. The draft goes to stderr."""
    is_piped = sys.stdin is not None and not sys.stdin.isatty()
    is_awaited = prompt != "-" and (is_piped if stdin is None else stdin)
    if is_awaited and (stdin or _stdin_is_ready(_PIPE_SECONDS)):
        prompt, is_awaited = f"{prompt}\n\n{read_stdin()}".removesuffix("\n\n"), False
    prompt = read_prompt(prompt, options["system"])

    with Generator(**models) as generator:
        try:
            result = _stream(generator, prompt, constraint, options, quiet)
        except OutputError:
            if not (late := is_awaited and _late_text()):
                raise
        else:
            late = is_awaited and _late_text()
        if late:  # The pipe was only slow, and that answer was made without its text.
            result = _stream(generator, f"{prompt}\n\n{late}", constraint, options, quiet)
        elif is_awaited and not quiet:
            note("Note: nothing came on stdin. --stdin waits for it, and --no-stdin does not look.")
    if not quiet:
        _warn(result)
    text = _output(result, as_json)
    print(printable(text) if sys.stdout.isatty() else text)


def _stdin_is_ready(seconds: float) -> bool:
    try:
        return bool(select.select([sys.stdin], [], [], seconds)[0])
    except OSError:  # It cannot be watched, so it is read like a file.
        return True


def _late_text() -> str:
    return read_stdin() if _stdin_is_ready(0) else ""


def _stream(
    generator: Generator, prompt: str, output_type: object, options: Options, quiet: bool
) -> Result[Any]:
    drafted = False
    try:
        for event in generator.stream(prompt, output_type, **options):
            if isinstance(event, DraftText) and event.candidate == 0 and not quiet:
                note(event.text, dim=True, newline=False)
                drafted = True
            elif isinstance(event, Result):
                result = event
    finally:
        if drafted:
            note("")
    return result


def _output(result: Result[Any], as_json: bool) -> str:
    record = result.to_dict(exact_number)
    if as_json:
        return dump_json(record)
    if not result.is_json:
        return result.text
    # The model's own spelling stays, unless a validator or a default changed the value.
    text = dump_json(record["value"])
    is_same = text == dump_json(json.loads(result.text, parse_float=exact_number))
    return result.text.strip() if is_same else text


def _warn(result: Result[Any]) -> None:
    if result.draft_truncated:
        note("Note: the draft was cut off. A larger --draft-tokens may give a better answer.")
    if result.truncated:
        note("Note: the output was cut short.")
    for intervention in result.interventions:
        if intervention.kind == "overridden":
            note(f"Note: the constraint overrode the model: {intervention.detail}.")
