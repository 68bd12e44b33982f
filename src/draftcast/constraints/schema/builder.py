"""Merges each case of a schema into shapes."""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from draftcast.constraints.limits import Work
from draftcast.constraints.schema import facts
from draftcast.constraints.schema.facts import Case, each
from draftcast.constraints.schema.logic import Logic
from draftcast.constraints.schema.nodes import Node
from draftcast.constraints.schema.scalars import (
    UnsatisfiableError,
    merge_number,
    merge_string,
    size_range,
)
from draftcast.constraints.shapes import Array, Literals, Object, Shape, Value, prune

# The mask keeps track of keys or items that may come in any order in one 64-bit word.
MAX_TRACKED = 64
_SCALAR_KEYWORDS = (*facts.KEYWORDS_BY_TYPE["string"], *facts.KEYWORDS_BY_TYPE["number"])


def build(root: Node) -> Value:
    builder = _Builder()
    value = builder.value([root])
    builder.finish()
    prune(value)
    return value


class _Builder:
    def __init__(self) -> None:
        self._work = Work("schema")
        self._logic = Logic(self._work)
        self._values: dict[Case, Value] = {}
        self._shapes: dict[Case, tuple[list[Shape], str]] = {}
        self._pending: deque[tuple[Value, Case]] = deque()
        self._string = Node("#", {"type": "string"})

    def value(self, nodes: Iterable[Node]) -> Value:
        """The value where all of `nodes` hold. Its options are filled in by `finish`."""
        key = tuple(dict.fromkeys(nodes))
        if key not in self._values:
            path = key[0].path if key else "#"
            name = str(next(iter(each(key, "title")), ""))
            self._values[key] = Value(
                path, facts.description(key), titles=facts.titles(key), name=name
            )
            self._pending.append((self._values[key], key))
        return self._values[key]

    def finish(self) -> None:
        while self._pending:
            value, nodes = self._pending.popleft()
            options: list[Shape] = []
            for case in self._logic.cases(nodes):
                case = tuple(filter(_constrains, case))
                if case not in self._shapes:
                    self._work.spend(len(case), value.path)
                    self._shapes[case] = self._merge(case)
                shapes, value.cause = self._shapes[case]
                options += shapes
            value.options = list(dict.fromkeys(options))

    def _merge(self, case: Case) -> tuple[list[Shape], str]:
        """The shapes that fit a case, and what to say if there are none."""
        values = facts.allowed_values(case)
        if values is not None:
            shapes = self._enumerated(case, list(values.values()))
            return shapes, "none of its enum or const values fits its other keywords"
        types = _intended_types(case)
        cause = next(map(_why_never, (n for n in case if n.never)), "its types exclude each other")
        excluded = {facts.identity(value) for node in case for value in node.excluded_values}
        shapes = []
        for kind in facts.TYPES:
            try:
                if kind not in types or (kind == "integer" and "fraction" in types):
                    continue
                if kind in ("boolean", "null"):
                    both = (True, False) if kind == "boolean" else (None,)
                    left = tuple(value for value in both if facts.identity(value) not in excluded)
                    shapes += [Literals(left)] if left else []
                elif kind in ("integer", "fraction"):
                    shapes.append(merge_number(case, types))
                elif kind == "string":
                    shapes.append(merge_string(case))
                else:
                    shapes.append(self._array(case) if kind == "array" else self._object(case))
            except UnsatisfiableError as error:
                cause = str(error)
        return shapes, cause

    def _enumerated(self, case: Case, values: list[Any]) -> list[Shape]:
        siblings = [{k: v for k, v in n.keywords.items() if k in _SCALAR_KEYWORDS} for n in case]
        for keywords in filter(None, siblings):
            is_draft4 = any(isinstance(value, bool) for value in keywords.values())
            dialect = (
                jsonschema_rs.Draft4Validator if is_draft4 else jsonschema_rs.Draft202012Validator
            )
            values = list(filter(dialect(keywords, validate_formats=True).is_valid, values))
        scalars = tuple(value for value in values if not isinstance(value, dict | list))
        shapes: list[Shape] = [Literals(scalars)] if scalars else []
        for value in values:
            if isinstance(value, dict):
                members = {key: self._constant(case, child) for key, child in value.items()}
                shapes.append(Object(members, list(value)))
            elif isinstance(value, list):
                items = [self._constant(case, child) for child in value]
                shapes.append(Array(items, None, len(value)))
        if len(shapes) > bool(scalars):
            for node in case:
                for keyword in (
                    *facts.KEYWORDS_BY_TYPE["object"],
                    *facts.KEYWORDS_BY_TYPE["array"],
                ):
                    node.loosen(keyword, "it stands beside enum or const")
        return shapes

    def _constant(self, case: Case, value: Any) -> Value:
        return self.value([Node(case[0].path, {"const": value})])

    def _array(self, case: Case) -> Array:
        fewest, most = size_range(case, "minItems", "maxItems")
        layouts = [_layout(node) for node in case]
        length = max((len(prefix) for prefix, _ in layouts), default=0)
        self._work.spend(length * len(case), case[0].path if case else "#")
        prefix = [
            self.value(node for head, rest in layouts for node in head[i : i + 1] or rest)
            for i in range(length)
        ]
        rest = tuple(node for _, nodes in layouts for node in nodes)
        shape = Array(prefix, self.value(rest), fewest, most)
        for node in case:
            if node.keywords.get("uniqueItems"):
                shape.is_set = True
                count = None if prefix else self._count_literals(rest)
                if count is not None and count < fewest:
                    raise UnsatisfiableError(f"minItems is {fewest}, but only {count} items differ")
                shape.unique = count is not None and count <= MAX_TRACKED
                if not shape.unique:
                    node.loosen("uniqueItems", f"its items are not an enum of up to {MAX_TRACKED}")
            _note_exclusions(node, list)
        return shape

    def _count_literals(self, nodes: Case) -> int | None:
        found = set()
        for case in self._logic.cases(nodes):
            values = facts.allowed_values(case)
            if values is None or any(isinstance(value, dict | list) for value in values.values()):
                return None
            found |= {
                facts.identity(v)
                for s in self._enumerated(case, list(values.values()))
                if isinstance(s, Literals)
                for v in s.values
            }
        return len(found)

    def _object(self, case: Case) -> Object:
        fewest, most = size_range(case, "minProperties", "maxProperties")
        required = dict.fromkeys(facts.required_keys(case))
        if most is not None and len(required) > most:
            raise UnsatisfiableError(
                f"it requires {len(required)} keys, but maxProperties is {most}"
            )
        keys = dict.fromkeys(
            [*(key for found in each(case, "properties") for key in found), *required]
        )
        patterns = sum(map(len, each(case, "patternProperties")))
        self._work.spend(len(keys) * (len(case) + patterns), case[0].path if case else "#")
        properties = {
            key: self.value(n for node in case for n in _member(node, key)) for key in keys
        }
        shape = Object(properties, [key for key in keys if key in required], [], fewest, most)
        shape.title = str(next(iter(each(case, "title")), ""))
        shape.free = self._free_members(case, tuple(keys), is_short=len(keys) < fewest)
        for node in case:
            if keys and "propertyNames" in node.keywords:
                node.loosen("propertyNames", "declared keys are not checked against it")
            if (shape.free or len(keys) > MAX_TRACKED) and "minProperties" in node.keywords:
                node.loosen("minProperties", "a repeated key would count twice")
            _note_exclusions(node, dict)
        return shape

    def _free_members(
        self, case: Case, keys: tuple[str, ...], is_short: bool
    ) -> list[tuple[Value, Value]]:
        """Undeclared keys appear only where the schema asks for them, not wherever it allows."""
        path = case[0].path if case else "#"
        names = [self._string, *each(case, "propertyNames")]
        others = each(case, "additionalProperties") or each(case, "unevaluatedProperties")
        members = []
        for node in case:
            for pattern, schema in node.keywords.get("patternProperties", {}).items():
                node.loosen("patternProperties", "a key may match several patterns")
                name = node.derive("patternProperties", {"pattern": pattern})
                rest = [
                    n for other in case if other is not node for n in _unmatched(other, pattern)
                ]
                members.append((self.value([*names, name]), self.value([schema, *rest])))
        declares = any("properties" in node.keywords and not node.origin for node in case)
        if others or is_short or not (declares or members):
            undeclared = [Node(path, excluded_values=keys)] if keys else []
            members.append((self.value([*names, *undeclared]), self.value(others)))
        return members


