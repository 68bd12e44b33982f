"""Plans on trial, and the race that drops the losers early."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from draftcast.errors import OutputError, PromptTooLongError
from draftcast.evals.problem import Problem
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.usage import Usage

FEWEST_ROWS = 4  # On which a plan may be dropped.
_PRICE = 0.02  # Twice the tokens must buy this much accuracy.


@dataclass(frozen=True)
class Outcome:
    is_right: bool = False
    score: float = 0.0  # The row's confidence. Without one, 1 if nothing is marked for review.
    confidences: tuple[float, ...] = ()
    tokens: int = 0


@dataclass(eq=False)
class Trial:
    name: str
    options: Options
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def right(self) -> int:
        return sum(outcome.is_right for outcome in self.outcomes)

    @property
    def tokens(self) -> float:
        return sum(outcome.tokens for outcome in self.outcomes) / len(self.outcomes)

    @property
    def merit(self) -> float:
        return self.right / len(self.outcomes) - _PRICE * math.log2(max(1, self.tokens))


Answerer = Callable[[Options, Sequence[Problem]], Awaitable[list[Outcome]]]


def schedule(trials: Sequence[Trial], rows: int, budget: int) -> list[tuple[int, int]]:
    """Successive halving: for each round, how many plans run and up to which row.

    Each round may spend as much, and the dearest plans are assumed to stay.
    """
    costs = sorted((trial.options["k"] for trial in trials), reverse=True)
    rounds, end = [], 0
    for left in range(max(1, math.ceil(math.log2(len(costs)))), 0, -1):
        # Rows are kept back for later rounds, or the first would take them all.
        step = min(budget // left // sum(costs), max(FEWEST_ROWS, rows >> (left - 1)) - end)
        step = min(step, rows - end)
        end, budget = end + step, budget - step * sum(costs)
        rounds.append((len(costs), end))
        costs = costs[: math.ceil(len(costs) / 2)]
    return rounds


async def race(
    trials: Sequence[Trial], rows: Sequence[Problem], budget: int, answer: Answerer
) -> Trial:
    """Of equals, the earlier wins."""
    alive = list(trials)
    for count, end in schedule(trials, len(rows), budget):
        alive = alive[:count]
        for trial in alive:
            trial.outcomes += await answer(trial.options, rows[len(trial.outcomes) : end])
        alive.sort(key=lambda trial: (-trial.merit, trials.index(trial)))
    return alive[0]


async def outcome(generator: Generator, options: Options, problem: Problem) -> Outcome:
    try:
        result = await generator.agenerate(problem.prompt, problem.output_type, **options)
    except PromptTooLongError:
        return Outcome()
    except OutputError as error:
        return Outcome(tokens=_written(error.usage or Usage()))
    score = float(not result.review) if result.row_confidence is None else result.row_confidence
    is_right = problem.judge(result.json_value).right
    return Outcome(is_right, score, tuple(result.confidence.values()), _written(result.usage))


def _written(usage: Usage) -> int:
    """Tokens read depend on what happens to be cached, and would make the choice unsteady."""
    return usage.draft_tokens + usage.output_tokens
