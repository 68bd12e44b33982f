"""Draws outputs as HTML, for a page of their own or a notebook. All text is escaped."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from draftcast.views.marks import END, SHADES, Mark, Panel, show

# Colours are translucent and text keeps its own, so this suits any notebook's theme.
_STYLE = """<style>
.draftcast{display:flex;flex-wrap:wrap;gap:1.2em;font:14px/1.45 system-ui,sans-serif}
.draftcast section{border:1px solid #8886;border-radius:8px;flex:1 1 22em;min-width:0;
overflow-x:auto;padding:0 1em 1em}
.draftcast h2{font-size:1.15em;margin:.8em 0 0}
.draftcast h3{font-size:.8em;letter-spacing:.04em;margin:1.2em 0 .3em;opacity:.75;
text-transform:uppercase}
.draftcast p{margin:.2em 0;overflow-wrap:anywhere}
.draftcast pre{background:#8882;border-radius:6px;color:inherit;margin:.5em 0;padding:.7em;
overflow-wrap:anywhere;white-space:pre-wrap}
.draftcast .output{font-size:1.25em}
.draftcast .draft{font-family:inherit}
.draftcast .s1{background:#e6b40055}.draftcast .s2{background:#f0780077}
.draftcast .s3{background:#e62828aa}
.draftcast .wanted{border-bottom:2px solid}
.draftcast table{border-collapse:collapse;width:100%}
.draftcast th,.draftcast td{border-bottom:1px solid #8884;padding:.2em .5em;text-align:left}
.draftcast td{font-family:monospace}
.draftcast .legend{flex-basis:100%}.draftcast .legend span{padding:.1em .4em}
</style>"""
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none';style-src 'unsafe-inline'">
<title>draftcast explain</title>
<body style="font:15px/1.45 system-ui,sans-serif;margin:1.2em auto;max-width:70em;padding:0 1em">
<p style="max-height:14em;overflow:auto;white-space:pre-wrap"><b>Prompt:</b> {prompt}</p>
{panels}
</body></html>
"""


def page(prompt: str, panels: Sequence[Panel]) -> str:
    return _PAGE.format(prompt=escape(prompt), panels=fragment(panels))


def is_page(path: Path, opening: str = _PAGE.partition("<body")[0]) -> bool:
    """Whether an earlier run wrote this file, so that it may be replaced."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2 * len(opening)).replace(b"\r", b"").startswith(opening.encode())


def fragment(panels: Sequence[Panel]) -> str:
    shades = " ".join(
        f'<span class="s{n}">below {mass}</span>' for n, mass in enumerate(SHADES[:-1], 1)
    )
    legend = (
        f'<p class="legend">Feasible mass: {shades} Underlined: the model wanted another token. '
        f"{END} is the end token.</p>"
    )
    return f'{_STYLE}<div class="draftcast">{"".join(map(_section, panels))}{legend}</div>'


def _section(panel: Panel) -> str:
    output = panel.output
    parts = [
        f"<h2>{escape(panel.title)}</h2><p>{escape(panel.summary)}</p>",
        f'<pre class="output">{"".join(map(_mark, panel.marks))}</pre>',
        *(table.html() for table in panel.tables),
    ]
    if output.draft is not None:
        parts.append(f'<h3>Draft</h3><pre class="draft">{escape(output.draft)}</pre>')
    return f"<section>{''.join(parts)}</section>"


def _mark(mark: Mark) -> str:
    note = "" if mark.mass is None else f"feasible mass {mark.mass:.3g}, tax so far {mark.tax:.2f}"
    note += f", wanted {show(mark.wanted)}" if mark.wanted else ""
    classes = f"s{mark.shade}{' wanted' if mark.wanted else ''}"
    return f'<span class="{classes}" title="{escape(note)}">{escape(mark.text)}</span>'
