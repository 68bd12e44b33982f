"""Describes a schema to the model as a list of fields.

Small models copy a raw JSON Schema's own keywords into their answer, and it costs several times
the tokens.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from draftcast.constraints.limits import MAX_WORDING
from draftcast.constraints.shapes import (
    Array,
    Literals,
    Number,
    Object,
    Shape,
    String,
    Value,
    encode,
    reachable,
)


@dataclass(frozen=True)
class _Detail:
    depth: int
    description: int  # Characters.
    listed: int  # Enum values and alternatives.


_LONGEST_SKELETON = 120
# Tried in turn until the wording fits. The mask enforces what the wording leaves out.
_DETAILS = (
    _Detail(20, MAX_WORDING, 1000),
    _Detail(20, 1000, 50),
    _Detail(6, 200, 20),
    _Detail(3, 100, 10),
    _Detail(2, 60, 10),
    _Detail(1, 60, 5),
    _Detail(1, 0, 3),
)


def describe(root: Value, ending: str = "") -> str:
    for detail in _DETAILS:
        lines, size = [], len(ending)
        for line in _Outline(detail).lines(root):
            size += len(line) + 1
            if size > MAX_WORDING:
                break
            lines.append(line)
        else:
            break
    return ("\n".join(lines) or "a JSON value") + ending


def absence(root: Value) -> str:
    """Says how to give no value, in each way that the schema has. Untold, models make one up."""
    shapes = [
        shape for value in reachable(root) if not is_anything(value) for shape in value.options
    ]
    ways = {
        "write null": any(isinstance(s, Literals) and None in s.values for s in shapes),
        "leave an optional field out": any(
            isinstance(s, Object) and len(s.required) < len(s.properties) for s in shapes
        ),
        "leave a list empty": any(isinstance(s, Array) and not s.fewest for s in shapes),
    }
    open_ways = " or ".join(way for way, is_open in ways.items() if is_open)
    return open_ways and f"\nWhere nothing is given or applies, do not guess: {open_ways}."


def type_of(value: Value) -> str:
    """One value's type and bounds, in brief."""
    return _Outline(_DETAILS[2]).kind(value)


def notation(root: Value) -> str:
    """A skeleton keeps the model from wanting a code fence. It would have it fill optional keys."""
    match root.options:
        case [Object(properties, required, [])] if required and len(required) == len(properties):
            skeleton = ", ".join(f"{encode(key)}: ..." for key in required)
            if len(skeleton) <= _LONGEST_SKELETON:
                return f"JSON, in this form: {{{skeleton}}}"
    return "JSON"


