"""From per-row records to figures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

from draftcast.evals import intervals
from draftcast.evals.methods import Contender, gold_value
from draftcast.evals.problem import Problem

Record = dict[str, Any]
Series = dict[tuple[str, str], dict[int, Record]]  # (system, method) -> row -> record


class Line(NamedTuple):
    rows: int
    accuracy: dict[int, list[float]]  # By K, in order.


def group(records: Sequence[Record]) -> Series:
    series: Series = defaultdict(dict)
    systems = list(dict.fromkeys(record["system"] for record in records))

    def order(record: Record) -> tuple[int, int, int]:
        method = Contender.parse(record["method"])
        return systems.index(record["system"]), method.order[0], method.k

    for record in sorted(records, key=order):
        series[record["system"], record["method"]][record["row"]] = record
    return dict(series)


def summarise(task: str, series: Series, problems: Sequence[Problem]) -> dict[str, Any]:
    """Paired differences use the rows that both sides have answered."""
    rows = sorted({row for records in series.values() for row in records})
    golds = [
        (problems[row], gold_value(problems[row])) for row in rows if problems[row].gold is not None
    ]
    labels = Counter(problems[row].label for row in rows)
    return {
        "task": task,
        "constant": None if None in labels else max(labels.values(), default=None),
        "gold": {
            "rows": len(golds),
            "right": sum(
                bool(gold and problem.judge(gold.json_value).right) for problem, gold in golds
            ),
        },
        "methods": [
            {"system": system, "method": method, **_figures(list(records.values()))}
            for (system, method), records in series.items()
        ],
        "differences": [
            difference
            for key in series
            for baseline in series
            if _is_baseline(baseline, key) and (difference := _difference(series, key, baseline))
        ],
    }


def accuracy_by_k(series: Series) -> dict[tuple[str, str], Line]:
    """For each system and rule, on the rows that every K has answered: else rows make the slope."""
    families: dict[tuple[str, str], dict[int, dict[int, Record]]] = defaultdict(dict)
    for (system, name), records in series.items():
        method = Contender.parse(name)
        for rule in ("mass", "vote") if method.name == "dccd" else (method.name,):
            families[system, rule][method.k] = records
    lines = {}
    for key, family in families.items():
        rows = set.intersection(*map(set, family.values()))
        if rows and max(family) > 1:
            right = {k: sum(family[k][row]["right"] for row in rows) for k in sorted(family)}
            accuracy = {k: intervals.proportion(count, len(rows)) for k, count in right.items()}
            lines[key] = Line(len(rows), accuracy)
    return lines


def _figures(records: list[Record]) -> dict[str, Any]:
    def known(name: str, among: list[Record] = records) -> list[Any]:
        return [record[name] for record in among if record.get(name) is not None]

    right = [record for record in records if record["right"]]
    wrong = [record for record in records if not record["right"]]
    cut = known("draft_truncated", [r for r in records if r.get("draft") is not None])
    fields = defaultdict(list)
    for verdicts in known("fields"):
        for name, is_right in verdicts.items():
            fields[name].append(is_right)
    return {
        "parameters": records[0]["parameters"],
        "rows": len(records),
        "right": len(right),
        "accuracy": intervals.proportion(len(right), len(records)),
        "valid": sum(known("valid")) if known("valid") else None,
        "drafted": len(known("draft")),
        # Among the drafts whose records say: older ones do not.
        "drafts_cut_off": {"cut_off": sum(cut), "rows": len(cut)} if cut else None,
        "right_drafts": sum(known("draft_right")),
        "right_drafts_kept": sum(known("draft_right", right)),
        "median_tax": median(known("tax")) if known("tax") else None,
        "generated_tokens": fmean(u["draft_tokens"] + u["output_tokens"] for u in known("usage")),
        "confidence_auroc": intervals.separation(
            known("confidence", right), known("confidence", wrong)
        ),
        "agreement_auroc": intervals.separation(
            known("agreement", right), known("agreement", wrong)
        ),
        # Among valid outputs.
        "fields": {
            name: {"right": sum(found), "rows": len(found)}
            for name, found in sorted(fields.items())
        },
    }


def _is_baseline(baseline: tuple[str, str], key: tuple[str, str]) -> bool:
    """Any system's `constrained`; within a system, one draft, and other uses of as many samples."""
    if baseline == key or baseline[1] == "constrained":
        return baseline != key and (baseline[0] == key[0] or key[1] == "dccd")
    method = Contender.parse(key[1])
    rivals = ["dccd", f"constrained@{method.k}", f"mass@{method.k}"]
    return method.name in ("auto", "mass", "vote") and baseline in [(key[0], r) for r in rivals]


def _difference(
    series: Series, key: tuple[str, str], baseline: tuple[str, str]
) -> dict[str, Any] | None:
    ours, theirs = series[key], series[baseline]
    leads = [ours[row]["right"] - theirs[row]["right"] for row in ours.keys() & theirs.keys()]
    if not leads:
        return None
    wins, losses = leads.count(1), leads.count(-1)
    return {
        "system": key[0],
        "method": key[1],
        "baseline_system": baseline[0],
        "baseline": baseline[1],
        "rows": len(leads),
        "wins": wins,
        "losses": losses,
        "difference": intervals.paired_difference(wins, losses, len(leads)),
    }
