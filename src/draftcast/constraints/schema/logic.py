"""Spreads combinators into cases: a value is valid if all the nodes of any one case hold."""

from collections.abc import Iterable, Iterator
from typing import Any

from draftcast.constraints.limits import Work
from draftcast.constraints.schema.facts import (
    COMBINATORS,
    VALUE_KEYWORDS,
    Case,
    allowed_types,
    contradicts,
    declared,
    each,
    flatten,
    named_types,
    required_keys,
)
from draftcast.constraints.schema.nodes import REFERENCES, Node
from draftcast.errors import ConstraintError

# Past this many cases from multiplying, or keys in all of them, a combinator is left to validation.
_MAX_CASES, _MAX_KEYS = 64, 4000
# Keeping oneOf's branches apart takes a comparison for each pair.
_MAX_EXCLUSIVE = 100
_ANYTHING: list[Case] = [()]
_FLIPPED = {
    "minimum": ("number", "exclusiveMaximum", 0),
    "maximum": ("number", "exclusiveMinimum", 0),
    "exclusiveMinimum": ("number", "maximum", 0),
    "exclusiveMaximum": ("number", "minimum", 0),
    "minLength": ("string", "maxLength", -1),
    "maxLength": ("string", "minLength", 1),
    "minItems": ("array", "maxItems", -1),
    "maxItems": ("array", "minItems", 1),
    "minProperties": ("object", "maxProperties", -1),
    "maxProperties": ("object", "minProperties", 1),
}


