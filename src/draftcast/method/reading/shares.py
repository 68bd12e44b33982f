"""Splits an output type into shares that are asked for apart. Each keeps the whole's nesting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError
from draftcast.constraints.limits import CACHED_CONSTRAINTS
from draftcast.constraints.places import Place
from draftcast.constraints.schema import from_shapes
from draftcast.constraints.schema.wording import absence, describe
from draftcast.constraints.shapes import Array, Literals, Object, Value, encode
from draftcast.files import parse_json
from draftcast.tools import Toolset

Keys = tuple[str, ...]

WIDE = 40  # Fields. Past this a small model skips some, and the output's budget runs out.
_GROUP = 8
_FEW = 10  # A list of at most this many items is a choice among things, and not all of them.


@dataclass(frozen=True)
class Share:
    fields: tuple[Keys, ...]
    is_list: bool = False  # If so, it is one field, for which everything is read.


def shares_of(constraint: Constraint[Any] | None, group: int = _GROUP) -> list[Share]:
    """Free text, bare text and tool calls are one field."""
    if not constraint or not constraint.root or isinstance(constraint, Toolset):
        return [Share(((),))]
    found = list(_fields(constraint.root, (), ()))
    lists = [keys for keys, value in found if list_in(value)]
    others = [keys for keys, value in found if not list_in(value)]
    count = -(-len(others) // group)
    groups = (
        others[len(others) * n // count : len(others) * (n + 1) // count] for n in range(count)
    )
    return [*(Share(tuple(own)) for own in groups), *(Share((keys,), True) for keys in lists)]


def list_in(value: Value) -> Array | None:
    """The list that stands there, if it asks for all things of a kind."""
    match [shape for shape in value.options if not isinstance(shape, Literals)]:
        case [Array([], Value(), _, most) as array] if most is None or most > _FEW:
            return array
    return None


@lru_cache(CACHED_CONSTRAINTS)
def constraint_for(whole: Constraint[Any], share: Share, *, is_relaxed: bool) -> Constraint[Any]:
    """Relaxed, it lets a passage give nothing. The whole's validators wait for the whole."""
    assert whole.root
    root = _pruned(whole.root, share.fields, is_relaxed)
    source = encode([whole.source, share.fields, is_relaxed])
    return replace(from_shapes(root, _parse), wording=describe(root, absence(root)), source=source)


def part_of(data: Any, fields: Sequence[Keys]) -> Any:
    """Of a whole value, what a share holds."""
    if () in fields or not isinstance(data, dict):
        return data
    inner = {key: _below(key, fields) for key in data}
    return {key: part_of(data[key], own) for key, own in inner.items() if own}


def _fields(value: Value, keys: Keys, around: tuple[Value, ...]) -> Iterator[tuple[Keys, Value]]:
    match value.options:
        case [Object(properties, _, [])] if properties and value not in around:
            for key, member in properties.items():
                yield from _fields(member, (*keys, key), (*around, value))
        case _:
            yield keys, value


def _pruned(value: Value, fields: Sequence[Keys], is_relaxed: bool) -> Value:
    if () in fields:
        return _relaxed(value) if is_relaxed else value
    (shape,) = Place((value,)).shapes_of(Object)
    inner = {key: _below(key, fields) for key in shape.properties}
    kept = {k: _pruned(shape.properties[k], own, is_relaxed) for k, own in inner.items() if own}
    required = [key for key in kept if is_relaxed or key in shape.required]
    return replace(value, options=[Object(kept, required, title=shape.title)])


def _below(key: str, fields: Sequence[Keys]) -> list[Keys]:
    return [keys[1:] for keys in fields if keys[0] == key]


def _relaxed(value: Value) -> Value:
    if not (array := list_in(value)) or not array.rest:
        return _nullable(value)
    # An item may be cut in two by a passage's edge.
    forms = [
        replace(form, properties={k: _member(form, k) for k in form.properties})
        if isinstance(form, Object)
        else form
        for form in array.rest.options
    ]
    return replace(
        value, options=[Array([], replace(array.rest, options=forms), unique=array.unique)]
    )


def _member(item: Object, key: str) -> Value:
    value = item.properties[key]
    is_constant = len((place := Place((value,))).labels) == 1 and place.takes_only_labels
    return _nullable(value) if key in item.required and not is_constant else value


def _nullable(value: Value) -> Value:
    is_nullable = Place((value,)).is_nullable
    return value if is_nullable else replace(value, options=[*value.options, Literals((None,))])


def _parse(text: str, context: Any = None) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise InvalidValueError(f"it is not usable JSON: {error}") from error
