"""Numbers that were copied from the wrong line of a form.

Writing a number, the model must choose by its digits, which say nothing. Quoting a line, it
chooses by the words that begin it.
"""

import re

from draftcast.constraints.shapes import Number
from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Replace, Verdict
from draftcast.values.numbers import NUMERAL, amounts, numbers_in, spellings

_SURE = 0.9
_FEWEST, _MOST = 4, 100  # Lines with a number.
_LONGEST = 120  # Characters. A longer line is prose.
_AMOUNT = re.compile(rf"(-\W?)?({NUMERAL.pattern})(\s?%)?")


async def misread(case: Case) -> Verdict | None:
    field, number = case.field, case.number
    is_named = field.path and all(isinstance(step, str) for step in field.path)
    if number is None or not is_named or case.draft.text is not None:
        return None
    if field.chance is None or field.chance >= _SURE:
        return None
    stripped = (line.strip() for line in case.source.text.splitlines())
    lines = list(dict.fromkeys(x for x in stripped if len(x) <= _LONGEST and NUMERAL.search(x)))
    if not _FEWEST <= len(lines) <= _MOST or not any(number in numbers_in(x) for x in lines):
        return None
    line = await case.questions.line_that_gives(case.name, lines, case.draft)
    if not line or number in numbers_in(line):
        return None
    # A rate beside an amount is no rival to it. Any other second number or reading leaves a doubt.
    match [(found[1], amounts(found[2])) for found in _AMOUNT.finditer(line) if not found[3]]:
        case [(None, (amount,))] if any(s.admits(amount) for s in case.place.shapes_of(Number)):
            if await case.is_extraction():
                detail = f"the model quotes the line {line!r} for it, and not one with {field.text}"
                return Replace(spellings(amount)[-1], "rescored", detail)
    return None
