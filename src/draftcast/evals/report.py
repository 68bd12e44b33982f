"""Writes summary.json, a self-contained report.html, and the page of wrong answers."""

import base64
import io
import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from draftcast.errors import EngineError
from draftcast.evals.plots import figures
from draftcast.evals.problem import Problem
from draftcast.evals.summary import Series
from draftcast.evals.tables import WRONG_PAGE, tables
from draftcast.evals.wrong import excerpts, wrong_answers
from draftcast.review.page import write_page

_STYLE = (
    "body{font:15px system-ui;max-width:56em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse;margin:0 0 1.5em}h3{font-size:1em;margin:.3em 0}"
    "td,th{padding:.25em .8em;border-bottom:1px solid #ccc;text-align:left}"
)


def write_report(
    folder: Path, summary: dict[str, Any], series: Series, problems: Sequence[Problem]
) -> dict[str, Any]:
    """Gives the summary with a few wrong answers, which summary.json leaves out: they are data."""
    wrong = wrong_answers(summary, series, problems)
    shown = summary | {"wrong": excerpts(wrong)}
    systems = ", ".join(dict.fromkeys(system for system, _ in series))
    title = f"{summary['task']}: {systems}"
    parts = [
        f"<!doctype html><meta charset=utf-8><title>{escape(title)}</title>",
        f"<style>{_STYLE}</style><h2>{escape(title)}</h2>",
    ]
    parts += (table.html() for table in tables(shown))
    parts.append(f'<p><a href="{WRONG_PAGE}">All wrong answers</a>')
    for name, figure in figures(summary, series):
        figure.savefig(image := io.BytesIO(), format="png", dpi=110)
        data = base64.b64encode(image.getvalue()).decode()
        parts.append(f'<p><img alt="{name}" src="data:image/png;base64,{data}">')
    try:
        (folder / "summary.json").write_text(json.dumps(summary, indent=1) + "\n", "utf-8")
        (folder / "report.html").write_text("\n".join(parts), "utf-8", "replace")
        write_page(folder / WRONG_PAGE, f"Wrong on {title}", wrong, like=folder / "records.jsonl")
    except OSError as error:
        raise EngineError(f"Cannot write the report in {folder}: {error.strerror}.") from error
    return shown
