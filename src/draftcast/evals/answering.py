"""Answers the rows that a run still lacks."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from draftcast.concurrency import cancel_all
from draftcast.constraints import compile_constraint
from draftcast.errors import InputError
from draftcast.evals.methods import Contender, answer, check, is_input_error
from draftcast.evals.problem import Problem
from draftcast.evals.store import Store
from draftcast.generator import Generator
from draftcast.options import Options


@dataclass(frozen=True)
class System:
    """A model, or a drafter and its projector."""

    name: str
    parameters: int | None
    generator: Generator


def missing(
    store: Store, system: str, rows: range, methods: Sequence[Contender]
) -> dict[int, list[Contender]]:
    """A row that could not be asked is tried again: its cause may be gone, as a small context."""
    answered = (r for r in store.records if r["system"] == system and not is_input_error(r))
    done = {(r["row"], r["method"]) for r in answered}
    ordered = sorted(set(methods), key=lambda method: method.order)
    return {
        row: left for row in rows if (left := [m for m in ordered if (row, str(m)) not in done])
    }


def refuse_unusable(store: Store, system: str, methods: Sequence[Contender]) -> None:
    """What fails every row is a mistake in the set-up, even if only a request could show it."""
    for method in methods:
        own = [r for r in store.records if (r["system"], r["method"]) == (system, str(method))]
        if all(map(is_input_error, own)):
            raise InputError(f"No row can be answered with {method}. {own[-1]['error']}")


async def run(
    store: Store,
    system: System,
    problems: Sequence[Problem],
    work: dict[int, list[Contender]],
    options: Options,
    concurrency: int,
    on_record: Callable[[], None],
) -> None:
    """A row's methods run in turn, so that they share its drafts and its place in the cache."""
    for method in dict.fromkeys(chain.from_iterable(work.values())):
        await check(system.generator, method, problems, options)
    # Rows of one type go together, or their fields and examples would push each other out of it.
    by_type = defaultdict(list)
    for row, methods in work.items():
        by_type[compile_constraint(problems[row].output_type).source].append((row, methods))
    pending = chain.from_iterable(by_type.values())

    async def worker() -> None:
        for row, methods in pending:
            for method in methods:
                outcome = await answer(system.generator, method, problems, row, options)
                names = {
                    "system": system.name,
                    "parameters": system.parameters,
                    "method": str(method),
                }
                store.add({"row": row, **names, **outcome})
                on_record()

    tasks = [asyncio.create_task(worker()) for _ in range(concurrency)]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel_all(tasks)
