"""What a constraint says about one place in an output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from draftcast.constraints.shapes import Array, Literals, Number, Object, Shape, String, Value

S = TypeVar("S")


@dataclass(frozen=True)
class Place:
    """In a union, it is all that any branch has there."""

    values: tuple[Value, ...]
    is_optional: bool = False  # A key that may be left out, or an item that a list can spare.

    @cached_property
    def shapes(self) -> list[Shape]:
        return list(dict.fromkeys(shape for value in self.values for shape in value.options))

    def shapes_of(self, kind: type[S]) -> list[S]:
        return [shape for shape in self.shapes if isinstance(shape, kind)]

    @cached_property
    def labels(self) -> list[Any]:
        return [label for shape in self.shapes_of(Literals) for label in shape.values]

    @property
    def description(self) -> str:
        return next((value.description for value in self.values if value.description), "")

    @property
    def is_nullable(self) -> bool:
        return any(label is None for label in self.labels)

    @property
    def takes_only_labels(self) -> bool:
        return bool(self.shapes) and all(isinstance(shape, Literals) for shape in self.shapes)

    @property
    def takes_any_text(self) -> bool:
        return any(not (s.patterns or s.format or s.is_quote) for s in self.shapes_of(String))

    @property
    def takes_numbers(self) -> bool:
        return (
            bool(self.shapes_of(Number))
            or any(shape.meaning == "decimal" for shape in self.shapes_of(String))
            or any(type(label) in (int, float) for label in self.labels)
        )

    @property
    def required(self) -> list[str]:
        """The keys that an object here may require, in order."""
        return [key for shape in self.shapes_of(Object) for key in shape.required]


def place_at(root: Value | None, path: Sequence[str | int], output: Any = None) -> Place:
    """Given the whole `output`, only the branches of a union that it has taken count."""
    place = Place((root,) if root else ())
    for step in path:
        found: list[tuple[Value | None, bool]] = []
        if isinstance(step, int):
            for items in place.shapes_of(Array):
                is_spare = isinstance(output, list) and len(output) > items.fewest
                item = items.prefix[step] if step < len(items.prefix) else items.rest
                found.append((item, is_spare and not items.prefix))
        else:
            objects = place.shapes_of(Object)
            for shape in [each for each in objects if _fits(each, output)] or objects:
                declared = shape.properties.get(step)
                members = [declared] if declared else [value for _, value in shape.free]
                found += [(member, step not in shape.required) for member in members]
        values = dict.fromkeys(value for value, _ in found if value)
        place = Place(tuple(values), any(is_optional for value, is_optional in found if value))
        output = member_of(output, step)
    return place


def member_of(output: Any, step: str | int) -> Any:
    try:
        return output[step]
    except (LookupError, TypeError):
        return None


def _fits(shape: Object, output: Any) -> bool:
    if not isinstance(output, dict) or not output.keys() >= set(shape.required):
        return False
    for key, member in output.items():
        match shape.properties.get(key):
            case Value(options=[Literals((only,))]) if only != member:
                return False
            case None if not shape.free:
                return False
    return True
