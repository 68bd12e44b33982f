"""Chooses one of several valid candidates."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal
from statistics import fmean
from typing import Any

from draftcast.errors import InputError
from draftcast.options import Rule, Scorer
from draftcast.record import Candidate, Field
from draftcast.values.numbers import NUMERAL, SIGNED, quantities

Name = tuple[str, ...]  # Keys only: all the items of a list belong to one field.

# Text of this many words is prose, which two right answers rarely share. In a list, as of
# reasoning steps, shorter entries are too.
PROSE_WORDS, _LISTED_PROSE_WORDS = 6, 3
_LEAST_LEAD = 2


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
    """The fewest further candidates that could give one answer a majority of `k`, or a clear lead.

    The lead grows with `k`, or a larger one would buy nothing.
    """
    whole = [candidate for candidate in candidates if not candidate.truncated]
    first, second = Ballots(whole, min(k, len(whole) + 1)).two_largest()
    lead = max(_LEAST_LEAD, math.ceil(k / 3))
    return max(0, min(k // 2 + 1, second + lead) - first)


def _score(scorer: Scorer, candidate: Candidate[Any]) -> float:
    score = scorer(candidate)
    if not hasattr(score, "__float__") or math.isnan(score):
        raise InputError(f"The scorer must return a number, not {score!r}.")
    return score


class Ballots:
    """Candidates' values, compared field by field.

    A field is prose if it is so in half of the `voters`, who may not all have voted yet.
    """

    def __init__(self, candidates: Sequence[Candidate[Any]], voters: int = 0) -> None:
        self._values: list[dict[Name, set[Hashable]]] = []
        self._conclusions: list[dict[Name, Hashable]] = []
        wordy: Counter[Name] = Counter()
        for candidate in candidates:
            values: dict[Name, set[Hashable]] = defaultdict(set)
            conclusions: dict[Name, Hashable] = {}
            for field in candidate.fields:
                values[_name(field)].add((field.path, _canonical(field)))
                # What a sentence comes to is its last number, wherever it stands in the object.
                if _name(field) == field.path and (numerals := SIGNED.findall(field.text)):
                    conclusions[_name(field)] = tuple(quantities(numerals[-1])[:1])
            self._values.append(dict(values))
            self._conclusions.append(conclusions)
            wordy.update({_name(field) for field in candidate.fields if _is_prose(field)})
        prose = {name for name, count in wordy.items() if 2 * count >= (voters or len(candidates))}
        self._prose = sorted(prose)
        self._short = sorted({name for value in self._values for name in value} - prose)

    def support(self, index: int) -> tuple[float, ...]:
        """Agreement with the others on short fields. Prose only breaks ties."""
        others = range(len(self._values))
        return (
            round(sum(self._similarity(index, other, self._short) for other in others), 9),
            sum(self._conclude_alike(index, other) for other in others),
            round(sum(self._similarity(index, other, self._prose) for other in others), 9),
        )

    def agreeing(self, index: int) -> int:
        """How many candidates, this one included, give the same answer."""
        return sum(self._agree(index, other) for other in range(len(self._values)))

    def two_largest(self) -> tuple[int, int]:
        """The votes for the leading answer, and for its nearest rival."""
        counts = {index: self.agreeing(index) for index in range(len(self._values))}
        leader = max(counts, key=counts.__getitem__, default=0)
        rivals = (count for index, count in counts.items() if not self._agree(leader, index))
        return counts.get(leader, 0), max(rivals, default=0)

    def agreeing_on(self, index: int, field: Field) -> int:
        """The same for one of its fields. Prose goes with the answer as a whole."""
        if _name(field) in self._prose:
            return self.agreeing(index)
        own = field.path, _canonical(field)
        return sum(own in values.get(_name(field), ()) for values in self._values)

    def _agree(self, a: int, b: int) -> bool:
        has_conclusions = all(n in self._conclusions[i] for i in (a, b) for n in self._prose)
        names = self._short if self._short or has_conclusions else self._prose
        return self._similarity(a, b, names) == 1 and self._conclude_alike(a, b)

    def _conclude_alike(self, a: int, b: int) -> bool:
        ours, theirs = self._conclusions[a], self._conclusions[b]
        return all(
            ours[name] == theirs[name] for name in self._prose if name in ours and name in theirs
        )

    def _similarity(self, a: int, b: int, names: list[Name]) -> float:
        pairs = [(self._values[a].get(n, set()), self._values[b].get(n, set())) for n in names]
        return fmean([len(x & y) / len(x | y) if x or y else 1 for x, y in pairs] or [1])


def _name(field: Field) -> Name:
    return tuple(step for step in field.path if isinstance(step, str))


def _is_prose(field: Field) -> bool:
    if not isinstance(field.value, str) or field.is_label:
        return False
    is_listed = field.path and isinstance(field.path[-1], int)
    words = _LISTED_PROSE_WORDS if is_listed else PROSE_WORDS
    return len(field.value.split()) >= words or len(field.value) > 60


def _canonical(field: Field) -> Hashable:
    value = field.value
    if isinstance(value, str) and not field.is_label:
        text = " ".join(value.casefold().split()).replace("\u2212", "-")
        digits = text.removeprefix("-")
        is_code = digits.startswith("0") and digits[1:2].isdigit()
        found = quantities(text) if NUMERAL.fullmatch(digits) and not is_code else []
        # Of 1,080 and 1.080, the first is more often a thousand and the second a fraction.
        return found[0 if "," in text else -1] if found else text
    if type(value) in (int, float):
        return Decimal(repr(value))
    return (repr(value),)
