"""Numbers that were copied from the wrong line of a form.

Writing a number, the model must choose by its digits, which say nothing. Quoting a line, it
chooses by the words that begin it. Between two lines that both name the field, its quote is no
better than its number.
"""

import re
from decimal import Decimal

from draftcast.constraints.shapes import Number
from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Replace, Verdict
from draftcast.values.locating import words_of_name
from draftcast.values.numbers import NUMERAL, amounts, numbers_in, spellings

_FEWEST, _MOST = 4, 100  # Lines with a number.
_LONGEST = 120  # Characters. A longer line is prose.
_RATE = re.compile(rf"{NUMERAL.pattern}\s?%")
_LAST = re.compile(rf"(?<![\d.,])({NUMERAL.pattern})(?: ?(?:[A-Z]{{2,3}}|[$€£¥]))?\Z")
_SIGN = re.compile(r"[-\u2212\u2013(]\D{0,4}\Z")


async def misread(case: Case) -> Verdict | None:
    """Only a plain amount at the end of a line replaces another, and with as many decimals."""
    field, number = case.field, case.number
    is_named = field.path and all(isinstance(step, str) for step in field.path)
    if number is None or number != Decimal(field.text) or not is_named:
        return None
    if case.draft.text is not None or not (words := words_of_name(str(field.path[-1]))):
        return None
    stripped = (line.strip() for line in case.source.text.splitlines())
    lines = list(dict.fromkeys(x for x in stripped if len(x) <= _LONGEST and NUMERAL.search(x)))
    naming = [line for line in lines if any(word in line.casefold() for word in words)]
    if not naming or not _FEWEST <= len(lines) <= _MOST:
        return None
    if any(number in numbers_in(line) for line in naming):
        return None
    if not (own := [amount for amount in map(_last_amount, lines) if amount == number]):
        return None
    line = await case.questions.line_that_gives(case.name, lines, case.draft)
    if not line or line not in naming or (amount := _last_amount(line)) is None:
        return None
    if abs(amount - number) < number / 100:
        return None  # They are one amount, before and after rounding.
    is_alone = len(NUMERAL.findall(_RATE.sub("", line))) == 1
    is_alike = any(each is not None and amount.same_quantum(each) for each in own)
    is_allowed = any(shape.admits(amount) for shape in case.place.shapes_of(Number))
    if not (is_alone and is_alike and is_allowed and await case.is_extraction()):
        return None
    detail = f"the model quotes the line {line!r} for it, and not one with {field.text}"
    return Replace(spellings(amount)[-1], "rescored", detail)


def _last_amount(line: str) -> Decimal | None:
    found = _LAST.search(line)
    readings = amounts(found[1]) if found and not _SIGN.search(line, 0, found.start()) else ()
    return readings[0] if len(readings) == 1 else None
