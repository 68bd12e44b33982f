"""A schema as a graph, with every reference resolved inside the document."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import jsonschema_rs
from referencing import Registry
from referencing.exceptions import Unresolvable

from draftcast.constraints.limits import MAX_REFERENCE_DEPTH
from draftcast.constraints.scanner import pointer
from draftcast.constraints.schema.dialect import SCHEMA_MAPS, TYPE_NAMES, Version
from draftcast.errors import ConstraintError

if TYPE_CHECKING:
    from referencing._core import Resolver

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_SUBSCHEMAS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
)
_COUNTS = [end + unit for end in ("min", "max") for unit in ("Length", "Items", "Properties")]
# A meta-schema checks neither keywords of later drafts nor schemas under `components`.
_RULES: list[tuple[Sequence[str], dict[str, Any], str]] = [
    (_SUBSCHEMAS, {"type": ["object", "boolean"]}, "a schema"),
    (["items"], {"type": ["object", "boolean", "array"]}, "a schema"),
    (["allOf", "anyOf", "oneOf", "prefixItems"], {"type": "array"}, "a list of schemas"),
    (["dependencies", "dependentRequired"], {"type": "object"}, "an object"),
    (
        ["properties", "patternProperties", "dependentSchemas"],
        {"type": "object", "additionalProperties": {"type": ["object", "boolean"]}},
        "an object of schemas",
    ),
    (["minimum", "maximum"], {"type": "number"}, "a number"),
    (["exclusiveMinimum", "exclusiveMaximum"], {"type": ["number", "boolean"]}, "a number"),
    (["multipleOf"], {"type": "number", "exclusiveMinimum": 0}, "a number above 0"),
    (_COUNTS, {"type": "integer", "minimum": 0}, "a whole number, 0 or more"),
    (["pattern", "format"], {"type": "string"}, "a string"),
    (["enum"], {"type": "array"}, "a list"),
    (["required"], {"type": "array", "items": {"type": "string"}}, "a list of strings"),
    (
        ["type"],
        {"anyOf": [{"enum": TYPE_NAMES}, {"type": "array", "items": {"enum": TYPE_NAMES}}]},
        f"one of {', '.join(TYPE_NAMES)}, or a list of those",
    ),
]
_FORMS = {
    keyword: (jsonschema_rs.Draft202012Validator(form), wording)
    for keywords, form, wording in _RULES
    for keyword in keywords
}
_BASE = "json-schema:///"


@dataclass(eq=False)
class Node:
    """A subschema. In `keywords`, nodes stand in place of subschemas and references."""

    path: str
    keywords: dict[str, Any] = field(default_factory=dict)
    # Only the nodes that `logic` makes up have these: the complement of `type`, that of `enum`,
    # and the real keyword that the node helps to enforce.
    excluded_types: frozenset[str] = frozenset()
    excluded_values: tuple[Any, ...] = ()
    origin: "tuple[Node, str] | None" = None
    never: bool = False  # The schema `false`.
    masked: bool = False  # Whether the mask looked at this node at all.
    loosened: dict[str, str] = field(default_factory=dict)  # Keyword -> why it is not masked.
    ignored: dict[str, str] = field(default_factory=dict)  # Keyword -> why it has no effect.

    def loosen(self, keyword: str, why: str) -> None:
        node, keyword = self.origin or (self, keyword)
        node.loosened.setdefault(keyword, why)

    def derive(self, keyword: str, keywords: dict[str, Any] | None = None, **more: Any) -> "Node":
        return Node(self.path, keywords or {}, origin=self.origin or (self, keyword), **more)


def resolve(schema: dict[str, Any], version: Version) -> list[Node]:
    """All the nodes that the root leads to, the root first."""
    return _Graph(schema, version).nodes


class _Graph:
    def __init__(self, schema: dict[str, Any], version: Version) -> None:
        self.nodes: list[Node] = []
        self._version = version
        self._paths = _paths(schema)
        self._known: dict[int, Node] = {}
        self._pending: deque[tuple[Node, dict[str, Any], Resolver[Any], int]] = deque()
        # A registry with no retriever: no reference can read a file or the network.
        resource = version.specification.create_resource(schema)
        resolver = Registry().with_resource(_BASE, resource).resolver(_BASE)
        self._node(schema, "#", self._enter(schema, resolver), 0)
        while self._pending:
            self._fill(*self._pending.popleft())

    def _enter(self, schema: Any, resolver: "Resolver[Any]") -> "Resolver[Any]":
        if not isinstance(schema, dict) or not isinstance(schema.get("$id", schema.get("id")), str):
            return resolver
        return resolver.in_subresource(self._version.specification.create_resource(schema))

    def _node(self, schema: Any, path: str, resolver: "Resolver[Any]", depth: int) -> Node:
        if isinstance(schema, bool):
            return Node(path, never=not schema)
        if not isinstance(schema, dict):
            raise ConstraintError(f"The schema is invalid at {path}: a schema must be an object.")
        if depth > MAX_REFERENCE_DEPTH:
            raise ConstraintError(
                f"The schema is more than {MAX_REFERENCE_DEPTH} subschemas deep at {path}."
            )
        if id(schema) not in self._known:
            node = self._known[id(schema)] = Node(self._paths[id(schema)])
            self.nodes.append(node)
            self._pending.append((node, schema, resolver, depth))
        return self._known[id(schema)]

    def _fill(
        self, node: Node, schema: dict[str, Any], resolver: "Resolver[Any]", depth: int
    ) -> None:
        def child(value: Any, *steps: str | int) -> Node:
            path = node.path + pointer(steps)
            return self._node(value, path, self._enter(value, resolver), depth + 1)

        for keyword, value in schema.items():
            if (
                self._version.number <= 7
                and "$ref" in schema
                and keyword not in ("$ref", "description")
            ):
                node.ignored[keyword] = f"draft {self._version.number} ignores it beside $ref"
            elif keyword in _FORMS and not _FORMS[keyword][0].is_valid(value):
                raise ConstraintError(
                    f"The schema is invalid at {node.path}/{keyword}: "
                    f"it must be {_FORMS[keyword][1]}."
                )
            elif keyword in REFERENCES:
                node.keywords[keyword] = self._follow(node, keyword, value, resolver, depth + 1)
            elif keyword in _SUBSCHEMAS and isinstance(value, list):
                node.keywords[keyword] = [child(v, keyword, i) for i, v in enumerate(value)]
            elif keyword in _SUBSCHEMAS:
                node.keywords[keyword] = child(value, keyword)
            elif keyword in (*SCHEMA_MAPS, "dependentRequired"):
                node.keywords[keyword] = {
                    key: node.derive(keyword, {"required": list(map(str, v))})
                    if isinstance(v, list)
                    else child(v, keyword, key)
                    for key, v in value.items()
                }
            else:
                node.keywords[keyword] = value

    def _follow(
        self, node: Node, keyword: str, reference: Any, resolver: "Resolver[Any]", depth: int
    ) -> Node:
        try:
            target = resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError, AttributeError) as error:
            if "//json-schema.org/draft" in str(reference):  # The validator has these built in.
                node.loosen(keyword, "a meta-schema")
                return Node(node.path)
            raise ConstraintError(
                f"The schema is invalid at {node.path}/{keyword}: {reference!r} is not in this "
                "schema. References never read a file or the network: copy the target into $defs."
            ) from error
        return self._node(target.contents, f"{node.path}/{keyword}", target.resolver, depth)


def _paths(schema: Any) -> dict[int, str]:
    paths, stack = {}, [(schema, "#")]
    while stack:
        value, path = stack.pop()
        paths[id(value)] = path
        children = value.items() if isinstance(value, dict) else enumerate(value)
        stack += [(v, path + pointer([k])) for k, v in children if isinstance(v, dict | list)]
    return paths
