"""One `draftcast tune`: split the rows, race the plans, and calibrate the winner."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from draftcast.concurrency import map_in_order
from draftcast.constraints import compile_constraint
from draftcast.errors import InputError, PromptTooLongError
from draftcast.evals.problem import Problem
from draftcast.examples import Example, Examples, in_writing
from draftcast.files import dump_json
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.prompts import Prompts
from draftcast.tuning.calibration import calibrated, fit
from draftcast.tuning.threshold import find_threshold
from draftcast.tuning.trials import FEWEST_ROWS, Outcome, Trial, outcome, race, schedule

_FEWEST_LABELLED = 12
_MOST_EXAMPLES = 300
_VOTERS = 3


@dataclass(frozen=True)
class Tuning:
    trials: list[Trial]
    winner: Trial
    options: Options  # The winner's, calibrated.
    held_out: list[Outcome]
    max_error: float | None
    threshold: float | None  # None if no promise was asked for, or none can be made.


@dataclass
class Tuner:
    """All that can be refused is refused when it is made, before any model is loaded."""

    problems: Sequence[Problem]
    options: Options
    budget: int  # In answers; each of K candidates is one.
    max_error: float | None = None
    rival_prompts: Mapping[str, Prompts] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given: Examples = self.options["examples"]
        shown = {example.messages for example in given}
        rows = [p for p in self.problems if in_writing(p.prompt) not in shown]
        if len(rows) < _FEWEST_LABELLED:
            raise InputError(
                f"Tuning needs {_FEWEST_LABELLED} labelled rows that are not among the examples, "
                f"and there are {len(rows)}."
            )
        random.Random(self.options["seed"] or 0).shuffle(rows)
        taken = 0 if given else min(len(rows) // 4, _MOST_EXAMPLES)
        solved, rows = rows[:taken], rows[taken:]
        # A promise needs many rows, and a choice far fewer.
        held = len(rows) * (2 if self.max_error else 1) // 3
        self._held_out, self._choosing = rows[:held], rows[held:]
        self._trials = _trials(
            self.options, given or tuple(map(_example, solved)), self.rival_prompts
        )
        self._race_budget = self.budget - min(held, self.budget // 2)
        if schedule(self._trials, len(self._choosing), self._race_budget)[0][1] < min(
            FEWEST_ROWS, len(self._choosing)
        ):
            raise InputError(
                f"A budget of {self.budget} answers is too small to compare "
                f"{len(self._trials)} plans. Raise it."
            )

    async def run(
        self, generator: Generator, concurrency: int, on_answers: Callable[[int], None]
    ) -> Tuning:
        async def answer(options: Options, rows: Sequence[Problem]) -> list[Outcome]:
            found = []
            async for one in map_in_order(partial(outcome, generator, options), rows, concurrency):
                found.append(one)
                on_answers(options["k"])
            return found

        if not self.options["examples"]:
            self._trials = [trial for trial in self._trials if await self._fits(trial, generator)]
        winner = await race(self._trials, self._choosing, self._race_budget, answer)
        calibration = fit(winner.outcomes)
        options = winner.options | {"calibration": calibration}
        spent = sum(len(trial.outcomes) * trial.options["k"] for trial in self._trials)
        held_out = await answer(options, self._held_out[: (self.budget - spent) // options["k"]])
        threshold = None
        if self.max_error:
            known = [score for one in winner.outcomes if (score := calibrated(one, calibration))]
            scored = [(one.score, one.is_right) for one in held_out]
            threshold = find_threshold(known, scored, self.max_error)
            if threshold and not any(one.confidences for one in held_out):
                threshold = 0.5  # Scores are 0 or 1, and a threshold of 1 marks every row.
            options["review_below"] = threshold or 1.0
        return Tuning(self._trials, winner, options, held_out, self.max_error, threshold)

    async def _fits(self, trial: Trial, generator: Generator) -> bool:
        """Our own choice of examples may be too long for the context, which is no one's mistake."""
        with suppress(PromptTooLongError):
            await generator.acheck(self.problems[0].output_type, **trial.options)
            return True
        return False


def _trials(options: Options, examples: Examples, prompts: Mapping[str, Prompts]) -> list[Trial]:
    """The default plan comes first, as it wins ties. The others each change one or two things."""
    shown: dict[str, Any] = {"examples": examples}
    changes: dict[str, dict[str, Any]] = {
        "auto": {},
        "auto, with examples": shown,
        "no draft, with examples": shown | {"method": "constrained"},
        "always draft": {"method": "dccd"},
        "always draft, with examples": shown | {"method": "dccd"},
        f"vote of {_VOTERS} drafts": {"method": "dccd", "k": _VOTERS},
    }
    for name, texts in prompts.items():
        changes[f"auto, with {name}"] = {"prompts": texts}
        changes[f"auto, with {name} and examples"] = shown | {"prompts": texts}
    base: Any = options | {"examples": (), "seed": options["seed"] or 0}
    return [Trial(name, base | change) for name, change in changes.items()]


def _example(problem: Problem) -> Example:
    constraint = compile_constraint(problem.output_type)
    value = str(problem.gold) if constraint.is_json else dump_json(problem.gold)
    return Example(in_writing(problem.prompt), value, own_type=constraint.source)
