"""JSON Schema to a constraint.

`validation` judges values against the schema as written. The mask comes from a pipeline:
`nodes` resolves references, `logic` spreads combinators into cases, `builder` merges each case
into `shapes`, and `grammar` writes those as Lark. Whatever a stage cannot express it leaves to
validation, and notes on the node for the report.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from draftcast.constraints.constraint import Constraint, Parser
from draftcast.constraints.limits import CACHED_CONSTRAINTS, check_json, check_text
from draftcast.constraints.mask import Mask
from draftcast.constraints.schema.builder import build
from draftcast.constraints.schema.dialect import drop_inner_ids, read_dialect, unwrap
from draftcast.constraints.schema.grammar import to_lark
from draftcast.constraints.schema.nodes import resolve
from draftcast.constraints.schema.report import report
from draftcast.constraints.schema.validation import Validator
from draftcast.constraints.schema.wording import absence, describe, notation
from draftcast.constraints.shapes import Literals, String, Value, encode, reachable
from draftcast.errors import ConstraintError


def compile_schema(schema: Mapping[str, Any] | bool) -> Constraint[Any]:
    schema = dict(schema) if isinstance(schema, Mapping) else schema
    check_json(schema)
    # The text is the cache key, and a copy that the caller cannot change under us.
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    check_text(text, "schema")
    return _compile(text)


@lru_cache(CACHED_CONSTRAINTS)
def _compile(text: str) -> Constraint[Any]:
    try:
        schema, version = read_dialect(unwrap(json.loads(text)))
        try:
            nodes, validator = resolve(schema, version), Validator(schema, version)
        except ConstraintError:
            drop_inner_ids(schema)
            nodes, validator = resolve(schema, version), Validator(schema, version)
        root = build(nodes[0])
        wording = describe(root, absence(root))
    except RecursionError:
        raise ConstraintError("The schema's combinators are nested too deeply.") from None
    return replace(
        from_shapes(root, validator.parse),
        wording=wording,
        source=text,
        keywords=report(nodes, version),
    )


def from_shapes(root: Value, parse: Parser[Any]) -> Constraint[Any]:
    """A constraint that still lacks its wording."""
    grammar = to_lark(root)
    Mask(grammar)  # Raises now what would otherwise surface after the draft.
    shapes = [shape for value in reachable(root) for shape in value.options]
    literals = [value for s in shapes if isinstance(s, Literals) for value in s.values]
    return Constraint(
        "json",
        grammar,
        "",
        parse,
        notation=notation(root),
        literals=frozenset(encode(v).encode() for v in literals if isinstance(v, str)),
        has_quotes=any(isinstance(shape, String) and shape.is_quote for shape in shapes),
        root=root,
    )
