"""Counts invented, misplaced and missed values in two `eval own` runs of the same rows.

python -m benchmarks.invented_values ROWS.jsonl BEFORE AFTER [ROWS.jsonl BEFORE AFTER ...]

Each row needs its `text` and its `expected` object. The rules here share no code with the checks
that they measure.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from draftcast.evals import intervals

COUNTS = ("rows", "right", "errors", "invented", "misplaced", "missed", "miscopied", "tokens")


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def squeezed(value):
    return re.sub(r"[\W_]", "", str(value).casefold())


def is_in_text(value, text):
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if isinstance(value, int | float):
        return any(float(n) == value for n in re.findall(r"\d+(?:\.\d+)?", text.replace(",", "")))
    if day := re.fullmatch(r"(\d{4})-\d\d-(\d\d)", value):
        year = int(day[1])
        return year > 1900 and int(day[2]) in numbers and (year in numbers or year % 100 in numbers)
    # A copy with slips still has most of its words.
    words = [squeezed(word) for word in value.split() if squeezed(word)]
    return 2 * sum(word in squeezed(text) for word in words) > len(words)


def fault(value, expected, text):
    if value is None:
        return "missed"
    if not is_in_text(value, text):
        return "invented"
    return "misplaced" if expected is None else "miscopied"


def count(rows, records):
    found = Counter()
    for record in records.values():
        row, usage = rows[record["row"]], record["usage"]
        found.update(rows=1, right=record["right"], errors=not record["valid"])
        found["tokens"] += sum(usage.values()) - 2 * usage["cached_tokens"]
        value = json.loads(record["text"]) if record["valid"] else row["expected"]
        found.update(
            fault(value.get(key), expected, row["text"])
            for key, expected in row["expected"].items()
            if value.get(key) != expected
        )
    return found


def main(arguments):
    totals, changes = [Counter(), Counter()], Counter()
    print("set", *COUNTS, sep=" | ")
    for data, *folders in zip(*[iter(arguments)] * 3, strict=True):
        runs = [{r["row"]: r for r in lines(Path(folder, "records.jsonl"))} for folder in folders]
        shared = runs[0].keys() & runs[1].keys()
        before, after = ({row: run[row] for row in shared} for run in runs)
        counts = [count(lines(data), run) for run in (before, after)]
        print(Path(data).stem, *(f"{counts[0][k]} → {counts[1][k]}" for k in COUNTS), sep=" | ")
        totals = [total + own for total, own in zip(totals, counts, strict=True)]
        for row in shared:
            lead = after[row]["right"] - before[row]["right"]
            changes.update(won=lead > 0, lost=lead < 0, failed=lead < 0 and not after[row]["valid"])
    print("all", *(f"{totals[0][k]} → {totals[1][k]}" for k in COUNTS), sep=" | ")
    gain = intervals.paired_difference(changes["won"], changes["lost"], totals[0]["rows"])
    print(f"Won {changes['won']}, lost {changes['lost']}:", *(f"{100 * g:+.0f}" for g in gain))
    print(f"Right rows that became errors: {changes['failed']} of {totals[0]['right']}")


if __name__ == "__main__":
    main(sys.argv[1:])
