"""JSON Schema to a constraint.

`validation` judges values against the schema as written. The mask comes from a pipeline:
`nodes` resolves references, `logic` spreads combinators into cases, `builder` merges each case
into `shapes`, and `grammar` writes those as Lark. Whatever a stage cannot express it leaves to
validation, and notes on the node for the report.
"""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from draftcast.constraints.constraint import Constraint, InvalidValueError, Parser
from draftcast.constraints.limits import (
    CACHED_CONSTRAINTS,
    COMPILING,
    VALIDATING,
    check_json,
    check_text,
)
from draftcast.constraints.sandbox import CHECKERS, Resident
from draftcast.constraints.schema.compilation import compile_shapes, compile_text
from draftcast.constraints.schema.validation import Validator
from draftcast.constraints.shapes import Graph, Value
from draftcast.files import parse_json


def compile_schema(schema: Mapping[str, Any] | bool) -> Constraint[Any]:
    schema = dict(schema) if isinstance(schema, Mapping) else schema
    check_json(schema)
    # The text is the cache key, and a copy that the caller cannot change under us.
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    check_text(text, "schema")
    return _compile(text)


@lru_cache(CACHED_CONSTRAINTS)
def _compile(text: str) -> Constraint[Any]:
    compiled, schema, version = CHECKERS.run(COMPILING, compile_text, text)
    validator = Resident(COMPILING, Validator, schema, version)

    def parse(text: str, context: object = None) -> Any:
        try:
            value = parse_json(text)
        except ValueError as error:
            raise InvalidValueError(f"it is not usable JSON: {error}") from error
        if problems := CHECKERS.run(VALIDATING, Validator.problems, validator, text):
            raise InvalidValueError.at(problems)
        return value

    return compiled.constraint(parse, text)


def from_shapes(root: Value, parse: Parser[Any]) -> Constraint[Any]:
    """A constraint that still lacks its wording and its source."""
    return CHECKERS.run(COMPILING, compile_shapes, Graph(root)).constraint(parse, "")
