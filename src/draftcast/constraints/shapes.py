"""What may stand at each place of the output, with no combinators or references left."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from draftcast.errors import ConstraintError

# Our own formats, for Python types whose standard ones would make the model change the value.
DECIMAL_FORMAT, DATE_TIME_FORMAT, TIME_FORMAT = "decimal number", "YYYY-MM-DDThh:mm:ss", "hh:mm:ss"
URL_FORMAT, TIMEDELTA_FORMAT = "pydantic-url", "pydantic-timedelta"


@dataclass(eq=False)
class Value:
    """A place in the output. Values may form cycles."""

    path: str
    description: str = ""
    options: "list[Shape]" = field(default_factory=list)
    cause: str = "it allows no value"  # Why there are no options, if there are none.
    titles: dict[str, str] = field(default_factory=dict)  # Of labels, by their JSON text.
    name: str = ""  # Its own title, which names an item of a tuple.

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "options"}  # See `Graph`.


@dataclass(frozen=True, eq=False)
class Literals:
    values: tuple[Any, ...]  # Scalars only.


@dataclass(frozen=True)
class String:
    shortest: int = 0
    longest: int | None = None
    patterns: tuple[str, ...] = ()
    format: str | None = None  # One that the mask knows.
    excluded: tuple[str, ...] = ()
    hint: str = ""  # For the prompt: the format or pattern as the user wrote it.
    meaning: str | None = None  # date, time, date-time or decimal: what other spellings convert to.
    is_quote: bool = False


@dataclass(frozen=True)
class Bound:
    value: Decimal
    inclusive: bool


@dataclass(frozen=True)
class Number:
    integer: bool
    low: Bound | None = None
    high: Bound | None = None
    step: Decimal | None = None
    hint: str = ""  # For the prompt: bounds that only a Python type enforces.

    def admits(self, number: Decimal) -> bool:
        low, high, step = self.low, self.high, self.step or int(self.integer)
        return (
            (not low or number > low.value or (low.inclusive and number == low.value))
            and (not high or number < high.value or (high.inclusive and number == high.value))
            and (not step or Fraction(number) % Fraction(step) == 0)
        )


@dataclass(eq=False)
class Array:
    prefix: list[Value]
    rest: Value | None
    fewest: int = 0
    most: int | None = None
    unique: bool = False  # Set only where `rest` is a small set of literals.
    is_set: bool = False  # Whether repeats are unwanted, masked or not.


@dataclass(eq=False)
class Object:
    properties: dict[str, Value]
    required: list[str]  # In the order of `properties`.
    free: list[tuple[Value, Value]] = field(default_factory=list)  # Keys that are not declared.
    fewest: int = 0
    most: int | None = None
    title: str = ""


Shape = Literals | String | Number | Array | Object


def encode(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def children(shape: Shape) -> list[Value]:
    if isinstance(shape, Array):
        return [*shape.prefix, *filter(None, [shape.rest])]
    if isinstance(shape, Object):
        return [*shape.properties.values(), *(value for pair in shape.free for value in pair)]
    return []


def reachable(root: Value) -> Iterator[Value]:
    values, seen = [root], {root}
    shapes: set[Shape] = set()
    for value in values:
        yield value
        for shape in value.options:
            if shape not in shapes:
                shapes.add(shape)
                values += [child for child in dict.fromkeys(children(shape)) if child not in seen]
                seen.update(children(shape))


@dataclass(frozen=True)
class Graph:
    """Pickles values as a list: pickle would follow a long chain of them by recursion."""

    root: Value

    def __reduce__(self) -> tuple[Any, ...]:
        values = list(reachable(self.root))
        return _linked, (values, [value.options for value in values])


def _linked(values: list[Value], options: list[list[Shape]]) -> Graph:
    for value, own in zip(values, options, strict=True):
        value.options = own
    return Graph(values[0])


def prune(root: Value) -> None:
    """Remove all that could be begun but never finished. Raise if nothing is left."""
    values = list(reachable(root))
    possible: set[Value] = set()
    size = -1
    while size < len(possible):
        size = len(possible)
        for value in reversed(values):
            if value not in possible and any(not _obstacle(s, possible) for s in value.options):
                possible.add(value)
    if root not in possible:
        raise _explain(root, possible)
    for value in values:
        value.options = [shape for shape in value.options if not _obstacle(shape, possible)]
    for shape in {shape for value in values for shape in value.options}:
        if isinstance(shape, Object):
            shape.properties = {k: v for k, v in shape.properties.items() if v in possible}
            shape.free = [pair for pair in shape.free if possible.issuperset(pair)]
        elif isinstance(shape, Array):
            end = next((i for i, v in enumerate(shape.prefix) if v not in possible), None)
            shape.prefix = shape.prefix[:end]
            shape.rest = shape.rest if end is None and shape.rest in possible else None


def _obstacle(shape: Shape, possible: set[Value]) -> Value | str | None:
    """A needed value that is not possible, or another reason why the shape is not."""
    needed: list[Value] = []
    if isinstance(shape, Array):
        needed = shape.prefix[: shape.fewest]
        if shape.fewest > len(shape.prefix):
            if not shape.rest:
                return "minItems asks for more items than are allowed"
            needed = [*needed, shape.rest]
    elif isinstance(shape, Object):
        needed = [shape.properties[key] for key in shape.required]
        has_free = any(possible.issuperset(pair) for pair in shape.free)
        if not has_free and sum(v in possible for v in shape.properties.values()) < shape.fewest:
            return "minProperties asks for more keys than are allowed"
    return next((value for value in needed if value not in possible), None)


def _explain(value: Value, possible: set[Value]) -> ConstraintError:
    seen = {value}
    while True:
        obstacle = _obstacle(value.options[0], possible) if value.options else value.cause
        if isinstance(obstacle, Value) and obstacle not in seen:
            seen.add(value := obstacle)
            continue
        cause = obstacle if isinstance(obstacle, str) else "it requires itself, without end"
        return ConstraintError(f"No value satisfies the schema at {value.path}: {cause}.")
