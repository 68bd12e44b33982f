"""Replays `tune`'s calibration and threshold on one job's stored rows, and checks the promise.

Rows 100 to 149 calibrate, later ones set the threshold, and the first 100 check it. The confidence
model is fitted on the other jobs.
"""

import argparse
from pathlib import Path

from benchmarks.confidence import labelled_fields, logistic, read_jobs
from draftcast.evals.intervals import proportion
from draftcast.journal import Journal
from draftcast.method.confidence import probability
from draftcast.tuning.calibration import calibrated, fit
from draftcast.tuning.threshold import find_threshold
from draftcast.tuning.trials import Outcome


def share(hits, total):
    return "{} of {}, {:.0%} ({:.0%} to {:.0%})".format(hits, total, *proportion(hits, total))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job")
    parser.add_argument("--runs", default="benchmarks/results/jobs")
    parser.add_argument("--max-error", type=float, default=0.1)
    args = parser.parse_args()
    others = [r for job, rs in read_jobs(args.runs).items() if job != args.job for r in rs]
    weights, parts = logistic(labelled_fields(others)), ([], [], [])
    for record in Journal(Path(args.runs, args.job, "records.jsonl")).entries():
        chances = tuple(probability(signs, weights) for signs in record.get("signs", {}).values())
        parts[(record["row"] >= 100) + (record["row"] >= 150)].append(
            Outcome(record["right"], confidences=chances)
        )
    calibration = fit(parts[1])
    checking, known, held_out = (
        [(calibrated(row, calibration), row.is_right) for row in part] for part in parts
    )
    threshold = find_threshold([score for score, _ in known if score], held_out, args.max_error)
    print(f"Calibration {calibration}, threshold {threshold}, on {len(held_out)} rows.")
    print("Right:", share(sum(is_right for _, is_right in checking), len(checking)))
    if passed := [right for score, right in checking if threshold and score >= threshold]:
        print("Passed:", share(len(passed), len(checking)))
        print("Wrong among them:", share(passed.count(False), len(passed)))


if __name__ == "__main__":
    main()
