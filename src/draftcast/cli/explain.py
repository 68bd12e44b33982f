"""`draftcast explain`."""

from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from typer import Option

from draftcast.cli.flags import (
    ConstraintFlags,
    DecodingFlags,
    Files,
    ModelFlags,
    PromptArgument,
    Quiet,
    read_prompt,
    with_flag_groups,
)
from draftcast.cli.terminal import note
from draftcast.constraints import Constraint
from draftcast.conversation import Prompt
from draftcast.documents.document import Document
from draftcast.errors import EngineError, InputError, OutputError
from draftcast.generator import Generator
from draftcast.options import Method, Options
from draftcast.record import Candidate
from draftcast.views.marks import Panel
from draftcast.views.page import is_page, page
from draftcast.views.terminal import side_by_side


@with_flag_groups
def explain(
    prompt: PromptArgument = "-",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Also write an HTML page.")
    ] = None,
    files: Files = None,
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: DecodingFlags,
    quiet: Quiet = False,
) -> None:
    """Show where the mask overrode the model, without a draft and with one."""
    if constraint is None:
        raise InputError("There is no mask to explain. Give a constraint, such as --schema.")
    runs: dict[str, Method] = {"Without a draft": "constrained", "With a draft": "dccd"}
    asked = read_prompt(prompt, options["system"], [Document(path) for path in files or ()])
    if output and not output.parent.is_dir():
        raise InputError(f"Cannot create {output}: its folder does not exist.")
    if output and output.exists() and not is_page(output):
        raise InputError(f"{output} exists, and is not a page of ours. Name another file.")
    with Generator(**models) as generator:
        if (profile := generator.projector.profile).tax == "never":
            raise InputError(
                f"{profile.engine} cannot give the tax. Use vLLM or a local projector."
            )
        panels = []
        for title, method in runs.items():
            if not quiet:
                note(f"{title}...", dim=True)
            panels.append(
                _panel(
                    generator, title, asked, constraint, options | {"method": method, "tax": True}
                )
            )
    Console().print(side_by_side(panels))
    if output:
        try:
            output.write_text(page(asked if isinstance(asked, str) else prompt, panels), "utf-8")
        except OSError as error:
            raise EngineError(f"Cannot write {output}: {error.strerror}.") from error
    if all(panel.error for panel in panels):
        raise OutputError("Neither run gave a valid output.")


def _panel(
    generator: Generator, title: str, prompt: Prompt, constraint: Constraint[Any], options: Options
) -> Panel:
    try:
        return Panel(title, generator.generate(prompt, constraint, **options))
    except OutputError as error:
        return Panel(title, Candidate(text=error.text, draft=error.draft), str(error))
