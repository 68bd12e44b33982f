"""Makes the output say which class of a union it is."""

import itertools
from typing import Any

from draftcast.constraints.python_schemas import CLASS_KEY

Schema = dict[str, Any]


def tell_classes_apart(root: Schema) -> dict[str, int]:
    """Changes `root`. Gives the `x-class` of each value that `CLASS_KEY` may have."""
    found: list[Any] = [root]
    for part in found:
        found += part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
    named: dict[str, int] = {}
    for part in found:
        match part:
            case {"oneOf": list(branches), "discriminator": {"propertyName": str(tag)}}:
                for branch in branches:  # Pydantic looks for the tag before it knows the default.
                    _require(tag, branch, root.get("$defs", {}))
            case {"anyOf": list(branches)}:
                named |= _tell_apart(branches, root.get("$defs", {}))
    return named


def _tell_apart(branches: list[Schema], definitions: Schema) -> dict[str, int]:
    """By a tag that has a default, or else by the class's name."""
    names = list(map(_name, branches))
    classes = {n: definitions[n] for n in names if "x-class" in definitions.get(n, {})}
    pairs = itertools.combinations(classes, 2)
    tags = {
        (a, b): _tags(classes[a], classes[b]) for a, b in pairs if _overlap(classes[a], classes[b])
    }
    if all(tags.values()):
        for pair, (tag, *_) in tags.items():
            for name in pair:
                _require(tag, branches[names.index(name)], definitions)
        return {}
    for index, name in enumerate(names):
        if own := classes.get(name):
            branches[index] = own | {
                "properties": {CLASS_KEY: {"const": name}} | own["properties"],
                "required": [CLASS_KEY, *own.get("required", [])],
            }
    return {name: own["x-class"] for name, own in classes.items()}


def _name(branch: Schema) -> str:
    return str(branch.get("$ref")).rpartition("/")[2]


def _require(key: str, branch: Schema, definitions: Schema) -> None:
    """In the branch, since the class may also stand outside the union."""
    own = branch.get("required", [])
    if key not in own + definitions.get(_name(branch), {}).get("required", []):
        branch["required"] = [*own, key]


def _overlap(first: Schema, second: Schema) -> bool:
    """Whether all that one class requires would do for the other too."""
    ours, theirs = set(first.get("required", [])), set(second.get("required", []))
    shared = first["properties"].keys() & second["properties"].keys()
    return ours | theirs <= shared and (ours & theirs).isdisjoint(_tags(first, second))


def _tags(first: Schema, second: Schema) -> list[str]:
    """The keys whose labels in one class are never those in the other."""
    ours, theirs = _labels(first), _labels(second)
    return [key for key in ours if key in theirs and not any(v in theirs[key] for v in ours[key])]


def _labels(schema: Schema) -> dict[str, list[Any]]:
    members = schema["properties"].items()
    return {
        key: p.get("enum") or [p["const"]] for key, p in members if {"enum", "const"} & p.keys()
    }
