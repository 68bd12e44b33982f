"""Tasks own their prompts, constraints and judges. The method's code knows none of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from draftcast.errors import InputError
from draftcast.evals.download import download, github
from draftcast.evals.own import OWN, own_problems
from draftcast.evals.problem import Problem, read_problems
from draftcast.evals.tasks import arithmetic, functions, logic, queries, symbolic
from draftcast.rows import Row, read_rows


@dataclass(frozen=True)
class Benchmark:
    problem: Callable[[dict[str, Any]], Problem]
    fetch: Callable[[], Path] | None
    answers: Callable[[Path], dict[str, dict[str, Any]]] = lambda _: {}  # By row id, if kept apart.


_GSM8K = github(
    "openai/grade-school-math",
    "3101c7d5072418e28b9008a6636bde82a006892c",
    "grade_school_math/data/test.jsonl",
)
_MATH500 = "https://huggingface.co/datasets/HuggingFaceH4/MATH-500/resolve/main/test.jsonl"
_FOLIO = github(
    "Yale-LILY/FOLIO",
    "5d7bb84c7edab3fb358e057d2807f19cf5cf5e2d",
    "data/v0.0/folio-validation.jsonl",
)

TASKS = {
    "gsm8k": Benchmark(partial(arithmetic.gsm8k, steps=False), partial(download, _GSM8K)),
    "gsm8k-steps": Benchmark(partial(arithmetic.gsm8k, steps=True), partial(download, _GSM8K)),
    "math500": Benchmark(partial(arithmetic.math500, steps=False), partial(download, _MATH500)),
    "math500-steps": Benchmark(
        partial(arithmetic.math500, steps=True), partial(download, _MATH500)
    ),
    "gsm-symbolic": Benchmark(symbolic.problem, symbolic.fetch),
    "gsm-symbolic-examples": Benchmark(symbolic.problem_with_examples, symbolic.fetch),
    "spider": Benchmark(queries.problem, None),
    "folio": Benchmark(logic.problem, partial(download, _FOLIO)),
    "bfcl": Benchmark(
        functions.problem, partial(functions.fetch, "simple_python"), functions.read_answers
    ),
    **{
        f"bfcl-{name}": Benchmark(
            functions.tools_problem, partial(functions.fetch, name), functions.read_answers
        )
        for name in ("multiple", "parallel")
    },
    "bfcl-irrelevance": Benchmark(
        functions.irrelevance_problem, partial(functions.fetch, "irrelevance")
    ),
}


def load_problems(
    task: str,
    data: Path | None,
    output_type: object,
    prompt: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    files: Sequence[str] = (),
) -> list[Problem]:
    """All but `task` and `data` are for the user's own file. Its rows may bring their own type."""
    if task != OWN and task not in TASKS:
        raise InputError(f"There is no task {task!r}. The tasks are: {', '.join([*TASKS, OWN])}.")
    if task == OWN and not data:
        raise InputError("Give your own rows with --data.")
    if task != OWN and output_type is not None:
        raise InputError(f"{task} has its own constraint.")
    if task != OWN and (files or (prompt, sheet, encoding) != (None, None, None)):
        raise InputError(
            f"--file, --prompt, --sheet and --encoding are for the task {OWN}, not {task}."
        )
    if not (path := data or (fetch() if (fetch := TASKS[task].fetch) else None)):
        raise InputError(f"{task} is not downloaded. Give your copy with --data.")
    if task == OWN:
        return own_problems(path, output_type, prompt, sheet, encoding, files)
    answers = TASKS[task].answers(path)

    def problem(row: Row) -> Problem:
        beside = answers.get(str(row.id), {}) | {"data_folder": path.parent}
        return TASKS[task].problem(row.fields() | beside)

    return read_problems(read_rows(path), problem, path, task)
