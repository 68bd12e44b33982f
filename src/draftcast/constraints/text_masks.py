"""Regexes, choices and grammars as grammars that llguidance takes. Runs in a worker process."""

from collections.abc import Callable, Sequence

import jsonschema_rs
from llguidance import regex_to_lark

from draftcast.constraints import gbnf
from draftcast.constraints.lark import to_llguidance
from draftcast.constraints.matcher import Matcher, grammar_error, quote
from draftcast.constraints.patterns import from_python, without_assertions
from draftcast.errors import ConstraintError


def for_regex(source: str) -> tuple[str, str, bool]:
    """Also gives the pattern in Rust's syntax, and whether the grammar enforces all of it."""
    pattern = from_python(source)
    masked = without_assertions(pattern)
    grammar = f"start: /{regex_to_lark(masked, '')}/" if pattern else 'start: ""'
    _check(grammar, "regex")
    if masked != pattern:
        try:
            regex_engine(pattern)
        except ValueError as error:
            raise ConstraintError(f"The regex is broken: {source[:600]}") from error
    return grammar, pattern, masked == pattern


def regex_engine(pattern: str) -> Callable[[str], bool]:
    """For what a grammar cannot express."""
    return jsonschema_rs.validator_for(
        {"pattern": rf"\A(?:{pattern})\z"},
        pattern_options=jsonschema_rs.FancyRegexOptions(syntax="engine"),
    ).is_valid


def for_choice(options: Sequence[str]) -> str:
    words = " | ".join(map(quote, filter(None, options)))
    grammar = f"start: CHOICE{'?' * ('' in options)}\nCHOICE: {words}" if words else 'start: ""'
    _check(grammar, "list of choices")
    return grammar


def for_grammar(source: str) -> str:
    grammar = gbnf.to_lark(source) if gbnf.is_gbnf(source) else to_llguidance(source)
    _check(grammar, "grammar")
    return grammar


def _check(grammar: str, what: str) -> None:
    if error := grammar_error(grammar):
        raise ConstraintError(f"The {what} is broken: {error.strip()[:600]}")
    Matcher(grammar)
