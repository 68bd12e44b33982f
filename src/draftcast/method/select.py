"""Chooses one of several valid candidates."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal
from statistics import fmean
from typing import Any

from draftcast.errors import InputError
from draftcast.options import Rule, Scorer
from draftcast.record import Candidate

Name = tuple[str, ...]  # Keys only: all the items of a list belong to one field.

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?")
# Text of this many words is prose, which two right answers rarely share. In a list, as of
# reasoning steps, shorter entries are too.
PROSE_WORDS, _LISTED_PROSE_WORDS = 6, 3


def select(candidates: Sequence[Candidate[Any]], rule: Rule | Scorer) -> int:
    """The winner's index. Ties go to the least tax, then to the earliest."""
    scores: Sequence[Any]
    if rule == "vote":
        ballots = Ballots(candidates)
        scores = [ballots.support(index) for index in range(len(candidates))]
    elif rule == "mass":
        scores = [0] * len(candidates)
    else:
        scores = [_score(rule, candidate) for candidate in candidates]
    return max(
        range(len(candidates)),
        key=lambda i: (not candidates[i].truncated, scores[i], -(candidates[i].tax or 0.0)),
    )


def votes_missing(candidates: Sequence[Candidate[Any]], k: int) -> int:
    """The fewest further candidates that could give one answer a majority of `k`.

    Similarity obeys the triangle inequality, so nothing can outscore a majority.
    """
    whole = [candidate for candidate in candidates if not candidate.truncated]
    ballots = Ballots(whole)
    return max(0, k // 2 + 1 - max(map(ballots.agreeing, range(len(whole))), default=0))


def _score(scorer: Scorer, candidate: Candidate[Any]) -> float:
    score = scorer(candidate)
    if not hasattr(score, "__float__") or math.isnan(score):
        raise InputError(f"The scorer must return a number, not {score!r}.")
    return score


class Ballots:
    """Candidates' values, compared field by field."""

    def __init__(self, candidates: Sequence[Candidate[Any]]) -> None:
        self._values: list[dict[Name, set[Hashable]]] = []
        prose = set()
        for candidate in candidates:
            fields: dict[Name, set[Hashable]] = defaultdict(set)
            for path, leaf in ((field.path, field.value) for field in candidate.fields):
                name = tuple(step for step in path if isinstance(step, str))
                fields[name].add((path, _canonical(leaf)))
                words = _LISTED_PROSE_WORDS if path and isinstance(path[-1], int) else PROSE_WORDS
                if isinstance(leaf, str) and (len(leaf.split()) >= words or len(leaf) > 60):
                    prose.add(name)
            self._values.append(dict(fields))
        self._prose = sorted(prose)
        self._short = sorted({name for value in self._values for name in value} - prose)

    def support(self, index: int) -> tuple[float, float]:
        """Agreement with the others on short fields; on prose, which only breaks ties."""
        others = range(len(self._values))
        short, prose = (
            round(sum(self._similarity(index, other, fields) for other in others), 9)
            for fields in (self._short, self._prose)
        )
        return short, prose

    def agreeing(self, index: int) -> int:
        """How many candidates, this one included, give the same answer."""
        fields = self._short or self._prose
        return sum(
            self._similarity(index, other, fields) == 1 for other in range(len(self._values))
        )

    def _similarity(self, a: int, b: int, fields: list[Name]) -> float:
        pairs = [(self._values[a].get(f, set()), self._values[b].get(f, set())) for f in fields]
        return fmean([len(x & y) / len(x | y) if x or y else 1 for x, y in pairs] or [1])


def _canonical(leaf: Any) -> Hashable:
    if isinstance(leaf, str):
        text = " ".join(leaf.casefold().split())
        return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else text
    if isinstance(leaf, int | float) and not isinstance(leaf, bool):
        return Decimal(repr(leaf))
    return (repr(leaf),)
