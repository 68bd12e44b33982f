"""The bounds of a Python type that Pydantic gives no JSON Schema keyword."""

import math
from typing import Any

from pydantic_core import to_jsonable_python

_WORDS = {
    "ge": "at least {}",
    "gt": "above {}",
    "le": "at most {}",
    "lt": "below {}",
    "multiple_of": "a multiple of {}",
    "max_digits": "at most {} digits",
    "decimal_places": "at most {} decimal places",
}
_KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def in_words(bounds: Any) -> list[str]:
    return [
        form.format(to_jsonable_python(bounds[key]))
        for key, form in _WORDS.items()
        if key in bounds
    ]


def tell(json_schema: dict[str, Any], bounds: Any) -> None:
    """The model is told `x-bounds`, and only Pydantic enforces them."""
    told = filter(None, json_schema.get("x-bounds", "").split(", "))
    if words := dict.fromkeys([*told, *in_words(bounds)]):
        json_schema["x-bounds"] = ", ".join(words)


def translate(json_schema: dict[str, Any], schema: Any) -> None:
    """Pydantic writes `ge` and the like as they are, where they follow a validator or a union."""
    for key in [key for key in _WORDS if key in json_schema]:
        bound = json_schema.pop(key)
        if bound in (math.inf, -math.inf):
            continue
        if key in _KEYWORDS and type(bound) in (int, float) and _is_number_as_written(schema):
            json_schema[_KEYWORDS[key]] = bound
        else:
            tell(json_schema, {key: bound})


def _is_number_as_written(schema: Any) -> bool:
    """A user's validator may turn a value outside the bounds into one within them."""
    match schema:
        case {"type": "union", "choices": choices}:
            return all(map(_is_number_as_written, choices))
        case {"type": "function-after", "function": {"function": function}, "schema": inner}:
            module = getattr(getattr(function, "func", function), "__module__", None)
            return str(module).startswith("pydantic.") and _is_number_as_written(inner)
        case {"type": "int" | "float"}:
            return True
    return False
