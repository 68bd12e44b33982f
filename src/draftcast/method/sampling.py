"""Best of K: makes candidates side by side, and no more of them than the rule needs."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields
from typing import Any

from draftcast.concurrency import cancel_all
from draftcast.errors import EngineError, OutputError, OverrideError
from draftcast.method.confidence import with_vote
from draftcast.method.run import Run
from draftcast.method.select import Ballots, select, votes_missing
from draftcast.options import Rule, Scorer
from draftcast.record import Candidate, Record
from draftcast.result import Result

Maker = Callable[[Run], Awaitable[Candidate[Any]]]


@dataclass(frozen=True)
class _Outcome:
    candidate: Candidate[Any]
    error: OutputError | EngineError | None = None


async def best_of(k: int, rule: Rule | Scorer, make: Maker, run: Run) -> Result[Any]:
    outcomes = await _outcomes(k, rule, make, run)
    valid = _valid(outcomes)
    # A value that most candidates find forbidden or absent is not saved by one that makes it up.
    refusals = [o.error for o in outcomes if isinstance(o.error, OverrideError)]
    if not valid or len(refusals) > len(valid):
        run.preview.withdraw("there is no valid output")
        error = next(iter(refusals), None) or next(o.error for o in outcomes if o.error)
        if isinstance(error, OutputError):
            error.usage = run.usage
        raise error
    index, agreement = 0, None
    winner = valid[0]
    if len(outcomes) > 1:
        index, ballots = select(valid, rule), Ballots(valid)
        agreement = ballots.agreeing(index) / len(outcomes)
        shares = [
            (ballots.agreeing_on(index, one) - 1) / (len(outcomes) - 1)
            for one in valid[index].fields
        ]
        winner = with_vote(valid[index], shares, run.options)
    run.preview.show(winner.text, "another candidate was chosen" if index else "it was corrected")
    return Result(
        **{field.name: getattr(winner, field.name) for field in fields(Record)},
        value=winner.value,
        agreement=agreement,
        candidates=tuple(outcome.candidate for outcome in outcomes),
        usage=run.usage,
    )


async def _outcomes(k: int, rule: Rule | Scorer, make: Maker, run: Run) -> list[_Outcome]:
    """Only as many candidates start as could settle a vote, so none is made in vain."""
    outcomes: list[_Outcome] = []
    tasks: list[asyncio.Task[_Outcome]] = []
    try:
        while True:
            needed = k - len(outcomes)
            if needed and rule == "vote":
                needed = min(needed, votes_missing(_valid(outcomes), k))
            if not needed:
                return outcomes
            for index in range(len(tasks), len(outcomes) + needed):
                tasks.append(asyncio.create_task(_outcome(make, run.for_candidate(index))))
            outcomes.append(await tasks[len(outcomes)])
    finally:
        await cancel_all(tasks)


async def _outcome(make: Maker, run: Run) -> _Outcome:
    """One failed candidate does not lose the others."""
    try:
        return _Outcome(await make(run))
    except OutputError as error:
        return _Outcome(Candidate(text=error.text, draft=error.draft, error=str(error)), error)
    except EngineError as error:
        return _Outcome(Candidate(text="", error=str(error)), error)


def _valid(outcomes: list[_Outcome]) -> list[Candidate[Any]]:
    return [outcome.candidate for outcome in outcomes if not outcome.error]
