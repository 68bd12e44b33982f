"""The report's figures. Each is left out where a run has nothing to show in it."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from draftcast.evals.summary import Line, Series, accuracy_by_k
from draftcast.evals.tables import label

Entry = dict[str, Any]
_ACCURACY = "Strict accuracy, % (95% interval)"


def figures(summary: Entry, series: Series) -> Iterator[tuple[str, Figure]]:
    def name(system: str, method: str) -> str:
        return label(summary, system, method).replace("$", r"\$")  # Else it is read as TeX.

    methods = [
        entry | {"name": name(entry["system"], entry["method"])} for entry in summary["methods"]
    ]
    accuracies = {f"{m['name']} ({m['rows']} rows)": m["accuracy"] for m in methods}
    yield "accuracy", _forest(accuracies, _ACCURACY)
    differences = {}
    for d in summary["differences"]:
        is_within = d["system"] == d["baseline_system"]
        baseline = d["baseline"] if is_within else name(d["baseline_system"], d["baseline"])
        differences[f"{name(d['system'], d['method'])}\nvs {baseline}"] = d["difference"]
    if differences:
        yield "differences", _forest(differences, "Paired difference, points (95% interval)")
    taxes = {
        name(*key): [r["tax"] for r in records.values() if r.get("tax") is not None]
        for key, records in series.items()
    }
    if any(taxes.values()):
        yield "tax", _taxes({key: values for key, values in taxes.items() if values})
    yield "tokens", _scatter(methods, "generated_tokens", 1, "Generated tokens a row")
    if lines := accuracy_by_k(series):
        yield "k", _against_k({name(*key): line for key, line in lines.items()})
    sized = [m for m in methods if m["parameters"] and m["method"] in ("constrained", "dccd")]
    if len({m["parameters"] for m in sized}) > 1:
        yield (
            "parameters",
            _scatter(
                sized, "parameters", 1e-9, "Parameters, drafter and projector together (billions)"
            ),
        )


def _canvas(height: float, x: str, y: str = "") -> tuple[Figure, Axes]:
    figure = Figure(figsize=(10, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _percent(estimates: list[list[float]]) -> tuple[list[float], list[list[float]]]:
    """Values, and how far their intervals reach below and above."""
    below = [max(0, 100 * (value - low)) for value, low, _ in estimates]
    above = [max(0, 100 * (high - value)) for value, _, high in estimates]
    return [100 * value for value, _, _ in estimates], [below, above]


def _forest(estimates: dict[str, list[float]], title: str) -> Figure:
    figure, axes = _canvas(1.2 + 0.4 * len(estimates), title)
    values, reach = _percent(list(estimates.values()))
    axes.errorbar(values, range(len(values)), xerr=reach, fmt="o", capsize=3)
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(values)), list(estimates))
    axes.set_ylim(len(values) - 0.5, -0.5)
    return figure


def _taxes(taxes: dict[str, list[float]]) -> Figure:
    figure, axes = _canvas(1.2 + 0.4 * len(taxes), "Projection tax of valid outputs, nats")
    axes.boxplot(
        [[max(value, 1e-3) for value in values] for values in taxes.values()],
        orientation="horizontal",
        tick_labels=list(taxes),
        flierprops={"markersize": 3},
    )
    axes.set_xscale("log")
    axes.invert_yaxis()
    return figure


def _scatter(methods: list[Entry], key: str, scale: float, title: str) -> Figure:
    figure, axes = _canvas(max(4, 0.25 * len(methods)), title, _ACCURACY)
    for index, entry in enumerate(methods):
        values, reach = _percent([entry["accuracy"]])
        marker = "osD^vP"[index % 6]
        axes.errorbar(
            [entry[key] * scale], values, yerr=reach, fmt=marker, capsize=3, label=entry["name"]
        )
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right upper")
    return figure


def _against_k(lines: dict[str, Line]) -> Figure:
    figure, axes = _canvas(4, "K", _ACCURACY)
    for index, (name, line) in enumerate(lines.items()):
        values, reach = _percent(list(line.accuracy.values()))
        # Nudged apart, so that the intervals do not hide each other.
        axes.errorbar(
            [k + 0.04 * index for k in line.accuracy],
            values,
            yerr=reach,
            fmt="o-",
            capsize=3,
            label=f"{name} ({line.rows} rows)",
        )
    axes.set_xticks(sorted({k for line in lines.values() for k in line.accuracy}))
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right upper")
    return figure