class _Outline:
    def __init__(self, detail: _Detail) -> None:
        self._detail = detail

    def lines(self, root: Value) -> Iterator[str]:
        kind = self.kind(root)
        note = f" ({text})" if (text := self._description(root)) else ""
        if kind == "object" and _objects(root):
            # Told of an object, a small model spends its draft on talk of objects.
            yield f"these fields{note}:"
            yield from self._fields(root, "", ())
            return
        if kind.startswith(("object", "integer")):
            kind = f"an {kind}"
        elif kind.startswith(("list", "string", "number", "boolean")):
            kind = f"a {kind}"
        yield f"{kind}{note}{' with these fields:' if _objects(root) else '.'}"
        yield from self._fields(root, "", ())

    def _fields(self, value: Value, indent: str, parents: tuple[Object, ...]) -> Iterator[str]:
        if len(indent) // 2 >= self._detail.depth:
            return
        objects = _objects(value)[: self._detail.listed]
        fresh = [shape for shape in objects if shape not in parents]
        if len(fresh) < len(objects):
            yield f"{indent}- (the same fields as above)"
        forms = [fresh] if self._agree(fresh) else [[shape] for shape in fresh]
        for number, form in enumerate(forms, 1):
            if len(forms) > 1:
                yield f"{indent}{form[0].title or f'Form {number}'}:"
            members = {key: child for shape in form for key, child in shape.properties.items()}
            optional = set(members) - set(members).intersection(*(s.required for s in form))
            if free := [pair for shape in form for pair in shape.free]:
                name = "any other name" if members else "any name"
                for keys, child in free[: self._detail.listed]:
                    names = self.kind(keys)
                    members.setdefault(name + f" that is {names}" * (names != "string"), child)
            for key, child in members.items():
                kind = self.kind(child) + ", optional" * (key in optional)
                text = self._description(child)
                yield f"{indent}- {key} ({kind}){': ' * bool(text)}{text}"
                yield from self._fields(child, indent + "  ", (*parents, *form))

    def _agree(self, objects: list[Object]) -> bool:
        """Whether these objects are one set of fields, of which different ones are required."""
        if len({shape.title for shape in objects}) > 1:
            return False
        kinds: dict[str, str] = {}
        pairs = ((k, self.kind(v)) for shape in objects for k, v in shape.properties.items())
        return len(objects) < 2 or all(kinds.setdefault(key, kind) == kind for key, kind in pairs)

    def _description(self, value: Value) -> str:
        items = [s.rest.description for s in value.options if isinstance(s, Array) and s.rest]
        parts = dict.fromkeys(filter(None, [value.description, *items[:1]]))
        return " ".join(" Each: ".join(parts).split())[: self._detail.description]

    def kind(self, value: Value, depth: int = 0) -> str:
        if is_anything(value):
            return "any value"
        literals = [
            v for shape in value.options if isinstance(shape, Literals) for v in shape.values
        ]
        others = [shape for shape in value.options if not isinstance(shape, Literals)]
        kinds = list(
            dict.fromkeys(self._shape(shape, depth) for shape in others[: self._detail.listed])
        )
        words = list(dict.fromkeys(map(encode, literals[: self._detail.listed])))
        if words[:2] == ["true", "false"]:
            words[:2] = ["boolean"]
        words = [_titled(word, value.titles.get(word)) for word in words]
        if len(words) > 2 or (len(words) == 2 and not kinds and words[0] != "boolean"):
            words = [f"one of {', '.join(words)}{', ...' * (len(literals) > self._detail.listed)}"]
        return " or ".join(kinds + words)

    def _shape(self, shape: Shape, depth: int) -> str:
        match shape:
            case String():
                return _with(
                    "string",
                    "copied from the text letter for letter" * shape.is_quote,
                    shape.hint[:200],
                    _count(shape.shortest, shape.longest, "characters"),
                )
            case Number():
                low, high = shape.low, shape.high
                return _with(
                    "integer" if shape.integer else "number",
                    f"{'at least' if low.inclusive else 'above'} {low.value}" if low else "",
                    f"{'at most' if high.inclusive else 'below'} {high.value}" if high else "",
                    f"a multiple of {shape.step}" if shape.step else "",
                    shape.hint[:200],
                )
            case Array() if depth < 2 and (shape.prefix or shape.rest):
                kind = f"list [{', '.join(self._item(item, depth) for item in shape.prefix[:10])}]"
                if shape.rest and not shape.prefix:
                    kind = f"list of {self.kind(shape.rest, depth + 1)}"
                return _with(
                    kind, _count(shape.fewest, shape.most, "items"), "no repeats" * shape.is_set
                )
            case Array():
                return "list"
        return "object"

    def _item(self, item: Value, depth: int) -> str:
        """Only its name and description say what an item of a tuple is."""
        name, text = item.name[: self._detail.description], self._description(item)
        return f"{name}: " * bool(name) + self.kind(item, depth + 1) + f" ({text})" * bool(text)


def _titled(label: str, title: str | None) -> str:
    is_news = title and title.casefold().replace("_", " ") != label.casefold().strip('"').replace(
        "_", " "
    )
    return f"{label} ({title})" if is_news else label


def is_anything(value: Value) -> bool:
    return {type(shape) for shape in value.options} >= {String, Number, Array, Object}


def _objects(value: Value) -> list[Object]:
    """The objects that stand here, or in lists here."""
    values = [value]
    objects: dict[Object, None] = {}
    for found in values:
        for shape in found.options:
            if isinstance(shape, Object) and (
                shape.properties or (shape.free and not is_anything(found))
            ):
                objects[shape] = None
            elif isinstance(shape, Array) and len(values) < 20:
                values += [v for v in (*shape.prefix, shape.rest) if v and v not in values]
    return list(objects)


def _with(kind: str, *notes: str) -> str:
    return ", ".join([kind, *filter(None, notes)])


def _count(fewest: int, most: int | None, unit: str) -> str:
    if most is None:
        return f"at least {fewest} {unit}" if fewest > 1 else ""
    if fewest == most:
        return f"exactly {most} {unit}"
    return f"{fewest} to {most} {unit}" if fewest else f"at most {most} {unit}"
