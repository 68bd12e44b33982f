"""A run's wrong answers, for a review page and for a table."""

import json
import os
from collections.abc import Sequence
from typing import Any

from draftcast.constraints import compile_constraint, pointer
from draftcast.evals.problem import Problem
from draftcast.evals.summary import Record, Series
from draftcast.evals.tables import label
from draftcast.files import dump_json
from draftcast.review.item import Item, passages
from draftcast.rows import cell_text

_MOST_EXCERPTS = 10
_LONGEST_CELL = 80


def wrong_answers(
    summary: dict[str, Any], series: Series, problems: Sequence[Problem]
) -> list[Item]:
    """In the rows' order, so that the methods that failed on one stand together."""
    wrong = (r for records in series.values() for r in records.values() if not r["right"])
    return [
        _item(record, problems[record["row"]], label(summary, record["system"], record["method"]))
        for record in sorted(wrong, key=lambda record: record["row"])
    ]


def excerpts(items: Sequence[Item]) -> list[list[str]]:
    """The first few, each as its id, method, input, output and expected value."""
    inputs = [item.passages[-1].text for item in items[:_MOST_EXCERPTS]]
    # A template's instruction would fill every cell.
    shared = os.path.commonprefix(inputs).rpartition(" ")[0]  # noqa: RUF071
    if len(shared) > _LONGEST_CELL / 2 and len(set(inputs)) > 1:
        inputs = [f"…{text.removeprefix(shared)}" for text in inputs]
    return [
        [
            _short(item.id),
            item.group,
            _short(text),
            _short(item.problem or _wrong_part(item.value, item)),
            _short(_wrong_part(item.expected, item)),
        ]
        for item, text in zip(items, inputs, strict=False)
    ]


def _item(record: Record, problem: Problem, method: str) -> Item:
    is_text = not compile_constraint(problem.output_type).is_json
    wrong = [name for name, is_right in record.get("fields", {}).items() if not is_right]
    # Outside `details`, a record's `confidence` is one number for the row.
    older: Record = {"confidence": {}, "row_confidence": record.get("confidence")}
    return Item.of(
        record | older | record.get("details", {}) | {"review": wrong or [problem.answer_field]},
        id=cell_text(record["row"] + 1 if problem.id is None else problem.id),
        passages=passages(problem.prompt),
        is_text=is_text,
        group=method,
        expected=dump_json(problem.gold) if is_text and problem.gold is not None else problem.gold,
    )


def _wrong_part(text: str | None, item: Item) -> str:
    """Of an object, only the members that hold a wrong field."""
    if text is None:
        return "-"
    value, wrong = json.loads(text), item.review or []
    if not isinstance(value, dict) or "" in wrong:
        return value if item.is_text else text
    holders = {name.split("/")[1] for name in wrong}
    return dump_json({key: part for key, part in value.items() if pointer([key])[1:] in holders})


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"
