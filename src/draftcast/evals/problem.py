"""What a task gives the harness."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from draftcast.conversation import Prompt
from draftcast.errors import InputError
from draftcast.prompts import Prompts
from draftcast.rows import Row


@dataclass(frozen=True)
class Verdict:
    right: bool
    fields: dict[str, bool] = field(default_factory=dict)  # By JSON Pointer.


@dataclass(frozen=True)
class Problem:
    prompt: Prompt
    output_type: object
    judge: Callable[[Any], Verdict]  # Takes a valid value, as plain JSON data or text.
    gold: str | None  # The reference answer as an output, for few-shot examples and as a check.
    # Only where free text can be judged.
    judge_draft: Callable[[str], bool] | None = None
    answer_field: str = ""  # Confidence is read at and below this JSON Pointer.
    group: str | None = None  # Problems of one group give each other's answers away.
    id: Any = None  # The user's own. Without one, a row goes by its number, from 1.
    label: str | None = None  # The right class, where always giving one class would score.
    prompts: Prompts = field(default_factory=Prompts)  # Unless the user gives others.
    earlier: "Problem | None" = None  # As a release put it, for the runs that began with that.


def read_problems(
    rows: Iterable[Row], problem: Callable[[Row], Problem], path: Path, task: str
) -> list[Problem]:
    def read(row: Row) -> Problem:
        try:
            return problem(row)
        except (InputError, LookupError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"Row {row.number} of {path} does not fit {task}: {cause}") from error

    return list(map(read, rows))
