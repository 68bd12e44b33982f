"""`draftcast generate`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from draftcast.cli.flags import (
    MAX_PROMPT_CHARACTERS,
    ConstraintFlags,
    MethodFlags,
    ModelFlags,
    PromptArgument,
    Quiet,
    read_prompt,
    with_flag_groups,
)
from draftcast.cli.terminal import note
from draftcast.files import read_text
from draftcast.result import DraftText, Result
from draftcast.result.terminal import printable


@with_flag_groups
def generate(
    prompt: PromptArgument = "-",
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    method: MethodFlags,
    draft: Annotated[
        Path | None, Option(metavar="FILE", help="Project this draft of your own.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole record.")] = False,
    quiet: Quiet = False,
) -> None:
    """Print one valid output on stdout. The draft goes to stderr."""
    compiled = constraint.compile()
    options = method.options(draft=read_text(draft, MAX_PROMPT_CHARACTERS) if draft else None)
    prompt = read_prompt(prompt, method.system)

    with models.load() as generator:
        drafted = False
        try:
            for event in generator.stream(prompt, compiled, **options):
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
