"""Limits on constraints. docs/constraints.md states them; all are well above real use."""

import math
from dataclasses import replace
from typing import Any

from draftcast.constraints.sandbox import Limit
from draftcast.errors import ConstraintError

MAX_CHARACTERS = 2_000_000
MAX_JSON_VALUES = 200_000
MAX_NESTING = 200  # Levels of JSON; an object inside an object takes two.
MAX_REFERENCE_DEPTH = 500
MAX_WORK = 300_000  # Subschemas visited while compiling, each time they are visited.
MAX_WORDING = 10_000  # Characters of prompt that describe the constraint.
MAX_TOOLS = 256
CACHED_CONSTRAINTS = 64

COMPILING = Limit(
    "compiling it",
    1.3,  # With a worker's start, a refusal then takes under 2 seconds.
    "Make it smaller or flatter: fewer properties, rules or repeats, and less nesting.",
    refill=0.025,
)
MASKING = Limit(
    "masking the output",
    1.0,
    "Give it fewer ways to read the same text, and smaller repeat counts.",
    refill=0.1,
)
VALIDATING = Limit(
    "validating the output",
    1.0,
    "Look for a pattern that backtracks, or for references that apply one schema many times.",
    refill=0.005,
)
READING_VOCABULARY = Limit("reading the model's vocabulary", 60, "Use another model.")


def building(grammar: str) -> Limit:
    """For a grammar that has compiled, now with a model's tokens and any input that it quotes."""
    return replace(COMPILING, seconds=COMPILING.seconds + len(grammar) / 500_000)


def reading_yaml(text: str) -> Limit:
    return Limit("reading its YAML", COMPILING.seconds + len(text) / 50_000, "Save it as JSON.")


def check_text(text: str, what: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ConstraintError(f"The {what} is longer than {MAX_CHARACTERS:,} characters.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ConstraintError(f"The {what} holds text that is not valid Unicode.") from error


def check_json(schema: Any) -> None:
    """Refuse what is not JSON, or too much of it. Cycles and YAML aliases end at a limit too."""
    stack = [(schema, 1)]
    values = characters = 0
    while stack:
        value, depth = stack.pop()
        values += 1
        if isinstance(value, dict):
            if keys := [key for key in value if not isinstance(key, str)]:
                raise ConstraintError(f"The schema's key {keys[0]!r} must be a string: quote it.")
            characters += sum(map(len, value))
            stack += [(child, depth + 1) for child in value.values()]
        elif isinstance(value, list | tuple):
            stack += [(child, depth + 1) for child in value]
        elif isinstance(value, str):
            characters += len(value)
        elif isinstance(value, int):
            if value.bit_length() > 1024:
                raise ConstraintError("The schema holds an integer of more than 1,024 bits.")
        elif value is not None and not (isinstance(value, float) and math.isfinite(value)):
            raise ConstraintError(f"The schema holds {value!r}, which is not a JSON value.")
        if depth > MAX_NESTING:
            raise ConstraintError(f"The schema is nested more than {MAX_NESTING} levels deep.")
        if values + len(stack) > MAX_JSON_VALUES or characters > MAX_CHARACTERS:
            raise ConstraintError(
                f"The schema is larger than {MAX_JSON_VALUES:,} JSON values or "
                f"{MAX_CHARACTERS:,} characters."
            )


class Work:
    """Counts compile work, which can grow exponentially in a small schema or grammar."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._left = MAX_WORK

    def spend(self, amount: int, path: str) -> None:
        self._left -= amount
        if self._left < 0:
            raise ConstraintError(
                f"The {self._what} is too complex at {path}: it takes more than "
                f"{MAX_WORK:,} steps to compile."
            )
