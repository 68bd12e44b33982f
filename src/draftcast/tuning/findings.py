"""What a tuning found, in sentences."""

from draftcast.evals.intervals import proportion
from draftcast.tuning.threshold import RISK, rows_needed
from draftcast.tuning.tuner import Tuning


def findings(tuning: Tuning) -> list[str]:
    rows = tuning.held_out
    right = _share(sum(row.is_right for row in rows), len(rows))
    lines = [f"Chosen: {tuning.winner.name}. On rows that it was not chosen on, {right} are right."]
    if tuning.max_error is None:
        return lines
    limit, needed = f"{tuning.max_error * 100:g}%", rows_needed(tuning.max_error)
    if tuning.threshold:
        passed = [row for row in rows if row.score >= tuning.threshold]
        return [
            *lines,
            f"{_share(len(passed), len(rows))} pass without review; "
            f"{sum(not row.is_right for row in passed)} of those are wrong.",
            f"With {1 - RISK:.0%} confidence, at most {limit} of the rows that pass will be wrong, "
            "so long as new rows are like these.",
        ]
    cause = (
        f"The rows are too few: a promise of {limit} needs {needed} held-out rows that pass, and "
        f"only {len(rows)} were held out. Label more rows, or raise the budget."
        if len(rows) < needed
        else f"No threshold can promise {limit}: too many sure rows are wrong, for so few rows. "
        "Label more rows, allow more error, or use a better model."
    )
    return [*lines, cause, "The plan marks every row for review."]


def _share(hits: int, total: int) -> str:
    share, low, high = proportion(hits, total)
    return f"{hits} of {total} ({share:.0%}; 95% interval {low:.0%} to {high:.0%})"
