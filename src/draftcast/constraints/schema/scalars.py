"""Merges the string and number keywords of a case, and writes the result as Lark."""

import json
import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from draftcast.constraints.matcher import grammar_error, quote
from draftcast.constraints.patterns import as_written, without_assertions
from draftcast.constraints.schema.facts import Case, each, type_of
from draftcast.constraints.schema.validation import CHECKED_FORMATS
from draftcast.constraints.shapes import (
    DATE_TIME_FORMAT,
    DECIMAL_FORMAT,
    TIME_FORMAT,
    TIMEDELTA_FORMAT,
    URL_FORMAT,
    Bound,
    Number,
    String,
    encode,
)

INTEGER_DIGITS, FRACTION_DIGITS = 40, 20
# llguidance does multipleOf in floats, so within this range only.
_EXACT_FLOATS = 10**15
_EXACT_FORMATS = ("uuid", "ipv4")
_ROUGH_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv6", "uri")
# Pydantic takes more than the standard formats do, and judges these itself.
_OUTLINES = {
    URL_FORMAT: r'^[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20"<>\\]+$',
    TIMEDELTA_FORMAT: r"^-?P(n[YMWD]){0,4}(n(\.n)?[YMWD]|T(n[HM]){0,2}n(\.n)?[HMS])$".replace(
        "n", "[0-9]{1,14}"
    ),
}
_HEX = "[0-9a-fA-F]"
_URI_TEXT = r"^([A-Za-z0-9._~:/?#@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*$"
_FORMAT_PATTERNS = {
    "uri-reference": _URI_TEXT,
    "json-pointer": r"^(/([^~/]|~[01])*)*$",
    **{
        f"uuid{v}": f"^h{{8}}-h{{4}}-{v}h{{3}}-[89abAB]h{{3}}-h{{12}}$".replace("h", _HEX)
        for v in range(1, 9)
    },
}
_MEANINGS = {name: name for name in ("date", "time", "date-time")} | {
    DATE_TIME_FORMAT: "date-time",
    TIME_FORMAT: "time",
    DECIMAL_FORMAT: "decimal",
}
_FORMAT_HINTS = {
    "date": "a date as YYYY-MM-DD",
    "time": "a time as hh:mm:ss and then Z, +hh:mm or -hh:mm",
    "date-time": "YYYY-MM-DDThh:mm:ss and then Z, +hh:mm or -hh:mm",
    "duration": "an ISO 8601 duration, as PnDTnHnM",
}
_FORMAT_HINTS |= {URL_FORMAT: "uri", TIMEDELTA_FORMAT: _FORMAT_HINTS["duration"]}
_PLAIN_CHARACTER = r'[^"\\\x00-\x1F]|\\["\\bfnrt]'
# Surrogates come only in pairs: one alone cannot be encoded.
_ESCAPED_CHARACTER = (
    rf"\\\/|\\u([0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}"
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
)


class UnsatisfiableError(Exception):
    """No value of one type fits a case. The message says why."""


def size_range(case: Case, low: str, high: str) -> tuple[int, int | None]:
    fewest = int(max(each(case, low), default=0))
    most = min(map(int, each(case, high)), default=None)
    if most is not None and fewest > most:
        raise UnsatisfiableError(f"{low} {fewest} is above {high} {most}")
    return fewest, most


def merge_string(case: Case) -> String:
    shortest, longest = size_range(case, "minLength", "maxLength")
    # No output is this long, and the mask counts in 32 bits.
    shape = String(shortest, None if longest and longest > 10**6 else longest)
    shape = _described(shape, case)
    if shortest > 10**6:
        raise UnsatisfiableError(f"minLength {shortest} is beyond any output")
    for node in case:
        if (name := node.keywords.get("format")) is not None:
            if name in (*_EXACT_FORMATS, *_ROUGH_FORMATS, *_OUTLINES) and shape.format in (
                None,
                name,
            ):
                shape = _if_it_compiles(replace(shape, format=name)) or shape
            elif name in _FORMAT_PATTERNS:
                shape = _with_pattern(shape, _FORMAT_PATTERNS[name]) or shape
            elif name not in CHECKED_FORMATS:
                node.ignored["format"] = "an unknown format is only shown to the model"
            if name in CHECKED_FORMATS and not (name in _EXACT_FORMATS and name == shape.format):
                node.loosen("format", "the mask has its outline at most")
        if (pattern := node.keywords.get("pattern")) is not None:
            if not (narrower := _with_pattern(shape, pattern)):
                node.loosen("pattern", "it has look-around, back-references or too many states")
                narrower = _with_pattern(shape, without_assertions(pattern))
            shape = narrower or shape
    for node in case:
        if excluded := tuple(value for value in node.excluded_values if isinstance(value, str)):
            if shape.patterns or shape.format:
                node.loosen("not", "values are excluded from a pattern")
            shape = replace(shape, excluded=shape.excluded + excluded)
        if shape.is_quote and (shape.patterns or shape.format):
            node.loosen("x-quote", "it stands beside a pattern or format")
    if shape.longest == 0 and "" in shape.excluded:
        raise UnsatisfiableError("its only string is excluded")
    return shape


