"""What several nodes that must all hold say together."""

from collections.abc import Hashable, Iterable
from typing import Any

from draftcast.constraints.schema.nodes import Node
from draftcast.constraints.shapes import encode

Case = tuple[Node, ...]

# "number" is split in two, so that types are disjoint and can be subtracted.
TYPES = ("object", "array", "string", "integer", "fraction", "boolean", "null")
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
KEYWORDS_BY_TYPE = {
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("minProperties", "maxProperties", "unevaluatedProperties"),
        *("dependencies", "dependentRequired", "dependentSchemas"),
    ),
    "array": (
        *("items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"),
        *("contains", "minContains", "maxContains", "unevaluatedItems"),
    ),
    "string": ("minLength", "maxLength", "pattern", "format", "x-quote"),
    "number": (*BOUNDS, "multipleOf"),
}
VALUE_KEYWORDS = frozenset({"type", "enum", "const"}.union(*KEYWORDS_BY_TYPE.values()))
COMBINATORS = frozenset(
    {"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)


def each(case: Iterable[Node], keyword: str) -> list[Any]:
    return [node.keywords[keyword] for node in case if keyword in node.keywords]


def named_types(names: str | Iterable[str]) -> frozenset[str]:
    types = {names} if isinstance(names, str) else set(names)
    return frozenset(types - {"number"} | ({"integer", "fraction"} if "number" in types else set()))


def type_of(value: Any) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "fraction"
    return {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}.get(
        type(value), "null"
    )


def identity(value: Any) -> Hashable:
    """Equal for equal JSON values: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return frozenset((key, identity(child)) for key, child in value.items())
    if isinstance(value, list):
        return "array", *map(identity, value)
    return isinstance(value, bool), value


def allowed_types(case: Case) -> frozenset[str]:
    if any(node.never for node in case):
        return frozenset()
    types = frozenset(TYPES).intersection(*map(named_types, each(case, "type")))
    return types.difference(*(node.excluded_types for node in case))


def allowed_values(case: Case) -> dict[Hashable, Any] | None:
    """The values that `enum` and `const` leave, by identity; None if the case has neither."""
    lists = each(case, "enum") + [[value] for value in each(case, "const")]
    if not lists:
        return None
    types = allowed_types(case)
    values = {identity(value): value for value in lists[0] if type_of(value) in types}
    kept = set(values).intersection(*(map(identity, other) for other in lists[1:]))
    kept -= {identity(value) for node in case for value in node.excluded_values}
    return {key: value for key, value in values.items() if key in kept}


def required_keys(case: Case) -> list[str]:
    return list(dict.fromkeys(key for keys in each(case, "required") for key in keys))


def declared(case: Case, key: str) -> Case:
    return tuple(properties[key] for properties in each(case, "properties") if key in properties)


def flatten(nodes: Iterable[Node]) -> Case:
    """The nodes, and those that hold whenever they do."""
    found = dict.fromkeys(nodes)
    stack = list(found)
    while stack:
        keywords = stack.pop().keywords
        for node in (*keywords.get("allOf", ()), *filter(None, [keywords.get("$ref")])):
            if node not in found:
                found[node] = None
                stack.append(node)
    return tuple(found)


def description(nodes: Case) -> str:
    """The nearest description first, and those of the branches of a union last."""
    flat = flatten(nodes)
    parts = _sentences(flat)
    for branch in _branches(flat):
        names = each(branch, "const") or each(branch, "title") * bool(each(branch, "properties"))
        label = "".join(f"{name}: " for name in names[:1])
        parts += [f"{label}{text}" for text in _sentences(branch)]
    return " ".join(dict.fromkeys(parts))


def _sentences(flat: Case) -> list[str]:
    """A value's own description and that of its type, as one text. Empty if it has neither."""
    texts = list(dict.fromkeys(str(text) for text in each(flat, "description")[:2]))
    if len(texts) < 2:
        return texts
    own = texts[0].rstrip()
    return [f"{own}{'.' * (own[-1:] not in '.!?:')} {texts[1]}"]


def titles(nodes: Case) -> dict[str, str]:
    """The names of labels, by each label's JSON text."""
    flat = flatten(nodes)
    found: dict[str, str] = {}
    for branch in (flat, *_branches(flat)):
        # OpenAPI's and MCP's ways to name an enum's values.
        names = each(branch, "x-enum-varnames") + each(branch, "enumNames")
        if (labels := each(branch, "enum")) and names and isinstance(names[0], list):
            found |= dict(zip(map(encode, labels[0]), map(str, names[0]), strict=False))
        elif branch is not flat and (labels := each(branch, "const")) and each(branch, "title"):
            found[encode(labels[0])] = str(each(branch, "title")[0])
    return found


def _branches(flat: Case) -> list[Case]:
    return [
        flatten([b]) for branches in each(flat, "anyOf") + each(flat, "oneOf") for b in branches
    ]


def contradicts(case: Case) -> bool:
    """True only if no value fits. It looks one level into required keys, as discriminators are."""
    if _is_empty(case):
        return True
    return allowed_types(case) == {"object"} and any(
        _is_empty(flatten(declared(case, key))) for key in required_keys(case)
    )


def _is_empty(case: Case) -> bool:
    return not allowed_types(case) or allowed_values(case) == {}
