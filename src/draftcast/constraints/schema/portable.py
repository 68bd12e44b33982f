"""Writes shapes as the plain JSON Schema that every server's grammar compiler takes.

Servers refuse, drop or misread many keywords, each in its own way. So this leaves out all that is
in doubt and allows more than the user's schema, which validation still enforces.
"""

import json
import math
import re
from collections import Counter
from typing import Any

from draftcast.constraints.limits import COMPILING, MAX_CHARACTERS
from draftcast.constraints.patterns import from_python
from draftcast.constraints.sandbox import CHECKERS
from draftcast.constraints.shapes import (
    Array,
    Graph,
    Literals,
    Number,
    Object,
    Shape,
    String,
    Value,
    children,
    reachable,
)

Schema = dict[str, Any]

_FORMATS = ("date", "time", "date-time", "uuid")
_LONGEST = 5 * MAX_CHARACTERS
_LARGEST_COUNT = 256  # Servers unroll a count into that many rules.
_STRICT_DEPTH, _STRICT_KEYS, _STRICT_LABELS, _STRICT_CHARACTERS = 10, 5000, 1000, 120_000
_LONG_ENUM, _LONG_ENUM_CHARACTERS = 250, 15_000
_PLAIN_PATTERN = re.compile(
    r"\^(?:(?:[\w @:,/|(-]|\\[.+()$*?]|\[[\w .+-]+\]|\))"
    r"(?:(?<![(|])(?:[?*+]|\{\d\d?(?:,\d?\d?)?\}))?)*\$",
    re.ASCII,
)
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def to_schema(root: Value) -> Schema:
    schema: Schema = json.loads(CHECKERS.run(COMPILING, _written, Graph(root)))
    return schema


def _written(graph: Graph) -> str:
    """A shape is written out at each value that has it, so this can outgrow the user's schema."""
    text = json.dumps(_schema(graph.root), ensure_ascii=False)
    if len(text) > _LONGEST:
        raise COMPILING.refusal(f"for a server gives more than {_LONGEST:,} characters")
    return text


def _schema(root: Value) -> Schema:
    values = list(reachable(root))
    uses = Counter([root, *(c for v in values for shape in v.options for c in children(shape))])
    names = {value: f"value_{n}" for n, value in enumerate(values) if uses[value] > 1}

    def refer(value: Value) -> Schema:
        return {"$ref": f"#/$defs/{names[value]}"} if value in names else define(value)

    def define(value: Value) -> Schema:
        return _any_of([schema for shape in value.options for schema in write(shape)])

    def write(shape: Shape) -> list[Schema]:
        match shape:
            case Literals():
                return _literals(shape)
            case String():
                return [_string(shape)]
            case Number():
                return [_number(shape)]
            case Array() if not shape.rest and 0 < shape.fewest == len(shape.prefix):
                counts = {"minItems": shape.fewest, "maxItems": shape.fewest}
                return [{"type": "array", "prefixItems": list(map(refer, shape.prefix)), **counts}]
            case Array():
                items = [refer(child) for child in children(shape)] or [{"type": "null"}]
                most = shape.most if shape.rest else len(shape.prefix)
                counts = _counts(shape.fewest, most)
                return [{"type": "array", "items": _any_of(items), **counts}]
            case Object():
                others = [refer(value) for _, value in shape.free]
                return [
                    {
                        "type": "object",
                        "properties": {key: refer(v) for key, v in shape.properties.items()},
                        "required": shape.required,
                        "additionalProperties": bool(others) and _any_of(others),
                    }
                ]

    definitions = {name: define(value) for value, name in names.items()}
    return define(root) | ({"$defs": definitions} if definitions else {})


def is_strict(schema: Schema) -> bool:
    """Whether OpenAI's strict mode takes it: no optional or free keys, no tuples, and not large."""
    keys: list[str] = []
    labels: list[str] = []
    nodes = [(node, 1) for node in (schema, *schema.get("$defs", {}).values())]
    for node, depth in nodes:
        properties, enum = node.get("properties", {}), list(map(str, node.get("enum", ())))
        inner = [*properties.values(), *filter(None, [node.get("items")])]
        if (
            node.get("additionalProperties")
            or len(node.get("required", ())) < len(properties)
            or "prefixItems" in node
            or (inner and depth > _STRICT_DEPTH)
            or (len(enum) > _LONG_ENUM and len("".join(enum)) > _LONG_ENUM_CHARACTERS)
        ):
            return False
        keys += properties
        labels += enum
        nodes += [(option, depth) for option in node.get("anyOf", ())]
        nodes += [(child, depth + 1) for child in inner]
    characters = len("".join([*keys, *labels, *schema.get("$defs", ())]))
    return (
        len(keys) <= _STRICT_KEYS
        and len(labels) <= _STRICT_LABELS
        and characters <= _STRICT_CHARACTERS
    )


def _any_of(schemas: list[Schema]) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _literals(shape: Literals) -> list[Schema]:
    groups: dict[str, list[Any]] = {}
    for value in shape.values:
        groups.setdefault(_TYPES[type(value)], []).append(value)
    return [
        {"type": kind}
        if kind == "null" or (kind == "boolean" and len(values) == 2)
        else {"type": kind, "enum": values}
        for kind, values in groups.items()
    ]


def _string(shape: String) -> Schema:
    """No length is sent. Under one, xgrammar allows no escape, and so no quote or line break.

    Any server would also cut the text at the bound, and that cannot be seen from here.
    """
    if shape.format in _FORMATS:
        return {"type": "string", "format": shape.format}
    for pattern in shape.patterns:
        if _PLAIN_PATTERN.fullmatch(plain := from_python(pattern).replace("(?:", "(")):
            return {"type": "string", "pattern": plain}
    return {"type": "string"}


def _number(shape: Number) -> Schema:
    schema: Schema = {"type": "integer" if shape.integer else "number"}
    for name, bound, sign in (("minimum", shape.low, 1), ("maximum", shape.high, -1)):
        if bound and abs(bound.value) < 2**31:
            inward = sign * bound.value
            nearest = math.ceil(inward) if bound.inclusive else math.floor(inward) + 1
            schema[name] = sign * nearest if shape.integer else float(bound.value)
    return schema


def _counts(fewest: int, most: int | None) -> dict[str, int]:
    counts = {"minItems": min(fewest, _LARGEST_COUNT)} if fewest else {}
    return counts | ({"maxItems": most} if most is not None and most <= _LARGEST_COUNT else {})