def _described(shape: String, case: Case) -> String:
    name = str(next(iter(each(case, "format")), ""))
    meaning = _MEANINGS.get(name.partition(",")[0])
    # The pattern of one of our own formats says no more than its name does.
    patterns = [] if meaning and name not in CHECKED_FORMATS else each(case, "pattern")
    hints = [_FORMAT_HINTS.get(name, name), *(f"matching {as_written(p)}" for p in patterns)]
    if name in (DATE_TIME_FORMAT, TIME_FORMAT) and "Z" in "".join(each(case, "pattern")):
        hints.append("then the UTC offset as +hh:mm or -hh:mm if one is given")
    hints.append(_told_bounds(case))
    is_quote = any(marked is True for marked in each(case, "x-quote"))
    return replace(shape, hint=", ".join(filter(None, hints)), meaning=meaning, is_quote=is_quote)


def _told_bounds(case: Case) -> str:
    return ", ".join(map(str, each(case, "x-bounds")))


def _with_pattern(shape: String, pattern: str) -> String | None:
    return _if_it_compiles(replace(shape, patterns=(*shape.patterns, pattern)))


def _if_it_compiles(shape: String) -> String | None:
    error = _error(string_lark(shape))
    if error and "Unsatisfiable" in error:
        raise UnsatisfiableError("no string fits its pattern, format and length together")
    return None if error else shape


@lru_cache(1024)
def _error(lark: str) -> str | None:
    return grammar_error(f"start: {lark}")


def string_lark(shape: String) -> str:
    if outline := _OUTLINES.get(shape.format or ""):
        shape = replace(shape, format=None, patterns=(*shape.patterns, outline))
    if shape.patterns or shape.format:
        parts = [{"pattern": pattern} for pattern in shape.patterns]
        optional = {"maxLength": shape.longest, "format": shape.format, "allOf": parts or None}
        keywords = {key: value for key, value in optional.items() if value is not None}
        return _subgrammar({"type": "string", "minLength": shape.shortest, **keywords})
    # With escapes, an excluded string would have other spellings.
    character = _PLAIN_CHARACTER + ("" if shape.excluded else f"|{_ESCAPED_CHARACTER}")
    longest = "" if shape.longest is None else shape.longest
    lark = f'/"({character}){{{shape.shortest},{longest}}}"/'
    if shape.excluded:
        lark += f" & ~({' | '.join(quote(encode(value)) for value in shape.excluded)})"
    return lark


def merge_number(case: Case, types: frozenset[str]) -> Number:
    low = max(_bounds(case, "minimum"), key=lambda b: (b.value, not b.inclusive), default=None)
    high = min(_bounds(case, "maximum"), key=lambda b: (b.value, b.inclusive), default=None)
    steps = [_decimal(step) for step in each(case, "multipleOf")]
    is_integer = "fraction" not in types or any(step % 1 == 0 for step in map(Fraction, steps))
    shape = Number(is_integer, low, high, hint=_told_bounds(case))
    for step in [*steps, Decimal(1) if shape.integer else None]:
        if low and high and not _has_value(low, high, step):
            kind = "number" if step is None else "integer" if step == 1 else f"multiple of {step}"
            raise UnsatisfiableError(
                f"no {kind} lies between its bounds, {low.value} and {high.value}"
            )
    for node in case:
        if (step := _decimal(node.keywords.get("multipleOf", 1))) not in (1, shape.step):
            stepped = replace(shape, step=step)
            if shape.step is None and (lark := number_lark(stepped)) and not _error(lark):
                shape = stepped
            else:
                node.loosen("multipleOf", "the mask cannot count in this step")
        excluded = {type_of(value) for value in node.excluded_values}
        if excluded & types & {"integer", "fraction"} or node.excluded_types & {"integer"}:
            node.loosen("not", "single numbers cannot be excluded")
    return shape


def _decimal(number: float) -> Decimal:
    return Decimal(repr(number))


