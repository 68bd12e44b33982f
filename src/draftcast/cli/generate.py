"""`draftcast generate`."""

import json
import select
import sys
from typing import Annotated, Any

from rich.markup import escape
from rich.progress import TaskID
from typer import Option

from draftcast.cli.flags import (
    CallFlags,
    ConstraintFlags,
    Files,
    ModelFlags,
    PromptArgument,
    Quiet,
    read_prompt,
    read_stdin,
    with_flag_groups,
)
from draftcast.cli.terminal import note, progress_bar
from draftcast.conversation import Prompt
from draftcast.documents.document import Document
from draftcast.errors import OutputError, PromptTooLongError
from draftcast.events import DraftText, Progress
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
    files: Files = None,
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
    documents = [Document(path) for path in files or ()]
    is_piped = sys.stdin is not None and not sys.stdin.isatty()
    is_awaited = (prompt != "-" or bool(documents)) and (is_piped if stdin is None else stdin)
    piped = ""
    if is_awaited and (stdin or _stdin_is_ready(_PIPE_SECONDS)):
        piped, is_awaited = read_stdin(), False
    words = "" if documents and prompt == "-" else prompt

    def joined(text: str) -> Prompt:
        return read_prompt("\n\n".join(filter(None, [words, text])), options["system"], documents)

    asked = joined(piped)

    def answer(asked: Prompt, text: str) -> Result[Any]:
        try:
            return _stream(generator, asked, constraint, options, quiet)
        except PromptTooLongError:
            if not text:
                raise
        as_file = read_prompt(words, None, [Document(text.encode(), "stdin"), *documents])
        return _stream(generator, as_file, constraint, options, quiet)

    with Generator(**models) as generator:
        try:
            result = answer(asked, piped)
        except OutputError:
            if not (late := is_awaited and _late_text()):
                raise
        else:
            late = is_awaited and _late_text()
        if late:  # The pipe was only slow, and that answer was made without its text.
            result = answer(joined(late), late)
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
    generator: Generator, prompt: Prompt, output_type: object, options: Options, quiet: bool
) -> Result[Any]:
    drafted, progress = False, progress_bar(quiet=quiet, transient=True)
    bars: dict[str, TaskID] = {}
    try:
        for event in generator.stream(prompt, output_type, **options):
            if isinstance(event, Progress) and not quiet:
                if (doing := escape(printable(event.doing))) not in bars:
                    bars[doing] = progress.add_task(doing)
                    progress.start()
                progress.update(bars[doing], completed=event.done, total=event.total)
            elif isinstance(event, DraftText) and event.candidate == 0 and not quiet:
                progress.live.stop()
                note(event.text, dim=True, newline=False)
                drafted = True
            elif isinstance(event, Result):
                result = event
    finally:
        progress.live.stop()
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
    for reading in result.read:
        if not reading.is_whole:
            share = sum(p.end - p.start for p in reading.passages) / reading.characters
            note(f"Note: {share:.0%} of {reading.file} was read. --json says which passages.")
    for intervention in result.interventions:
        if intervention.kind == "overridden":
            note(f"Note: the constraint overrode the model: {intervention.detail}.")
