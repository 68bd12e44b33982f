"""One `draftcast eval` from start to end."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from draftcast.constraints import compile_constraint
from draftcast.errors import InputError
from draftcast.evals.answering import System, missing, refuse_unusable, run
from draftcast.evals.methods import Contender
from draftcast.evals.problem import Problem
from draftcast.evals.replay import replaying, run_name
from draftcast.evals.report import write_report
from draftcast.evals.setup import as_begun, settle_setup, settle_weights
from draftcast.evals.store import Store, open_store
from draftcast.evals.summary import group, summarise
from draftcast.generator import Generator
from draftcast.options import Options


@dataclass(frozen=True)
class Evaluation:
    task: str
    problems: Sequence[Problem]
    rows: range
    methods: Sequence[Contender]
    system: str | None  # The models' name, if it is known without loading them.
    options: Options
    concurrency: int


def evaluate(
    asked: Evaluation,
    folder: Path,
    load: Callable[[], Generator],
    on_progress: Callable[[int, int], None],
) -> dict[str, Any]:
    """Fill in what the folder lacks, and summarise all that it holds."""
    if not asked.rows:
        raise InputError(f"No rows are selected; the data has {len(asked.problems)}.")
    if Contender("draft") in asked.methods and not asked.problems[0].judge_draft:
        raise InputError(
            f"A free draft cannot be judged on {asked.task}; leave out the method `draft`."
        )
    for row in asked.rows:
        compile_constraint(asked.problems[row].output_type)
    with open_store(folder) as store, ExitStack() as stack:
        asked = replace(asked, problems=as_begun(store, asked.task, asked.problems))
        options = settle_setup(store, asked.task, asked.problems, asked.options)
        if not asked.system or missing(store, asked.system, asked.rows, asked.methods):
            system = _replaying(stack.enter_context(load()), store, stack)
            work = missing(store, system.name, asked.rows, asked.methods)
            before, total = len(store.records), sum(map(len, work.values()))

            def report_progress() -> None:
                on_progress(len(store.records) - before, total)

            report_progress()
            asyncio.run(
                run(
                    store,
                    system,
                    asked.problems,
                    work,
                    options,
                    asked.concurrency,
                    report_progress,
                )
            )
            refuse_unusable(store, system.name, asked.methods)
        series = group(store.records)
        summary = summarise(asked.task, series, asked.problems)
        return write_report(folder, summary, series, asked.problems)


def _replaying(models: Generator, store: Store, stack: ExitStack) -> System:
    generator = stack.enter_context(replaying(models, store.recordings))
    engines = list(dict.fromkeys([generator.drafter, generator.projector]))
    settle_weights(store, engines)
    sizes = [engine.profile.parameters or 0 for engine in engines]
    return System(
        " + ".join(run_name(engine) for engine in engines),
        sum(sizes) if all(sizes) else None,
        generator,
    )
