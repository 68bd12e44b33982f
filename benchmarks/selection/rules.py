"""Ways to stop sampling and to choose a winner, replayed on stored candidates."""

import json
from collections import Counter
from statistics import fmean

from benchmarks.selection import K


def _counts(made):
    return Counter(json.dumps(one["answer"]) for one in made if one["answer"] is not None)


def _lead(made):
    first, second, *_ = [*sorted(_counts(made).values(), reverse=True), 0, 0]
    return first - second


def _has_majority(made):
    return max(_counts(made).values(), default=0) > K // 2


def _is_sure(made):
    return len(made) == 1 and made[0].get("confidence", 0) >= 0.75


STOPS = {
    "After one": lambda made: True,
    "Never": lambda made: False,
    "At a majority": _has_majority,
    "At a lead of two": lambda made: _has_majority(made) or _lead(made) >= 2,
    "The same, or if the first is sure": lambda made: (
        _has_majority(made) or _lead(made) >= 2 or _is_sure(made)
    ),
}
SCORES = {
    "least tax": lambda one: -one["tax"],
    "confidence": lambda one: one["confidence"],
    "surest draft": lambda one: -one["doubt"],
    "no false equation": lambda one: not one["slips"],
    "earliest": lambda one: 0,
}


def replay(rows, stop, score, *, by_vote):
    """The rows that end right, and the tokens that were written beside those of one candidate."""
    right = tokens = 0
    for candidates in rows:
        made = next((candidates[:n] for n in range(1, K) if stop(candidates[:n])), candidates)
        tokens += sum(one.get("tokens", 0) for one in made)
        counts = _counts(made)
        ranked = [
            (by_vote * counts[json.dumps(one["answer"])], score(one), -at, one["right"])
            for at, one in enumerate(made)
            if one["answer"] is not None
        ]
        right += bool(ranked) and max(ranked)[-1]
    return right, tokens / sum(one.get("tokens", 0) for row in rows for one in row[:1])


def lines(by_job):
    jobs = [f"{job}, of {len(rows)}" for job, rows in by_job.items()]
    yield f"| Stop | Winner | {' | '.join(jobs)} | Times the tokens |"
    yield "|---" * (len(jobs) + 3) + "|"
    ways = [("After one", "earliest", False), *(("Never", score, False) for score in SCORES)]
    ways += [(stop, score, True) for stop in list(STOPS)[2:] for score in SCORES]
    for stop, score, by_vote in ways:
        found = [replay(r, STOPS[stop], SCORES[score], by_vote=by_vote) for r in by_job.values()]
        rights, costs = zip(*found, strict=True)
        cells = [stop, "vote, then " * by_vote + score, *rights, f"{fmean(costs):.1f}"]
        yield f"| {' | '.join(map(str, cells))} |"
    best = [sum(any(one["right"] for one in row) for row in rows) for rows in by_job.values()]
    yield f"| Never | any that is right | {' | '.join(map(str, best))} | |"
