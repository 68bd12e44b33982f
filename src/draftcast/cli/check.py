"""`draftcast check`."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from draftcast.constraints import compile_constraint, load_schema
from draftcast.views.tables import printable


def check(
    schema: Annotated[str, Argument(help="A JSON Schema file (JSON or YAML), or module:Class.")],
    as_json: Annotated[bool, Option("--json", help="Print the list as JSON.")] = False,
) -> None:
    """Say how each keyword of a schema is enforced. Loads no model."""
    keywords = compile_constraint(load_schema(schema)).keywords
    if as_json:
        print(json.dumps([asdict(keyword) for keyword in keywords], ensure_ascii=False))
        return
    for keyword in keywords:
        why = f"  ({keyword.note})" if keyword.note else ""
        print(printable(f"{keyword.enforcement:<10} {keyword.path}/{keyword.name}{why}"))
    counts = Counter(keyword.enforcement for keyword in keywords)
    print(
        f"\nUsable: {counts['masked']} masked, {counts['validated']} validated afterwards, "
        f"{counts['ignored']} ignored."
    )
    if not counts["masked"] + counts["validated"]:
        print("It has no assertions, so it allows any JSON value. Is it a schema?")
