"""Writes summary.json and a self-contained report.html."""

import base64
import io
import json
from html import escape
from pathlib import Path
from typing import Any

from draftcast.errors import EngineError
from draftcast.evals.plots import figures
from draftcast.evals.summary import Series
from draftcast.evals.tables import tables

_STYLE = (
    "body{font:15px system-ui;max-width:56em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse;margin:0 0 1.5em}h3{font-size:1em;margin:.3em 0}"
    "td,th{padding:.25em .8em;border-bottom:1px solid #ccc;text-align:left}"
)


def write_report(folder: Path, summary: dict[str, Any], series: Series) -> None:
    systems = ", ".join(dict.fromkeys(system for system, _ in series))
    title = escape(f"{summary['task']}: {systems}")
    parts = [
        f"<!doctype html><meta charset=utf-8><title>{title}</title>",
        f"<style>{_STYLE}</style><h2>{title}</h2>",
    ]
    parts += (table.html() for table in tables(summary))
    for name, figure in figures(summary, series):
        figure.savefig(image := io.BytesIO(), format="png", dpi=110)
        data = base64.b64encode(image.getvalue()).decode()
        parts.append(f'<p><img alt="{name}" src="data:image/png;base64,{data}">')
    try:
        (folder / "summary.json").write_text(json.dumps(summary, indent=1) + "\n", "utf-8")
        (folder / "report.html").write_text("\n".join(parts), "utf-8")
    except OSError as error:
        raise EngineError(f"Cannot write the report in {folder}: {error.strerror}.") from error