def _bounds(case: Case, keyword: str) -> list[Bound]:
    bounds = []
    for node in case:
        exclusive = node.keywords.get(f"exclusive{keyword.capitalize()}", False)
        if keyword in node.keywords:  # In draft 4, `exclusive` is a flag on this bound.
            bounds.append(Bound(_decimal(node.keywords[keyword]), exclusive is not True))
        if not isinstance(exclusive, bool):
            bounds.append(Bound(_decimal(exclusive), inclusive=False))
    return bounds


def _has_value(low: Bound, high: Bound, step: Decimal | None) -> bool:
    if step is None:
        return low.value < high.value or (low == high and low.inclusive)
    start, end = (Fraction(bound.value) / Fraction(step) for bound in (low, high))
    first = math.ceil(start) if low.inclusive else math.floor(start) + 1
    return first < end or (first == end and high.inclusive)


def number_lark(shape: Number) -> str:
    """Bounds are compared digit by digit, so they are exact at any size."""
    if shape.step:
        return _stepped(shape, shape.step)
    low, high = shape.low, shape.high
    if not low and not high:
        exponent = "" if shape.integer else " /[eE][+-]?[0-9]{1,2}/?"
        return f'"-"? {_magnitudes(shape.integer, None, None)}{exponent}'
    zero, options = Decimal(0), []
    if not high or high.value > 0 or high == Bound(zero, inclusive=True):
        options.append(_magnitudes(shape.integer, low if low and low.value >= 0 else None, high))
    if not low or low.value < 0:
        nearest = _negated(high) if high and high.value < 0 else Bound(zero, inclusive=False)
        options.append(f'"-" ({_magnitudes(shape.integer, nearest, low and _negated(low))})')
    return " | ".join(f"({option})" for option in options)


def _negated(bound: Bound) -> Bound:
    return Bound(bound.value.copy_negate(), bound.inclusive)


def _magnitudes(integer: bool, low: Bound | None, high: Bound | None) -> str:
    whole, fraction = _digits(low.value) if low else ("", "")
    digits = max(INTEGER_DIGITS, len(whole) + 1)
    places = max(FRACTION_DIGITS, len(fraction) + 1, len(_digits(high.value)[1]) + 1 if high else 0)
    tail = "" if integer else rf"(\.[0-9]{{1,{places}}})?"
    parts = [f"/(0|[1-9][0-9]{{0,{digits - 1}}}){tail}/"]
    if low:
        parts.append(_above(low))
    if high and high.value < 10**digits:
        parts.append("~" + _above(Bound(high.value, not high.inclusive)))
    return " & ".join(parts)


def _digits(value: Decimal) -> tuple[str, str]:
    whole, _, fraction = format(value.copy_abs(), "f").partition(".")
    return whole, fraction.rstrip("0")


def _above(bound: Bound) -> str:
    """Unsigned decimals over the bound: longer ones, and those higher at the first difference."""
    whole, fraction = _digits(bound.value)
    higher = [f"[1-9][0-9]{{{len(whole)},}}"] + [
        f"{whole[:i]}[{int(digit) + 1}-9][0-9]{{{len(whole) - i - 1}}}"
        for i, digit in enumerate(whole)
        if digit != "9"
    ]
    tails = [f"{fraction}0*[1-9]"] + [
        f"{fraction[:i]}[{int(digit) + 1}-9]" for i, digit in enumerate(fraction) if digit != "9"
    ]
    options = [rf"({'|'.join(higher)})(\.[0-9]+)?", rf"{whole}\.({'|'.join(tails)})[0-9]*"]
    if bound.inclusive:
        options.append(rf"{whole}\.{fraction}0*" if fraction else rf"{whole}(\.0+)?")
    return f"/{'|'.join(options)}/"


def _stepped(shape: Number, step: Decimal) -> str:
    """The sign is written here, since llguidance 1.7 has no negative multiples."""
    zero, largest = Bound(Decimal(0), inclusive=True), Bound(Decimal(_EXACT_FLOATS), inclusive=True)
    bounds = shape.low or _negated(largest), shape.high or largest
    options = []
    for sign, (low, high) in (("", bounds), ('"-" ', map(_negated, reversed(bounds)))):
        low = low if low.value >= 0 else zero
        low = replace(low, inclusive=False) if sign and not low.value else low
        high = high if high.value < largest.value else largest
        if low.value <= high.value and _has_value(low, high, step):
            schema = {
                "type": "integer" if shape.integer else "number",
                "multipleOf": float(step),
                "minimum" if low.inclusive else "exclusiveMinimum": float(low.value),
                "maximum" if high.inclusive else "exclusiveMaximum": float(high.value),
            }
            options.append(sign + _subgrammar(schema))
    return " | ".join(options)


def _subgrammar(schema: dict[str, Any]) -> str:
    return "%json " + json.dumps(schema | {"x-guidance": {"whitespace_flexible": False}})
