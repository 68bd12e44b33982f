"""`draftcast generate`."""

import json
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
    with_flag_groups,
)
from draftcast.cli.terminal import note
from draftcast.events import DraftText
from draftcast.generator import Generator
from draftcast.result import Result
from draftcast.views.tables import printable


@with_flag_groups
def generate(
    prompt: PromptArgument = "-",
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: CallFlags,
    as_json: Annotated[bool, Option("--json", help="Print the whole record.")] = False,
    quiet: Quiet = False,
) -> None:
    """Print one valid output on stdout. The draft goes to stderr."""
    prompt = read_prompt(prompt, options["system"])

    with Generator(**models) as generator:
        drafted = False
        try:
            for event in generator.stream(prompt, constraint, **options):
                if isinstance(event, DraftText) and event.candidate == 0 and not quiet:
                    note(event.text, dim=True, newline=False)
                    drafted = True
                elif isinstance(event, Result):
                    result = event
        finally:
            if drafted:
                note("")
    if not quiet:
        _warn(result)
    text = result.text.strip() if result.is_json else result.text
    if as_json:
        text = json.dumps(result.to_dict(), ensure_ascii=False)
    print(printable(text) if sys.stdout.isatty() else text)


def _warn(result: Result[Any]) -> None:
    if result.draft_truncated:
        note("Note: the draft was cut off. A larger --draft-tokens may give a better answer.")
    if result.truncated:
        note("Note: the output was cut short.")
    for intervention in result.interventions:
        if intervention.kind == "overridden":
            note(f"Note: the constraint overrode the model: {intervention.detail}.")
