"""One `draftcast eval` from start to end."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from draftcast.constraints import Constraint, compile_constraint
from draftcast.errors import InputError
from draftcast.evals.methods import Method
from draftcast.evals.problem import Problem
from draftcast.evals.replay import ReplayingEngine
from draftcast.evals.report import write_report
from draftcast.evals.run import System, missing, run
from draftcast.evals.store import Store, open_store
from draftcast.evals.summary import group, summarise
from draftcast.generator import Generator
from draftcast.method.options import Options, Settings


@dataclass(frozen=True)
class Plan:
    task: str
    problems: Sequence[Problem]
    rows: range
    methods: Sequence[Method]
    system: str | None  # The models' name, if it is known without loading them.
    options: Options
    concurrency: int


def evaluate(
    plan: Plan, folder: Path, load: Callable[[], Generator], on_progress: Callable[[int, int], None]
) -> dict[str, Any]:
    """Fill in what the folder lacks, and summarise all that it holds."""
    if not plan.rows:
        raise InputError(f"No rows are selected; the data has {len(plan.problems)}.")
    if Method("draft") in plan.methods and not plan.problems[0].judge_draft:
        raise InputError(
            f"A free draft cannot be judged on {plan.task}; leave out the method `draft`."
        )
    for row in plan.rows:
        compile_constraint(plan.problems[row].output_type)
    with open_store(folder, _setup(plan)) as store, ExitStack() as stack:
        if not plan.system or missing(store, plan.system, plan.rows, plan.methods):
            system = _replaying(stack.enter_context(load()), store, stack)
            work = missing(store, system.name, plan.rows, plan.methods)
            before, total = len(store.records), sum(map(len, work.values()))

            def report_progress() -> None:
                on_progress(len(store.records) - before, total)

            report_progress()
            asyncio.run(
                run(
                    store,
                    system,
                    plan.problems,
                    work,
                    plan.options,
                    plan.concurrency,
                    report_progress,
                )
            )
        series = group(store.records)
        summary = summarise(plan.task, series, plan.problems)
        write_report(folder, summary, series)
    return summary


def _replaying(models: Generator, store: Store, stack: ExitStack) -> System:
    engines = [
        ReplayingEngine(engine, store.recordings)
        for engine in dict.fromkeys([models.drafter, models.projector])
    ]
    sizes = [engine.profile.parameters or 0 for engine in engines]
    return System(
        " + ".join(engine.name for engine in engines),
        sum(sizes) if all(sizes) else None,
        stack.enter_context(Generator(engines[0], projector=engines[-1])),
    )


def _setup(plan: Plan) -> dict[str, Any]:
    """All that must stay the same for a folder's records to be compared."""
    settings = Settings.read(plan.options)
    data = [
        (problem.prompt, problem.gold, _describe(problem.output_type)) for problem in plan.problems
    ]
    return {
        "task": plan.task,
        "data": hashlib.sha256(json.dumps(data).encode()).hexdigest(),
        "prompts": asdict(settings.prompts),
        **settings.model_dump(exclude={"method", "k", "select", "draft", "prompts", "stop", "tax"}),
    }


def _describe(output_type: object) -> object:
    if isinstance(output_type, Constraint):
        return output_type.grammar, output_type.wording
    return output_type if isinstance(output_type, dict) else repr(output_type)