class Logic:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._cases: dict[Node, list[Case] | None] = {}
        self._complements: dict[tuple[Node, str, Node], Node] = {}

    def cases(self, nodes: Iterable[Node]) -> list[Case]:
        cases = _ANYTHING
        for node in nodes:
            cases = self._multiply(cases, self._cases_of(node), node, COMBINATORS)
        return cases

    def _cases_of(self, node: Node) -> list[Case]:
        if node not in self._cases:
            self._cases[node] = None
            node.masked = True
            cases: list[Case] = [(node,)]
            for keyword, factor in self._factors(node):
                cases = self._multiply(cases, factor, node, [keyword])
            self._cases[node] = cases
        if (known := self._cases[node]) is None:
            raise ConstraintError(
                f"The schema is invalid at {node.path}: it refers to itself without passing "
                "through a property or an item."
            )
        return known

    def _multiply(
        self, left: list[Case], right: list[Case], node: Node, keywords: Iterable[str]
    ) -> list[Case]:
        keys = sum(map(len, each(left[0], "properties")))
        if len(left) * len(right) > max(
            min(_MAX_CASES, _MAX_KEYS // (keys + 1)), len(left), len(right)
        ):
            for keyword in keywords:
                node.loosen(keyword, "too many combinations")
            # The keys that the dropped cases declare must stay possible.
            opened = node.derive("", {"unevaluatedProperties": Node(node.path)})
            common = set(right[0]).intersection(*right)
            right = [(*(part for part in right[0] if part in common), opened)]
        cases = list(dict.fromkeys(tuple(dict.fromkeys(a + b)) for a in left for b in right))
        self._work.spend(sum(map(len, cases)), node.path)
        if len(cases) < 2:
            return cases
        # One case stays even if it cannot hold, so that the builder can say why.
        return [case for case in cases if not contradicts(case)] or cases[:1]

    def _factors(self, node: Node) -> Iterator[tuple[str, list[Case]]]:
        for keyword, value in node.keywords.items():
            if keyword in REFERENCES:
                if keyword != "$ref":
                    node.loosen(keyword, "its target depends on the path to it")
                yield keyword, self._cases_of(value)
            elif keyword == "allOf":
                yield from ((keyword, self._cases_of(branch)) for branch in value)
            elif keyword == "anyOf":
                yield keyword, [case for branch in value for case in self._cases_of(branch)]
            elif keyword == "oneOf":
                yield keyword, self._one_of(node, value)
            elif keyword == "not":
                yield keyword, self._cases_of(self._complement(node, keyword, value))
            elif keyword == "if" and node.keywords.keys() & {"then", "else"}:
                yield keyword, self._conditional(node)
            elif keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
                for key, consequence in value.items():
                    present = node.derive(keyword, {"required": [key]})
                    cases = self._joined(node, keyword, [present, consequence])
                    yield keyword, [(_lacking(node, keyword, key),), *cases]

    def _joined(self, node: Node, keyword: str, parts: list[Node]) -> list[Case]:
        return self._cases_of(node.derive(keyword, {"allOf": parts}))

    def _conditional(self, node: Node) -> list[Case]:
        condition = node.keywords["if"]
        then, otherwise = (node.keywords.get(k, Node(node.path)) for k in ("then", "else"))
        failed = self._complement(node, "if", condition)
        return self._joined(node, "if", [condition, then]) + self._joined(
            node, "if", [failed, otherwise]
        )

    def _one_of(self, node: Node, branches: list[Node]) -> list[Case]:
        if len(branches) > _MAX_EXCLUSIVE:
            node.loosen("oneOf", f"more than {_MAX_EXCLUSIVE} branches")
            return [case for branch in branches for case in self._cases_of(branch)]
        parent, flat = flatten([node]), [flatten([branch]) for branch in branches]
        self._work.spend(len(branches) * sum(map(len, flat)), node.path)
        cases = []
        for index, mine in enumerate(flat):
            rivals = [
                self._unlike(node, parent, mine, other)
                for position, other in enumerate(flat)
                if position != index and not contradicts(parent + mine + other)
            ]
            cases += self._joined(node, "oneOf", [mine[0], *rivals])
        return cases

    def _unlike(self, node: Node, parent: Case, mine: Case, other: Case) -> Node:
        """A node that keeps a value of my branch from matching the other one too."""
        if not any(part.keywords.get("properties") for part in other):
            return self._complement(node, "oneOf", other[0])
        # The full complement would invite the model to give the other's keys the wrong types.
        taken = required_keys(parent + mine)
        foreign = [k for k in required_keys(other) if k not in taken and not declared(mine, k)]
        if not foreign:
            node.loosen("oneOf", "its branches may overlap")
            return Node(node.path)
        ways = [_lacking(node, "oneOf", key) for key in foreign]
        if allowed_types(other) == {"object"}:  # So no value of another type can match it.
            ways.append(node.derive("oneOf", excluded_types=frozenset({"object"})))
        return node.derive("oneOf", {"anyOf": ways})

    def _complement(self, owner: Node, keyword: str, node: Node) -> Node:
        """The values that break at least one of the node's keywords, or more than those."""
        owner, keyword = owner.origin or (owner, keyword)
        if (owner, keyword, node) not in self._complements:
            self._work.spend(len(node.keywords) + 1, owner.path)
            ways = [] if node.never else list(_violations(owner, keyword, node))
            keywords = {} if node.never else {"anyOf": ways}
            never = not node.never and not ways
            complement = owner.derive(keyword, {} if never else keywords, never=never)
            self._complements[owner, keyword, node] = complement
        return self._complements[owner, keyword, node]


def _lacking(node: Node, keyword: str, key: str) -> Node:
    return node.derive(
        keyword, {"type": "object", "properties": {key: node.derive(keyword, never=True)}}
    )


def _violations(owner: Node, origin: str, node: Node) -> Iterator[Node]:
    def made(keywords: dict[str, Any] | None = None, **more: Any) -> Node:
        return owner.derive(origin, keywords, **more)

    for keyword, value in node.keywords.items():
        is_draft4_bound = any(isinstance(node.keywords.get(k), bool) for k in _FLIPPED)
        if keyword == "type":
            yield made(excluded_types=named_types(value))
        elif keyword in ("enum", "const"):
            yield made(excluded_values=tuple(value) if keyword == "enum" else (value,))
        elif keyword == "required":
            yield from (_lacking(owner, origin, key) for key in value)
        elif keyword == "properties":
            for key, child in value.items():
                broken = {key: made({"not": child})}
                yield made({"type": "object", "required": [key], "properties": broken})
        elif keyword in _FLIPPED and not is_draft4_bound:
            kind, opposite, step = _FLIPPED[keyword]
            yield made({"type": kind, opposite: value + step})
        elif keyword in ("$ref", "allOf"):
            yield from (made({"not": part}) for part in (value if keyword == "allOf" else [value]))
        elif keyword == "anyOf":
            yield made({"allOf": [made({"not": part}) for part in value]})
        elif keyword == "not":
            yield value
        elif keyword in VALUE_KEYWORDS | COMBINATORS:
            owner.loosen(origin, f"the opposite of {keyword} cannot be masked")
            yield made()
