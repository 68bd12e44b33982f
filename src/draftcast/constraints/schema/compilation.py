"""The stages that compile a schema, in order. They run in a worker process."""

import json
from dataclasses import dataclass, replace
from typing import Any

import jsonschema_rs

from draftcast.constraints.constraint import Constraint, Keyword, Parser
from draftcast.constraints.matcher import Matcher
from draftcast.constraints.schema.builder import build
from draftcast.constraints.schema.dialect import (
    allow_repeats_in_sets,
    drop_inner_ids,
    read_dialect,
    unwrap,
)
from draftcast.constraints.schema.grammar import to_lark
from draftcast.constraints.schema.nodes import resolve
from draftcast.constraints.schema.report import check_is_schema, report
from draftcast.constraints.schema.validation import Validator
from draftcast.constraints.schema.wording import absence, describe, notation
from draftcast.constraints.shapes import Graph, Literals, String, encode, reachable
from draftcast.errors import ConstraintError


@dataclass(frozen=True)
class Compiled:
    """All of a constraint that can be sent from one process to another."""

    graph: Graph
    grammar: str
    notation: str
    literals: frozenset[bytes]
    has_quotes: bool
    wording: str = ""
    keywords: tuple[Keyword, ...] = ()

    def constraint(self, parse: Parser[Any], source: str) -> Constraint[Any]:
        fields = {name: value for name, value in vars(self).items() if name != "graph"}
        return Constraint("json", parse=parse, root=self.graph.root, source=source, **fields)


def compile_text(text: str) -> tuple[Compiled, str, int]:
    """Also gives the schema as validation must read it, and its draft."""
    try:
        schema, version = read_dialect(unwrap(json.loads(text)))
        check_is_schema(schema)
        try:
            nodes = resolve(schema, version)
            Validator(json.dumps(schema), version.number)
        except ConstraintError:
            drop_inner_ids(schema)
            nodes = resolve(schema, version)
            Validator(json.dumps(schema), version.number)
        root = build(nodes[0])
        wording = describe(root, absence(root))
    except jsonschema_rs.ValidationError as error:  # Under a keyword that its own draft lacks.
        raise ConstraintError(f"The schema is invalid: {error.message[:300]}") from error
    except RecursionError:
        raise ConstraintError("The schema's combinators are nested too deeply.") from None
    compiled = compile_shapes(Graph(root))
    compiled = replace(compiled, wording=wording, keywords=report(nodes, version))
    allow_repeats_in_sets(schema)
    return compiled, json.dumps(schema), version.number


def compile_shapes(graph: Graph) -> Compiled:
    grammar = to_lark(graph.root)
    Matcher(grammar)  # Raises now what would otherwise surface after the draft.
    shapes = {shape for value in reachable(graph.root) for shape in value.options}
    literals = [value for s in shapes if isinstance(s, Literals) for value in s.values]
    return Compiled(
        graph,
        grammar,
        notation(graph.root),
        literals=frozenset(encode(v).encode() for v in literals if isinstance(v, str)),
        has_quotes=any(isinstance(shape, String) and shape.is_quote for shape in shapes),
    )
