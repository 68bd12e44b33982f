"""Output type -> mask grammar, validator and wording for the prompt. Knows no model."""

from draftcast.constraints.compiler import compile_constraint
from draftcast.constraints.constraint import (
    Choice,
    Constraint,
    Grammar,
    InvalidValueError,
    Keyword,
    OutputSpec,
    Regex,
)
from draftcast.constraints.loading import load_grammar, load_schema, load_tools
from draftcast.constraints.mask import Mask
from draftcast.constraints.quoting import Quote
from draftcast.constraints.scanner import Scanner, pointer

__all__ = [
    "Choice",
    "Constraint",
    "Grammar",
    "InvalidValueError",
    "Keyword",
    "Mask",
    "OutputSpec",
    "Quote",
    "Regex",
    "Scanner",
    "compile_constraint",
    "load_grammar",
    "load_schema",
    "load_tools",
    "pointer",
]
