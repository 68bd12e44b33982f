"""`draftcast eval`."""

from pathlib import Path
from typing import Annotated

from rich.console import Console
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
    with_flag_groups,
)
from draftcast.cli.terminal import note_encoding, progress_bar
from draftcast.errors import missing_extra
from draftcast.generator import DEFAULT_CONCURRENCY, Generator
from draftcast.loader import DEFAULT_MODEL

_TASKS = (
    "gsm8k, gsm8k-steps, math500, math500-steps, gsm-symbolic, gsm-symbolic-examples, folio, "
    "spider, bfcl, bfcl-multiple, bfcl-parallel, bfcl-irrelevance or own."
)
_METHODS = (
    "Any of prompted, few-shot, constrained, dccd, draft, auto, mass@K, vote@K and constrained@K."
)


@with_flag_groups
def evaluate(
    task: Annotated[str, Argument(help=_TASKS)],
    out: Annotated[
        Path,
        Option(
            metavar="DIR",
            help="The run's folder. Name it again to carry on, or to add methods, models or more "
            "rows of the same file.",
        ),
    ],
    data: Annotated[
        Path | None,
        Option(metavar="FILE", help="Your rows, or a copy of the public set."),
    ] = None,
    prompt: Template = None,
    files: RowFiles = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    methods: Annotated[str, Option(metavar="A,B", help=_METHODS)] = "constrained,dccd,auto",
    limit: Annotated[int | None, Option(min=1, help="How many rows.")] = None,
    offset: Annotated[int, Option(min=0, help="Rows to skip.")] = 0,
    *,
    constraint: ConstraintFlags,
    models: ModelFlags,
    options: DecodingFlags,
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    quiet: Quiet = False,
) -> None:
    """Compare methods on a benchmark, or on your own rows."""
    with missing_extra("eval", "Evaluation"):
        from draftcast.evals import evaluation
        from draftcast.evals.methods import Contender
        from draftcast.evals.own import OWN
        from draftcast.evals.tables import tables
        from draftcast.evals.tasks import load_problems

    chosen = [Contender.parse(name) for name in methods.split(",")]
    options["seed"] = options["seed"] or 0
    problems = load_problems(task, data, constraint, prompt, sheet, encoding, files or ())
    if task == OWN and data:
        note_encoding(data, encoding, quiet=quiet)
    rows = range(len(problems))[offset:][:limit]
    model = models["model"] or DEFAULT_MODEL
    name = " + ".join(dict.fromkeys([model, models["projector"] or model]))
    is_named = not any(
        (
            models["engine"],
            models["base_url"],
            models["projector_engine"],
            models["projector_base_url"],
        )
    )
    asked = evaluation.Evaluation(
        task, problems, rows, chosen, name if is_named else None, options, concurrency
    )
    with progress_bar(quiet=quiet) as progress:
        bar = progress.add_task("Answers", total=None)
        summary = evaluation.evaluate(
            asked,
            out,
            lambda: Generator(**models),
            lambda done, total: progress.update(bar, completed=done, total=total),
        )
    console = Console(width=None if Console().is_terminal else 160)
    for table in tables(summary):
        console.print(Text(table.title, style="bold"), table)
    console.print(Text(f"Plots: {out / 'report.html'}"))
