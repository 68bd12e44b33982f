"""A review threshold with a guarantee, by Learn then Test (arXiv 2110.01052).

Each threshold on a grid is a hypothesis: the rows that it passes are wrong too often. An exact
binomial test may reject it. Testing goes from strict to loose and ends at the first failure, which
costs no confidence. It starts in two places, which halves the risk that each may take.
"""

import math
from collections.abc import Sequence

RISK = 0.1  # The chance that the labelled rows mislead, and the promise does not hold.
_STARTS = (0.4, 0.75)  # As shares of rows passed.
_STEPS = 40

Scored = tuple[float, bool]  # A row's confidence, and whether it is right.


def rows_needed(max_error: float) -> int:
    """The fewest that must pass, all right, for any promise."""
    return math.ceil(math.log(RISK / len(_STARTS)) / math.log1p(-max_error))


def find_threshold(
    known: Sequence[float], rows: Sequence[Scored], max_error: float
) -> float | None:
    """The loosest that holds. The grid comes from the `known` scores, of other rows."""
    # Sure rows tie, and the last bits of a recomputed score must not decide whether they all pass.
    ranked = sorted((score * (1 - 1e-9) for score in known), reverse=True)
    # With few rows, a strict threshold passes too few of them to prove anything.
    least = min(1.0, 1.2 * rows_needed(max_error) / max(1, len(rows)))
    grid = [ranked[len(ranked) * step // _STEPS] if ranked else 1.0 for step in range(_STEPS)]
    grid.append(math.ulp(0.0))
    found = []
    for share in _STARTS:
        for threshold in grid[math.ceil(max(share, least) * _STEPS) :]:
            passed = [is_right for score, is_right in rows if score >= threshold]
            if _p_value(passed.count(False), len(passed), max_error) > RISK / len(_STARTS):
                break
            found.append(threshold)
    return min(found, default=None)


def _p_value(wrong: int, total: int, rate: float) -> float:
    """The chance of so few mistakes, if they came at this rate."""

    def log_chance(count: int) -> float:
        ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
        return ways + count * math.log(rate) + (total - count) * math.log1p(-rate)

    return sum(math.exp(log_chance(count)) for count in range(wrong + 1))
