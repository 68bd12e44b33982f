"""Finds the first false equation in a text, and its true result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from draftcast.values.arithmetic import evaluate

EQUALS = re.compile(r"(?<![<>!=:])=(?![=>])|≈|\\approx")
_SUM = re.compile(
    r"(?:[\d.,()\[\]+*/^%$€£¥{} \u00d7÷·\u2212\u2013-]|(?<= )x(?= )"
    r"|\\(?:times|div|cdot|[dt]?frac|left|right|[$%,;! ]))+"
)
_NUMBER = re.compile(r"(-?)([^\d-]{0,2})(-?)(\d[\d,]*(?:\.(\d+))?)(\\?%)?")
_UNIT = re.compile(r"(?<=\d)(?: [^\W\d_]{2,}| ?\\text\{[^{}\d]*\})")
_LIST_MARK = re.compile(r"^\s*(?:[-*]|\d+\.)\s")
_OPENING = re.compile(r"^(?:\\[(\[]|\$\$|[\s*,])+")
_ENDING = re.compile(r"\s?[^\s\d]*")
# What people do not mean as a calculator would: a date or a span, 90% of 200 + 50, and $50 - 20%.
_DAYS = re.compile(r"\A\d+[-\u2013]\d+\Z|\d{4}-\d\d-\d\d|\d/\d\d?/\d{4}")
_SHARE_OF = re.compile(r"(?:%|/\d+|\d\}) [^\W\d]+\Z")
_ADDED_RATE = re.compile(r"(?<!\(1 )[-+\u2212\u2013] ?[\d.]+ ?\\?% ?(?:[-+)]|\Z)")
_NO_RATE = re.compile(r"\d(?![\d.]* ?\\?%)")
_LONGEST = 300
# A model's slips land near the truth, or move its decimal point by one place. Another result shows
# that we have misread the sum: it began in words, as "half of 10 + 2", or its unit changed.
_NEAR = Fraction(1, 4)
_CLOSE_ENOUGH = Fraction(1, 20_000)  # For a step on the way, whose parts may be rounded.
_DIGITS = Context(prec=60, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class Slip:
    start: int
    written: str
    true: str
    ending: str  # What came next. With it, no digit can be added to the true result.


def slips(text: str, start: int) -> Iterator[Slip]:
    """Of the equations whose sign stands at `start` or later. The text must not end inside one."""
    for sign in EQUALS.finditer(text, start):
        right = _SUM.match(text, sign.end(), sign.end() + _LONGEST)
        written = _trimmed(right[0]) if right else ""
        is_result = bool(_NUMBER.fullmatch(written))
        if not written or (value := _value_before(text, sign.start(), is_result)) is None:
            continue
        at = text.index(written, sign.end())
        rest = text[at + len(written) : at + len(written) + _LONGEST]
        # More may belong to that side than we can read, as in "= 2x" or "= 3 feet + 4 inches".
        goes_on = re.match(r"[^\W_]|\\(?![)\]])| ?[^\W\d_]* ?[-+*/\u00d7÷] ?[\w$(\\]", rest)
        if goes_on or _DAYS.search(written):
            continue
        if true := _corrected(
            written, value, sign[0] == "=", bool(_UNIT.match(text, at + len(written)))
        ):
            ending = _ENDING.match(rest)
            yield Slip(at, written, true, ending[0] if ending else "")


def _trimmed(side: str) -> str:
    side = re.split(r"[.,] ", side.strip(" *"), maxsplit=1)[0].rstrip(" .,*([$")
    is_closing = side.endswith((")", "]")) and sum(map(side.count, ")]")) > sum(
        map(side.count, "([")
    )
    return side[:-1] if is_closing else side


def _value_before(text: str, end: int, is_result: bool) -> Fraction | None:
    """A line with no name, or with that of the line above, goes on from that line.

    A result may also end a sum of its name further up. Another sum there would be a new one.
    """
    *earlier, line = text[max(0, end - 2 * _LONGEST) : end].split("\n")
    *named, side = EQUALS.split(_LIST_MARK.sub("", line))
    name = _OPENING.sub("", side).strip(" &")
    lines = [EQUALS.split(_LIST_MARK.sub("", x)) for x in reversed(earlier) if x.strip(" \\[]$")]
    for first, *others in [] if named else lines if name and is_result else lines[:1]:
        if others and name in ("", _OPENING.sub("", first).strip()):
            side = re.sub(r"(?:\\[)\]]|[\s$.])+$", "", others[-1])
            break
    if units := _UNIT.findall(side):  # One unit throughout changes nothing.
        side = _UNIT.sub(lambda unit: "" if unit[0] == units[-1] else unit[0], side)
    side = _OPENING.sub("", side.replace("\\(", " ").rstrip(" &"))
    *_, run = None, *_SUM.finditer(side)
    if not run or run.end() < len(side):
        return None
    sum_ = re.split(r"[.,] ", run[0])[-1].strip()
    if run.start() and sum_ == run[0].strip() and not re.match(r" [^-\u2212\u2013]", run[0]):
        return None  # It goes on from a word or a variable.
    is_share = sum_ == run[0].strip() and _SHARE_OF.search(side, 0, run.start())
    is_markup = _ADDED_RATE.search(sum_) and _NO_RATE.search(sum_)
    if is_share or is_markup or _DAYS.search(sum_) or _NUMBER.fullmatch(sum_):
        return None
    return evaluate(sum_)


def _corrected(written: str, value: Fraction, claims_equality: bool, has_unit: bool) -> str | None:
    number = _NUMBER.fullmatch(written)
    claimed = evaluate(written.rstrip("\\%") if number else written)
    if not claimed or not value:
        return None
    # "a / b = 25%" and "a / b * 100 = 25%" are both usual.
    readings = [value, value * 100] if number and number[6] else [value]
    true = min(readings, key=lambda reading: abs(reading - claimed))
    miss = abs(true - claimed)
    is_shifted = any(abs(claimed * by - true) <= abs(true) / 50 for by in (10, Fraction(1, 10)))
    if miss > _NEAR * abs(true) and (has_unit or not is_shifted):
        return None
    if not number:
        first = _NUMBER.match(written)
        is_running_total = first and evaluate(first[0]) == value  # As in "5 + 3 = 8 + 1 = 9".
        is_right = is_running_total or miss <= _CLOSE_ENOUGH * abs(true)
        return None if is_right else "-" * (true < 0) + _digits(true, 4, "," in written)
    places = len(number[5] or "")
    if miss <= Fraction(1, 2 * 10 ** max(places, 2 * claims_equality)):
        return None
    if miss < 1 and written.replace(",", "").isdecimal():
        return None  # It may count whole things: 3 with a remainder, or 4 buses for 3.25.
    digits = _digits(true, max(2, places), "," in written)
    return f"{number[1]}{number[2]}{number[3]}{digits}{number[6] or ''}"


def _digits(value: Fraction, places: int, is_grouped: bool) -> str:
    exact = _DIGITS.divide(Decimal(abs(value.numerator)), value.denominator)
    if exact < 1:
        places = max(places, 1 - exact.adjusted())
    scaled = exact.scaleb(places, _DIGITS).to_integral_value(ROUND_HALF_UP)
    text = format(scaled.scaleb(-places, _DIGITS), f"{',' * is_grouped}.{places}f")
    return text.rstrip("0").rstrip(".")
