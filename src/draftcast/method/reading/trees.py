"""A JSON value whose leaves are fields, so that each keeps its source when values are merged."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from draftcast.constraints.scanner import Path
from draftcast.files import exact_number, parse_json
from draftcast.record import Field, Record

# An empty list or object is a field too.
Tree: TypeAlias = "Field | list[Tree] | dict[str, Tree]"


def tree_of(record: Record) -> Tree:
    fields = {one.path: one for one in record.fields}

    def grown(data: Any, path: Path) -> Tree:
        if path in fields:
            return fields[path]
        if isinstance(data, list):
            return [grown(item, (*path, at)) for at, item in enumerate(data)]
        return {key: grown(member, (*path, key)) for key, member in data.items()}

    return grown(parse_json(record.text), ())


def leaves(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Field]]:
    if isinstance(tree, Field):
        yield path, tree
    else:
        for step, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(child, (*path, step))


def fields_of(tree: Tree) -> list[Field]:
    return [replace(one, path=path) for path, one in leaves(tree)]


def data_of(tree: Tree) -> Any:
    if isinstance(tree, Field):
        return parse_json(tree.text, exact_number)
    if isinstance(tree, list):
        return list(map(data_of, tree))
    return {key: data_of(member) for key, member in tree.items()}


def is_empty(one: Field) -> bool:
    return one.value in (None, "", [], {})


def is_given(one: Field) -> bool:
    """False does not count, as most passages say no to anything."""
    return not is_empty(one) and one.value is not False


def stated(tree: Tree) -> dict[Path, str]:
    """Its values, spelt so that the same ones are equal."""
    return {path: spelling(one) for path, one in leaves(tree) if not is_empty(one)}


def spelling(one: Field) -> str:
    is_words = isinstance(one.value, str) and not one.is_label
    return " ".join(one.value.casefold().split()) if is_words else repr(one.value)
