"""Any output type to a constraint, through bounded caches."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar, overload

from pydantic import BaseModel

from draftcast.constraints.constraint import (
    Choice,
    Constraint,
    Grammar,
    OutputSpec,
    Regex,
    SelfCompiling,
)
from draftcast.constraints.limits import CACHED_CONSTRAINTS
from draftcast.constraints.python_types import compile_type
from draftcast.constraints.schema import compile_schema
from draftcast.constraints.text import compile_choice, compile_grammar, compile_regex
from draftcast.errors import ConstraintError

T = TypeVar("T")


@overload
def compile_constraint(output_type: type[T] | OutputSpec[T]) -> Constraint[T]: ...
@overload
def compile_constraint(output_type: object) -> Constraint[Any]: ...
def compile_constraint(output_type: object) -> Constraint[Any]:
    """Compile an output type, or raise `ConstraintError` with the path and the cause."""
    match output_type:
        case Constraint():
            return output_type
        case Regex() | Choice() | Grammar():
            return _cached(output_type)
        case SelfCompiling():
            return output_type.compile()
        case Mapping() | bool():
            return compile_schema(output_type)
        case str() | bytes() | list() | tuple() | set() | re.Pattern() | BaseModel() | None:
            raise ConstraintError(
                f"A {type(output_type).__name__} value is not an output type. Give a Python type, "
                "a JSON Schema as a dict, or Regex(...), Choice(...), Grammar(...) or Tools(...)."
            )
        case type():
            return _cached(output_type)
    # Only its schema is cached: `int | str` equals `str | int`, and Annotated may not be hashable.
    return compile_type(output_type)


@lru_cache(CACHED_CONSTRAINTS)
def _cached(source: Regex | Choice | Grammar | type) -> Constraint[Any]:
    match source:
        case Regex():
            return compile_regex(source)
        case Choice():
            return compile_choice(source)
        case Grammar():
            return compile_grammar(source)
    return compile_type(source)
