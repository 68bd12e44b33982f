"""Constraints on bare text: regexes, choices and grammars."""

import json
from collections.abc import Callable

import jsonschema_rs
from llguidance import regex_to_lark

from draftcast.constraints import gbnf
from draftcast.constraints.constraint import (
    Choice,
    Constraint,
    Grammar,
    InvalidValueError,
    Parser,
    Regex,
)
from draftcast.constraints.lark import to_llguidance
from draftcast.constraints.limits import MAX_WORDING, check_text
from draftcast.constraints.mask import Mask, grammar_error, quote
from draftcast.constraints.patterns import from_python, without_assertions
from draftcast.errors import ConstraintError


def compile_regex(regex: Regex) -> Constraint[str]:
    check_text(regex.pattern, "regex")
    pattern = from_python(regex.pattern)
    grammar = (
        f"start: /{regex_to_lark(without_assertions(pattern), '')}/" if pattern else 'start: ""'
    )
    mask = _checked(grammar, "regex")
    is_valid = _matcher(mask)
    if without_assertions(pattern) != pattern:
        try:
            is_valid = jsonschema_rs.validator_for(
                {"pattern": rf"\A(?:{pattern})\z"},
                pattern_options=jsonschema_rs.FancyRegexOptions(syntax="engine"),
            ).is_valid
        except ValueError as error:
            raise ConstraintError(f"The regex is broken: {regex.pattern}") from error
    wording = f"text that matches the regular expression {regex.pattern}"
    parse = _parser(is_valid, "it does not match the regular expression")
    return Constraint("regex", grammar, _fitting(wording, "short text"), parse, source=pattern)


def compile_choice(choice: Choice) -> Constraint[str]:
    check_text("".join(choice.options), "list of choices")
    options = frozenset(choice.options)
    words = " | ".join(map(quote, filter(None, choice.options)))
    grammar = f"start: CHOICE{'?' * ('' in options)}\nCHOICE: {words}" if words else 'start: ""'
    _checked(grammar, "list of choices")
    listed = ", ".join(json.dumps(option, ensure_ascii=False) for option in choice.options)
    return Constraint(
        "choice",
        grammar,
        _fitting(f"one of {listed}", f"a label such as {listed[:500]}..."),
        _parser(options.__contains__, "it is not one of the choices"),
        literals=frozenset(option.encode() for option in options),
        source=f"[{listed}]",
    )


def compile_grammar(grammar: Grammar) -> Constraint[str]:
    source = grammar.source
    check_text(source, "grammar")
    lark = gbnf.to_lark(source) if gbnf.is_gbnf(source) else to_llguidance(source)
    parse = _parser(_matcher(_checked(lark, "grammar")), "it does not follow the grammar")
    wording = _fitting(f"text in this grammar:\n{source.strip()}", "text in a formal notation")
    return Constraint("grammar", lark, wording, parse, source=source)


def _checked(grammar: str, what: str) -> Mask:
    if error := grammar_error(grammar):
        raise ConstraintError(f"The {what} is broken: {error.strip()[:600]}")
    return Mask(grammar)


def _matcher(mask: Mask) -> Callable[[str], bool]:
    return lambda text: mask.matches(text.encode())


def _parser(is_valid: Callable[[str], bool], complaint: str) -> Parser[str]:
    def parse(text: str, context: object = None) -> str:
        if not is_valid(text):
            raise InvalidValueError(complaint)
        return text

    return parse


def _fitting(wording: str, shorter: str) -> str:
    return wording if len(wording) <= MAX_WORDING else shorter
