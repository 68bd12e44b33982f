"""`draftcast tune`."""

import asyncio
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from draftcast.cli.flags import (
    Concurrency,
    ConstraintFlags,
    DecodingFlags,
    Encoding,
    ModelFlags,
    Quiet,
    RowFiles,
    Sheet,
    Template,
    read_prompts_file,
    with_flag_groups,
)
from draftcast.cli.terminal import note_encoding, progress_bar
from draftcast.engines.protocol import pair_name
from draftcast.errors import InputError
from draftcast.evals.own import own_problems
from draftcast.evals.replay import Recordings, replaying
from draftcast.files import hidden_beside, replacing
from draftcast.generator import DEFAULT_CONCURRENCY, Generator
from draftcast.journal import Journal
from draftcast.options import chosen
from draftcast.plan_file import plan_text
from draftcast.tuning.findings import findings
from draftcast.tuning.tuner import Tuner, Tuning


@with_flag_groups
def tune(
    source: Annotated[Path, Argument(metavar="FILE", help="Rows, each with its `expected` value.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PLAN.toml", help="A new file.")],
    prompt: Template = None,
    files: RowFiles = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    max_error: Annotated[
        float | None, Option(help="The share of unreviewed rows that may be wrong, as in 0.1.")
    ] = None,
    budget: Annotated[int, Option(min=1, help="The most answers to ask for.")] = 600,
    try_prompts: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Prompts to compare with ours; repeat it.")
    ] = None,
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: DecodingFlags,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    quiet: Quiet = False,
) -> None:
    """Choose and calibrate a plan on labelled rows."""
    if max_error is not None and not 0 < max_error < 1:
        raise InputError("--max-error takes a share between 0 and 1, such as 0.1 for 10%.")
    if output.exists():
        raise InputError(f"{output} exists. Move it away, or name another file.")
    problems = own_problems(source, constraint, prompt, sheet, encoding, files or ())
    note_encoding(source, encoding, quiet=quiet)
    rivals = {str(path): read_prompts_file(path) for path in try_prompts or []}
    tuner = Tuner(problems, options, budget, max_error, rivals)
    # Plans share what they ask alike, and a run that was stopped does not ask it again.
    answers = hidden_beside(output, "answers")
    answers.touch(source.stat().st_mode & 0o666 | 0o600)
    with (
        Generator(**models) as loaded,
        replaying(loaded, Recordings(Journal(answers)), by_name=False) as generator,
        progress_bar(quiet=quiet) as progress,
    ):
        bar = progress.add_task("Answers", total=budget)
        tuning = asyncio.run(tuner.run(generator, concurrency, lambda n: progress.advance(bar, n)))
        name = pair_name(loaded.drafter, loaded.projector)
    with replacing(output, like=answers) as file:
        file.write(plan_text(name, chosen(tuning.options), findings(tuning)).encode())
    answers.unlink()
    console = Console(width=None if Console().is_terminal else 160)
    console.print(_table(tuning), *map(Text, findings(tuning)), sep="\n")


def _table(tuning: Tuning) -> Table:
    table = Table("Plan", "Right", "Tokens written a row", box=None)
    for trial in sorted(tuning.trials, key=lambda trial: (-len(trial.outcomes), -trial.merit)):
        right = f"{trial.right} of {len(trial.outcomes)}"
        table.add_row(Text(trial.name), right, f"{trial.tokens:.0f}")
    return table
