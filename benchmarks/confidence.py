"""Fits the confidence model to stored runs, and scores it on jobs that it was not fitted on.

It needs no model: each record holds its fields' signs. docs/trust.md has the method.
"""

import argparse
import json
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from draftcast.evals.intervals import proportion, separation
from draftcast.journal import Journal
from draftcast.method import confidence

RIDGE = 2.0
# The direction in which each sign may count. On a few rows, a free fit finds nonsense.
HOPEFUL = ("token", "mass", "lead", "vote")
FREE = ("bias", "empty", "label", "drafted")
BINS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0001)


def read_jobs(folder):
    """Runs with and without examples share their rows, and a benchmark's parts their kind."""
    jobs = defaultdict(list)
    for path in sorted(Path(folder).glob("*/records.jsonl")):
        job = re.split("[+-]", path.parent.name)[0]
        jobs[job] += [record for record in Journal(path).entries() if record.get("signs")]
    return {job: records for job, records in jobs.items() if records}


def labelled_fields(records):
    for record in records:
        for pointer, signs in record["signs"].items():
            if (is_right := record["fields"].get(pointer)) is not None:
                yield signs, is_right
            elif record["right"] or len(record["signs"]) == 1:
                yield signs, record["right"]


def logistic(pairs):
    """Ridge regression by Newton's method. A sign that counts the wrong way is dropped."""
    pairs = [(confidence.counted(signs), is_right) for signs, is_right in pairs]
    names, y = sorted(set().union(*(s for s, _ in pairs))), np.array([r for _, r in pairs])
    while True:
        x = np.array([[s.get(n, 0.0) for n in names] for s, _ in pairs])
        # Scaled to each sign's spread where it is present, or a small one would not count.
        spreads = [own[own != 0].var() if len(set(own)) > 2 else 1.0 for own in x.T]
        ridge = RIDGE * np.diag(np.minimum(spreads, 1) * [name != "bias" for name in names])
        w = np.zeros(len(names))
        for _ in range(30):
            p = 1 / (1 + np.exp(-x @ w))
            w += np.linalg.solve((x.T * (p * (1 - p))) @ x + ridge, x.T @ (y - p) - ridge @ w)
        weights = dict(zip(names, w.round(3).tolist(), strict=True))
        sound = [n for n in names if n in FREE or (weights[n] > 0) == (n in HOPEFUL)]
        if sound == names:
            return weights
        names = sound


def vote_weight(path):
    votes = [r for r in Journal(Path(path)).entries() if r["method"].startswith("vote@")]
    pairs = []
    for record in filter(lambda record: record["valid"], votes):
        k = int(record["method"].partition("@")[2])
        pairs.append(({"vote": (record["agreement"] * k - 1) / (k - 1) - 0.5}, record["right"]))
    return logistic(pairs)["vote"]


def row_chance(record, weights):
    return float(np.prod([confidence.probability(s, weights) for s in record["signs"].values()]))


def area(rows):
    found = separation([s for s, right in rows if right], [s for s, right in rows if not right])
    return "{:.2f} ({:.2f} to {:.2f})".format(*found) if found else ""


def plot(rows, path):
    figure = Figure(figsize=(4, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7")
    for low, high in pairwise(BINS):
        if inside := [(score, right) for score, right in rows if low <= score < high]:
            share, least, most = proportion(sum(right for _, right in inside), len(inside))
            mean = np.mean([score for score, _ in inside])
            axes.errorbar(mean, share, [[share - least], [most - share]], fmt="o", color="C0")
            axes.annotate(len(inside), (mean, share), (5, -10), textcoords="offset points")
    axes.set(xlabel="Row confidence", ylabel="Share of rows right", xlim=(0, 1.05), ylim=(0, 1.02))
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", default="benchmarks/results/jobs")
    parser.add_argument("--votes", default="benchmarks/results/gsm8k/records.jsonl")
    parser.add_argument("--write", action="store_true", help="replace the weights and the plot")
    args = parser.parse_args()
    jobs, groups = read_jobs(args.runs), defaultdict(list)
    for job, records in jobs.items():
        weights = logistic(labelled_fields(r for n, rs in jobs.items() if n != job for r in rs))
        for record in records:
            least = min(float(signs.get("token", 0)) for signs in record["signs"].values())
            row = row_chance(record, weights), least, record["right"]
            for group in (job, "After a draft" if record["draft"] else "Without a draft", "All"):
                groups[group].append(row)
    print("| Rows | How many | Wrong | AUROC | By the least likely token |\n|---|---|---|---|---|")
    for group in [*jobs, *sorted(groups.keys() - jobs.keys(), reverse=True)]:
        rows = groups[group]
        ours, plain = ([(row[at], row[2]) for row in rows] for at in (0, 1))
        wrong = sum(not right for *_, right in rows)
        print(f"| {group} | {len(rows)} | {wrong} | {area(ours)} | {area(plain)} |")
    weights = logistic(labelled_fields(r for records in jobs.values() for r in records))
    print(json.dumps(weights := weights | {"vote": vote_weight(args.votes)}))
    if args.write:
        Path(confidence.__file__).with_suffix(".json").write_text(
            json.dumps(weights, indent=1) + "\n"
        )
        plot([(score, right) for score, _, right in groups["All"]], "docs/reliability.png")


if __name__ == "__main__":
    main()
