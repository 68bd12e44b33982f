"""Says how each keyword of a compiled schema is enforced."""

from typing import Any

from draftcast.constraints.constraint import Keyword
from draftcast.constraints.schema.dialect import Version
from draftcast.constraints.schema.facts import COMBINATORS, VALUE_KEYWORDS
from draftcast.constraints.schema.nodes import Node
from draftcast.constraints.schema.validation import CHECKED_FORMATS
from draftcast.errors import ConstraintError

_NEVER_MASKED = (
    "contains",
    "minContains",
    "maxContains",
    "unevaluatedItems",
    "unevaluatedProperties",
)
_FIRST_VERSION = {
    **dict.fromkeys(["const", "contains", "propertyNames"], 6),
    **dict.fromkeys(["if", "then", "else"], 7),
    **dict.fromkeys(
        ["minContains", "maxContains", "unevaluatedItems", "unevaluatedProperties"], 2019
    ),
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "$recursiveRef"], 2019),
    **dict.fromkeys(["prefixItems", "$dynamicRef"], 2020),
}
_ANNOTATIONS = {
    *("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"),
    *("$defs", "definitions", "components", "$comment", "title", "description", "default"),
    *("examples", "example", "deprecated", "readOnly", "writeOnly", "discriminator"),
    *("x-enum-varnames", "enumNames", "x-class", "x-bounds", "x-set"),
}
_WITHOUT_EFFECT = {
    *("contentEncoding", "contentMediaType", "contentSchema"),
    *("nullable", "externalDocs", "xml"),
}


def check_is_schema(root: dict[str, Any]) -> None:
    """By the standard, a map of field names is a schema that allows anything. Nobody means that."""
    if root.keys() & (VALUE_KEYWORDS | COMBINATORS):
        return
    for key in root:
        if key not in _ANNOTATIONS | _WITHOUT_EFFECT and not key.startswith("x-"):
            raise ConstraintError(
                f"The schema would allow any value: {key[:80]!r} is not a JSON Schema keyword. "
                'Write fields as {"type": "object", "properties": {"name": {"type": "string"}}}.'
            )


def report(nodes: list[Node], version: Version) -> tuple[Keyword, ...]:
    """Nodes that the mask never read, as under `not`, are covered by the keyword above them."""
    return tuple(
        _keyword(node, name, version)
        for node in nodes
        if node.masked
        for name in dict.fromkeys([*node.keywords, *node.ignored])
        if name not in _ANNOTATIONS
    )


def _keyword(node: Node, name: str, version: Version) -> Keyword:
    if name in node.ignored:
        return Keyword(node.path, name, "ignored", node.ignored[name])
    if name not in VALUE_KEYWORDS | COMBINATORS | {"nullable"}:
        return Keyword(node.path, name, "ignored", "not a JSON Schema assertion")
    if (
        name == "format"
        and node.keywords[name] not in CHECKED_FORMATS
        and node.keywords.get("type") in ("integer", "number")
    ):
        return Keyword(node.path, name, "ignored", "formats apply to strings")
    why = (
        ""
        if name in _NEVER_MASKED
        else node.loosened.get("if" if name in ("then", "else") else name)
    )
    if why is None:
        return Keyword(node.path, name, "masked")
    if version.number < _FIRST_VERSION.get(name, 0):
        return Keyword(node.path, name, "ignored", f"draft {version.number} does not have it")
    return Keyword(node.path, name, "validated", why)