def _why_never(node: Node) -> str:
    return (
        f"{node.origin[1]} at {node.origin[0].path} rules it out"
        if node.origin
        else "it is `false`"
    )


def _constrains(node: Node) -> bool:
    has_keywords = not facts.VALUE_KEYWORDS.isdisjoint(node.keywords) or "x-bounds" in node.keywords
    return has_keywords or node.never or bool(node.excluded_types or node.excluded_values)


def _intended_types(case: Case) -> frozenset[str]:
    """Whoever writes `properties` without `type` means an object, though a string is valid too."""
    types = facts.allowed_types(case)
    if each(case, "type"):
        return types
    hinted = facts.named_types(
        kind
        for kind, keywords in facts.KEYWORDS_BY_TYPE.items()
        if any(each(case, k) for k in keywords)
    )
    return types & hinted or types


def _layout(node: Node) -> tuple[list[Node], list[Node]]:
    """The schemas of the first items, and that of the rest, if any."""
    keywords = node.keywords
    if isinstance(keywords.get("items"), list):
        return keywords["items"], each([node], "additionalItems")
    return keywords.get("prefixItems", []), each([node], "items")


def _member(node: Node, key: str) -> list[Node]:
    patterns = node.keywords.get("patternProperties", {})
    found = [
        *facts.declared((node,), key),
        *(s for p, s in patterns.items() if _matcher(p).is_valid(key)),
    ]
    return found or each([node], "additionalProperties")


def _unmatched(node: Node, pattern: str) -> list[Node]:
    """What another node of the case asks of the keys that match this pattern."""
    patterns = node.keywords.get("patternProperties", {})
    if pattern in patterns:
        return [patterns[pattern]]
    return [] if patterns else each([node], "additionalProperties")


@lru_cache(256)
def _matcher(pattern: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for({"pattern": pattern})


def _note_exclusions(node: Node, kind: type) -> None:
    if any(isinstance(value, kind) for value in node.excluded_values):
        node.loosen("not", "single objects and arrays cannot be excluded")
