"""The row that a correction is saved in. It gives the same prompt with its template or without."""

from typing import Any

from draftcast.rows import Row, column_key
from draftcast.rows.row import PROMPT_NAMES

# Data under a template, but instructions without it.
_INSTRUCTIONS = (*PROMPT_NAMES, "schema", "regex", "choices", "max_tokens")


def labelled_row(row: Row, row_id: Any) -> dict[str, Any]:
    """All of it but `expected`."""
    cells = {name: cell for name, cell in row.fields().items() if column_key(name) != "expected"}
    if "id" not in map(column_key, cells):
        cells = {"id": row_id} | cells
    if not row.template:
        return cells
    prompt, used = row.prompt(), set(row.template.columns)
    if "expected" in used or used >= set(PROMPT_NAMES):
        return {"id": row_id, "prompt": prompt}  # Such a template's columns leave no name free.
    # A template finds its columns in any case, while instructions are in lower case only.
    data = {name.upper() if name in _INSTRUCTIONS else name: cell for name, cell in cells.items()}
    if "prompt" not in used:
        return data | {"prompt": prompt}
    if row.get("prompt") == prompt:
        return {n: c for n, c in data.items() if column_key(n) != "prompt"} | {"prompt": prompt}
    return data | {"messages": [{"role": "user", "content": prompt}]}
