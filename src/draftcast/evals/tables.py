"""A summary as tables of text, for the terminal and the report alike."""

from typing import Any

from draftcast.views.tables import Table

WRONG_PAGE = "wrong.html"
_MOST_FIELDS = 40


def label(summary: dict[str, Any], system: str, method: str) -> str:
    """The system is named only where there are several."""
    if len({entry["system"] for entry in summary["methods"]}) == 1:
        return method
    return f"{' + '.join(part.rpartition('/')[2] for part in system.split(' + '))}: {method}"


def tables(summary: dict[str, Any]) -> list[Table]:
    methods = [(label(summary, m["system"], m["method"]), m) for m in summary["methods"]]
    gold, wrong = summary["gold"], summary.get("wrong", [])
    best = summary.get("constant") or 0
    constant = f" The best constant answer gets {best} right." * (best > 1)
    fields = sorted({name for _, m in methods for name in m["fields"]})
    found = [
        Table(
            f"{summary['task']}: strict accuracy. "
            f"The reference answers score {gold['right']}/{gold['rows']}.{constant}",
            [
                "Method",
                "Right",
                "% (95% interval)",
                "Valid",
                "Drafted",
                "Drafts cut off",
                "Median tax",
                "Tokens",
            ],
            [
                [
                    name,
                    f"{m['right']}/{m['rows']}",
                    _interval(m["accuracy"], "{:.0f}", 100),
                    _or_dash(m["valid"], "{}"),
                    str(m["drafted"]),
                    _or_dash(m["drafts_cut_off"], "{0[cut_off]}/{0[rows]}"),
                    _or_dash(m["median_tax"], "{:.2f}"),
                    f"{m['generated_tokens']:.0f}",
                ]
                for name, m in methods
            ],
        ),
        Table(
            "Paired differences",
            ["Method", "Against", "Rows", "Won", "Lost", "Points (95% interval)"],
            [
                [
                    label(summary, d["system"], d["method"]),
                    label(summary, d["baseline_system"], d["baseline"]),
                    str(d["rows"]),
                    str(d["wins"]),
                    str(d["losses"]),
                    _interval(d["difference"], "{:+.0f}", 100),
                ]
                for d in summary["differences"]
            ],
        ),
        Table(
            "Right drafts kept, and how well each signal tells right from wrong (AUROC)",
            ["Method", "Kept", "Confidence", "Agreement"],
            [
                [
                    name,
                    f"{m['right_drafts_kept']}/{m['right_drafts']}" if m["right_drafts"] else "-",
                    _interval(m["confidence_auroc"]),
                    _interval(m["agreement_auroc"]),
                ]
                for name, m in methods
                if m["right_drafts"] or m["confidence_auroc"] or m["agreement_auroc"]
            ],
        ),
        Table(
            "Right per field, among valid outputs",
            ["Field", *(name for name, _ in methods)],
            [
                [
                    field or "(whole)",
                    *(_or_dash(m["fields"].get(field), "{0[right]}/{0[rows]}") for _, m in methods),
                ]
                for field in (fields if len(fields) <= _MOST_FIELDS else [])
            ],
        ),
        Table(
            f"Wrong answers: {len(wrong)} of {sum(m['rows'] - m['right'] for _, m in methods)}. "
            f"{WRONG_PAGE} in the run's folder has them all.",
            ["Id", "Method", "Input", "Output", "Expected"],
            wrong,
        ),
    ]
    return [table for table in found if table.rows]


def _interval(estimate: list[float] | None, form: str = "{:.2f}", scale: int = 1) -> str:
    return "{} ({} to {})".format(*(form.format(v * scale) for v in estimate)) if estimate else "-"


def _or_dash(value: Any, form: str) -> str:
    return "-" if value is None else form.format(value)
