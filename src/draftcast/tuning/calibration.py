"""Fits the two numbers that bring the confidence in line with one job."""

import math
from collections.abc import Sequence
from itertools import product

from draftcast.tuning.trials import Outcome

Calibration = tuple[float, float]

_SLOPES = [step / 10 for step in range(3, 26)]
_SHIFTS = [step / 5 for step in range(-20, 21)]
_SPREAD = 0.4, 1.5  # How far the slope and the shift are expected to stray, so few rows do little.
_MOST_FIELDS = 20_000
_EDGE = 1e-9


def fit(outcomes: Sequence[Outcome]) -> Calibration:
    """By the likelihood of whole rows, as only those are judged."""
    rows, size = [], 0
    for outcome in outcomes:
        if outcome.confidences and (size := size + len(outcome.confidences)) <= _MOST_FIELDS:
            rows.append((_log_odds(outcome), outcome.is_right))

    def loss(calibration: Calibration) -> float:
        strays = (calibration[0] - 1) / _SPREAD[0], calibration[1] / _SPREAD[1]
        chances = ((_product(odds, calibration), is_right) for odds, is_right in rows)
        return sum(x * x / 2 for x in strays) - sum(
            math.log(max(_EDGE, chance if is_right else 1 - chance)) for chance, is_right in chances
        )

    return min(product(_SLOPES, _SHIFTS), key=loss)


def calibrated(outcome: Outcome, calibration: Calibration) -> float:
    """The score that an outcome made without a calibration would have had."""
    return _product(_log_odds(outcome), calibration) if outcome.confidences else outcome.score


def _log_odds(outcome: Outcome) -> list[float]:
    return [math.log(max(_EDGE, p) / max(_EDGE, 1 - p)) for p in outcome.confidences]


def _product(log_odds: Sequence[float], calibration: Calibration) -> float:
    slope, shift = calibration
    return math.prod((1 + math.tanh((slope * x + shift) / 2)) / 2 for x in log_odds)
