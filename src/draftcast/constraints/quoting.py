"""Strings that must stand in the input, letter for letter."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import Field

from draftcast.constraints.constraint import Constraint, InvalidValueError
from draftcast.constraints.places import place_at
from draftcast.constraints.scanner import Path
from draftcast.constraints.schema.grammar import to_lark
from draftcast.constraints.shapes import String

Quote = Annotated[str, Field(json_schema_extra={"x-quote": True})]

C = TypeVar("C", bound=Constraint[Any])


def held_to(constraint: C, source: str) -> C:
    """The constraint for one input. An engine that cannot mask by it is still validated by it."""
    if not constraint.root or not constraint.has_quotes:
        return constraint

    def parse(text: str, context: Any = None) -> Any:
        value, data = constraint.parse(text, context), json.loads(text)
        for path, string in _strings(data, ()):
            place = place_at(constraint.root, path, data)
            shapes = place.shapes_of(String)
            is_quote = shapes and all(s.is_quote for s in shapes) and string not in place.labels
            if is_quote and string not in source:
                raise InvalidValueError.at([(path, "it must be copied from the text exactly")])
        return value

    return replace(constraint, grammar=to_lark(constraint.root, source), parse=parse)


def _strings(data: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(data, str):
        yield path, data
    elif isinstance(data, dict | list):
        for step, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _strings(child, (*path, step))
