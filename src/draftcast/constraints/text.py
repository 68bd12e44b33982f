"""Constraints on bare text: regexes, choices and grammars."""

import json
import operator
from collections.abc import Callable
from functools import partial

from draftcast.constraints import text_masks
from draftcast.constraints.constraint import (
    Choice,
    Constraint,
    Grammar,
    InvalidValueError,
    Parser,
    Regex,
)
from draftcast.constraints.limits import COMPILING, MAX_WORDING, VALIDATING, building, check_text
from draftcast.constraints.matcher import Matcher
from draftcast.constraints.sandbox import CHECKERS, Resident


def compile_regex(regex: Regex) -> Constraint[str]:
    check_text(regex.pattern, "regex")
    grammar, pattern, is_exact = CHECKERS.run(COMPILING, text_masks.for_regex, regex.pattern)
    is_valid = _matcher(grammar)
    if not is_exact:
        engine = Resident(COMPILING, text_masks.regex_engine, pattern)
        is_valid = partial(CHECKERS.run, VALIDATING, operator.call, engine)
    wording = f"text that matches the regular expression {regex.pattern}"
    parse = _parser(is_valid, "it does not match the regular expression")
    return Constraint("regex", grammar, _fitting(wording, "short text"), parse, source=pattern)


def compile_choice(choice: Choice) -> Constraint[str]:
    check_text("".join(choice.options), "list of choices")
    options = frozenset(choice.options)
    grammar = CHECKERS.run(COMPILING, text_masks.for_choice, choice.options)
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
    lark = CHECKERS.run(COMPILING, text_masks.for_grammar, source)
    parse = _parser(_matcher(lark), "it does not follow the grammar")
    wording = _fitting(f"text in this grammar:\n{source.strip()}", "text in a formal notation")
    return Constraint("grammar", lark, wording, parse, source=source)


def _matcher(grammar: str) -> Callable[[str], bool]:
    matcher = Resident(building(grammar), Matcher, grammar)
    return lambda text: CHECKERS.run(VALIDATING, Matcher.matches, matcher, text.encode())


def _parser(is_valid: Callable[[str], bool], complaint: str) -> Parser[str]:
    def parse(text: str, context: object = None) -> str:
        if not is_valid(text):
            raise InvalidValueError(complaint)
        return text

    return parse


def _fitting(wording: str, shorter: str) -> str:
    return wording if len(wording) <= MAX_WORDING else shorter
