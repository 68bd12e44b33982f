"""Prompts from a data frame. Neither pandas nor polars is imported."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from draftcast.documents.document import Document
from draftcast.errors import InputError
from draftcast.rows.cells import column_key, json_cell
from draftcast.rows.row import PROMPT_NAMES, Row
from draftcast.rows.template import Template


def read_prompts(inputs: Any, prompt: str | None = None) -> list[Any]:
    """One entry for each input, in order: its prompt, or the `InputError` of a row without one.

    `inputs` are prompts, a data frame, or with `prompt` also documents or rows as mappings.
    """
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise InputError("A batch takes a list of prompts, or a data frame.")
    if not hasattr(inputs, "columns") and prompt is not None:
        inputs = list(inputs)
        if all(isinstance(each, Document) for each in inputs):
            return [[prompt, document] for document in inputs]
    template = None if prompt is None else Template(prompt)
    if hasattr(inputs, "columns"):
        inputs = _frame_rows(inputs, template)
    elif not template:
        return list(inputs)
    return [_prompt(number, cells, template) for number, cells in enumerate(inputs, 1)]


def _frame_rows(frame: Any, template: Template | None) -> Iterator[dict[str, Any]]:
    if not hasattr(frame, "iter_rows") and not hasattr(frame, "itertuples"):
        raise InputError(f"A {type(frame).__name__} is not a pandas or polars DataFrame.")
    names = list(map(str, frame.columns))
    keys = list(map(column_key, names))
    used = template.columns if template else [name for name in PROMPT_NAMES if name in keys]
    if missing := [name for name in used or ["prompt"] if name not in keys]:
        hint = "" if template else ' Build the prompts from its columns: prompt="... {column}".'
        raise InputError(
            f"The frame has no column `{missing[0]}`. It has: {', '.join(names)[:300]}.{hint}"
        )
    if twice := [name for name in used if keys.count(name) > 1]:
        raise InputError(f"The frame has two columns named {twice[0]!r}.")
    part = frame[[frame.columns[keys.index(name)] for name in used]]
    rows = part.rows() if hasattr(part, "iter_rows") else part.to_dict("split")["data"]
    return (dict(zip(used, cells, strict=True)) for cells in rows)


def _prompt(number: int, cells: object, template: Template | None) -> Any:
    if not isinstance(cells, Mapping):
        raise InputError(f"With `prompt`, each input must map columns to cells; {number} does not.")
    try:
        return Row(number, json_cell(cells), template=template).prompt()
    except InputError as error:
        return error
