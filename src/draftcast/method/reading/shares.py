"""Splits an output type into shares that are asked for apart. Each keeps the whole's nesting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError
from draftcast.constraints.limits import CACHED_CONSTRAINTS
from draftcast.constraints.places import Place
from draftcast.constraints.schema import from_shapes
from draftcast.constraints.schema.wording import absence, describe, is_anything
from draftcast.constraints.shapes import Array, Literals, Object, Shape, Value, encode, reachable
from draftcast.files import parse_json
from draftcast.tools import Toolset

Keys = tuple[str, ...]

WIDE = 40  # Fields. Past this a small model skips some, and the output's budget runs out.
_GROUP = 8
_FEW = 10  # A list of at most this many items is a choice among things, and not all of them.
_MOST_FIELDS = 2000  # References can multiply them without end.
_DEEPEST = 8


@dataclass(frozen=True)
class Share:
    fields: tuple[Keys, ...] = ((),)
    is_list: bool = False  # If so, it is one field that holds all things of a kind.
    width: int = 1  # Its fields, and those inside them.


@lru_cache(CACHED_CONSTRAINTS)
def shares_of(constraint: Constraint[Any] | None) -> tuple[Share, ...]:
    """Free text, bare text and tool calls are one field."""
    if not constraint or not constraint.root or isinstance(constraint, Toolset):
        return (Share(),)
    found = list(islice(_fields(constraint.root, ()), _MOST_FIELDS + 1))
    if len(found) > _MOST_FIELDS:
        return (Share(),)
    groups: list[Share] = []
    lists = []
    for keys, value in found:
        shapes = {shape for inner in reachable(value) for shape in inner.options}
        width = max(1, sum(len(shape.properties) for shape in shapes if isinstance(shape, Object)))
        if _asks_for_all(value):
            lists.append(Share((keys,), True))
        elif groups and groups[-1].width + width <= _GROUP:
            groups[-1] = Share((*groups[-1].fields, keys), width=groups[-1].width + width)
        else:
            groups.append(Share((keys,), width=width))
    return (*groups, *lists)


def is_open(shape: Shape) -> bool:
    """A list or a dictionary of any size."""
    match shape:
        case Array([], Value(), _, most):
            return most is None or most > _FEW
        case Object(properties, _, free):
            return bool(free) and not properties
    return False


@lru_cache(CACHED_CONSTRAINTS)
def constraint_for(whole: Constraint[Any], share: Share, *, is_relaxed: bool) -> Constraint[Any]:
    """Relaxed, it lets a passage give nothing. The whole's validators wait for the whole."""
    assert whole.root
    root = _pruned(whole.root, share.fields, _Relaxer() if is_relaxed else None)
    source = encode([whole.source, share.fields, is_relaxed])
    return replace(from_shapes(root, _parse), wording=describe(root, absence(root)), source=source)


def part_of(data: Any, fields: Sequence[Keys]) -> Any:
    """Of a whole value, what a share holds."""
    if () in fields or not isinstance(data, dict):
        return data
    inner = {key: _below(key, fields) for key in data}
    return {key: part_of(data[key], own) for key, own in inner.items() if own}


def _fields(value: Value, keys: Keys) -> Iterator[tuple[Keys, Value]]:
    """An object that may be absent stays whole, as its parts could disagree on that."""
    match value.options:
        case [Object(properties, required)] if properties and len(keys) < _DEEPEST:
            for key, member in properties.items():
                path = (*keys, key)
                yield from _fields(member, path) if key in required else [(path, member)]
        case _:
            yield keys, value


def _asks_for_all(value: Value) -> bool:
    values = [value]
    for inner in values:
        for shape in () if is_anything(inner) else inner.options:
            if is_open(shape):
                return True
            members = shape.properties.values() if isinstance(shape, Object) else ()
            values += [member for member in members if member not in values]
    return False


class _Relaxer:
    """A passage's edge may cut anything in two, so whatever is required may be null or empty."""

    def __init__(self) -> None:
        self._made: dict[tuple[Value, bool], Value] = {}

    def value(self, value: Value, is_required: bool, depth: int = 0) -> Value:
        if depth > _DEEPEST or is_anything(value):
            return value
        if (value, is_required) not in self._made:
            made = self._made[value, is_required] = replace(value, options=[])
            made.options += [self._shape(shape, depth + 1) for shape in value.options]
            place = Place((value,))
            is_constant = place.takes_only_labels and len(place.labels) == 1
            can_be_empty = place.is_nullable or any(map(is_open, value.options))
            if is_required and not is_constant and not can_be_empty:
                made.options.append(Literals((None,)))
        return self._made[value, is_required]

    def _shape(self, shape: Shape, depth: int) -> Shape:
        if isinstance(shape, Array) and shape.rest and not shape.prefix:
            return replace(shape, rest=self.value(shape.rest, False, depth), fewest=0)
        if isinstance(shape, Object):
            own = {
                k: self.value(v, k in shape.required, depth) for k, v in shape.properties.items()
            }
            return replace(shape, properties=own, fewest=0)
        return shape


def _pruned(value: Value, fields: Sequence[Keys], relaxer: _Relaxer | None) -> Value:
    if () in fields:
        return relaxer.value(value, True) if relaxer else value
    (shape,) = Place((value,)).shapes_of(Object)
    inner = {key: _below(key, fields) for key in shape.properties}
    kept = {k: _pruned(shape.properties[k], own, relaxer) for k, own in inner.items() if own}
    required = [key for key in kept if relaxer or key in shape.required]
    return replace(value, options=[Object(kept, required, title=shape.title)])


def _below(key: str, fields: Sequence[Keys]) -> list[Keys]:
    return [keys[1:] for keys in fields if keys[0] == key]


def _parse(text: str, context: Any = None) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise InvalidValueError(f"it is not usable JSON: {error}") from error
