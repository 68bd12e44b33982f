"""One form for all the values that mean the same under a constraint."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.limits import CACHED_CONSTRAINTS
from draftcast.constraints.places import Place
from draftcast.constraints.scanner import Path
from draftcast.constraints.schema.dialect import drop_inner_ids, read_dialect, unwrap
from draftcast.constraints.schema.facts import Case, declared, each, flatten, identity
from draftcast.constraints.schema.nodes import Node, resolve
from draftcast.constraints.shapes import String
from draftcast.errors import ConstraintError
from draftcast.rows.labels import as_decimal
from draftcast.tools import Toolset


def meant(constraint: Constraint[Any], whole: Any) -> Any:
    """A member that is left out is its default, or else null."""

    def at(path: Path, nodes: Iterable[Node], value: Any, *, fills: bool) -> Any:
        case = _spread(nodes)
        if isinstance(value, dict):
            # A default is taken as it stands, or one in a recursive schema would have no end.
            members = (_defaults(case) if fills else {}) | value
            return {
                key: at((*path, key), _member(case, key), member, fills=fills and key in value)
                for key, member in members.items()
                if member is not None
            }
        if isinstance(value, list):
            rest = [node for node in each(case, "items") if isinstance(node, Node)]
            items = [at((*path, n), rest, item, fills=fills) for n, item in enumerate(value)]
            return frozenset(map(identity, items)) if any(each(case, "uniqueItems")) else items
        return _scalar(value, constraint.place(path))

    has_schema = constraint.is_json and not isinstance(constraint, Toolset)
    return at((), _root(constraint.source) if has_schema else (), whole, fills=True)


@lru_cache(CACHED_CONSTRAINTS)
def _root(source: str) -> list[Node]:
    """The mask's shapes keep no defaults, and `uniqueItems` only for labels."""
    schema, version = read_dialect(unwrap(json.loads(source)))
    with suppress(ConstraintError):
        return resolve(schema, version)[:1]
    drop_inner_ids(schema)
    return resolve(schema, version)[:1]


def _spread(nodes: Iterable[Node]) -> Case:
    """With all the branches of unions."""
    found = list(flatten(nodes))
    for node in found:
        for branches in each([node], "anyOf") + each([node], "oneOf"):
            found += [branch for branch in flatten(branches) if branch not in found]
    return tuple(found)


def _member(case: Case, key: str) -> Iterable[Node]:
    return declared(case, key) or each(case, "additionalProperties")


def _defaults(case: Case) -> dict[str, Any]:
    """Where a union's branches differ, as on their tag, none of their defaults is known to hold."""
    found = {}
    for key in (key for properties in each(case, "properties") for key in properties):
        own = [next(iter(each(flatten([node]), "default")), None) for node in declared(case, key)]
        if len(set(map(identity, own))) == 1:
            found[key] = own[0]
    return found


def _scalar(value: Any, place: Place) -> Any:
    meanings = {shape.meaning for shape in place.shapes_of(String)}
    if meanings == {"decimal"} and isinstance(value, float):
        return Decimal(repr(value))
    if meanings in ({"date-time"}, {"time"}) and isinstance(value, str):
        with suppress(ValueError):
            return (time if "time" in meanings else datetime).fromisoformat(value)
    return as_decimal(value, place)
