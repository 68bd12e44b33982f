"""Values that the constraint has put in place of the model's own."""

import asyncio
import re
from decimal import Decimal

from draftcast.constraints.shapes import Number, String, encode
from draftcast.engines.protocol import Intervention
from draftcast.method.checks.absence import invented, said_to_be_absent
from draftcast.method.checks.case import Case
from draftcast.method.checks.copies import settled
from draftcast.method.checks.verdicts import Absent, Refuse, Replace, Retry, Verdict
from draftcast.method.questions import name_of
from draftcast.values.numbers import quantities
from draftcast.values.readings import Reading, Wanted, readings
from draftcast.values.words import letters, means_nothing


async def overridden(case: Case, override: Intervention) -> Verdict | None:
    """The engine has seen the mask keep the model from writing what it wanted."""
    field, source = case.field, case.source
    if override.wanted is None:
        if source.holds(field.value):
            return Replace(field.text, "ended", override.detail)
        return None if case.is_last_try else Retry(override.detail)
    wanted = Wanted.read(override.wanted)
    meanings = await asyncio.to_thread(readings, wanted, case.place)
    is_in_input = source.holds(wanted.text) or source.holds_quantity(wanted.text)
    if len(meanings) > 1:
        return await settled(case, str(wanted), [_spelt(case, each) for each in meanings])
    is_nothing = means_nothing(wanted.text) or not wanted.text.strip()
    if field.is_label and isinstance(field.value, str) and not (is_nothing and case.may_be_absent):
        return await _best_label(case, wanted, is_in_input)
    is_no = field.value is False or (field.value is True and case.task.has_passages)
    if is_nothing and is_no and False in case.place.labels and not case.may_be_absent:
        # A text seldom says that it lacks a thing. Its silence is all the grounds there can be.
        return Replace("false", "rescored", f"the model gives {wanted}, and so does not say yes")
    if is_nothing:
        return await said_to_be_absent(case, str(wanted))
    if respelling := _respelling(case, wanted.text):
        return Replace(respelling, "respelled", f"{wanted} was written as {respelling}")
    if is_in_input and meanings:
        return Refuse(str(wanted))
    purpose = await case.questions.purpose()
    is_wording = any(not shape.meaning for shape in case.place.shapes_of(String))
    is_remark = is_wording and purpose == "extract" and not case.draws_on_input(wanted.text)
    if is_remark and case.may_be_absent:
        return Absent(f"the model gives {wanted}, which is not in the text")
    if meanings and not is_wording and purpose != "invent":
        return Refuse(str(wanted), is_worked_out=True)
    if not case.is_last_try:
        return Retry(f"{wanted} is not allowed")
    is_free = purpose == "invent" or (is_wording and purpose == "answer")
    return None if is_free else Refuse(str(wanted))


async def misfiled(case: Case) -> Verdict | None:
    """Kept from a key of its own, a model puts the value under whichever key is left."""
    if not (bent := case.bent) or bent.value in (None, [], {}):
        return None
    name = name_of(bent.path, case.task.constraint.place(bent.path))
    if await case.questions.applies(name, bent.text) is not False:
        return None
    if await case.questions.purpose() == "invent":
        return None
    return Absent(f"the model meant {bent.text} for another key")


async def laundered(case: Case) -> Verdict | None:
    """A repair may pick another of the input's values, or reword one. It may not swap one."""
    before, field = case.rejected, case.field
    if not before or not case.source.holds(before.value) or case.source.holds(field.value):
        return None
    is_word = isinstance(before.value, str) and not any(map(str.isdigit, before.value))
    if is_word and field.value and await case.questions.means(before.text, field.text):
        return None
    return None if await case.questions.purpose() == "invent" else Refuse(before.text)


async def bent(case: Case) -> Verdict | None:
    """A model that knows the bounds, or a server's mask, bends a number without a trace."""
    shapes, source = case.place.shapes_of(Number), case.source

    def is_allowed(number: Decimal) -> bool:
        return any(shape.admits(number) for shape in shapes)

    if not any(shape.low or shape.high or shape.step for shape in shapes):
        return None
    if case.number is None or source.holds(case.field.value):
        return None
    negatives = [-number for number in source.numbers if f"-{number}" in source.text]
    if all(map(is_allowed, [*source.numbers, *negatives])) or not await case.is_extraction():
        return None
    given = await case.questions.number(case.name)
    if given is None or given.copy_abs() not in source.numbers or is_allowed(given):
        return None
    return Refuse(str(given))


async def _best_label(case: Case, wanted: Wanted, is_in_input: bool) -> Verdict:
    """The likeliest label will do for a judgement, but not for a value that the input names."""
    label, is_denial = case.field.text, letters(wanted.text) and means_nothing(wanted.text)
    if is_denial and case.field.path and await case.is_extraction():
        return Absent(f"the model gives {wanted}")
    is_extracted = case.field.path and is_in_input and await case.is_extraction()
    if is_extracted and await case.questions.means(str(wanted), label) is False:
        return Refuse(str(wanted))
    detail = f"{wanted} is no label, and {label} is the likeliest one"
    return await invented(case) or Replace(label, "rescored", detail)


def _spelt(case: Case, meaning: Reading) -> str:
    """As a string or as a number, whichever the mask has taken."""
    is_quoted = case.field.text.startswith('"')
    return ([text for text in meaning if text.startswith('"') == is_quoted] or meaning)[-1]


def _respelling(case: Case, wanted: str) -> str | None:
    """The same letters under the mask's own punctuation, or for a quote, the input's."""
    value = case.field.value
    has_signs = quantities(wanted) or re.search(r"\w[+#]", wanted)  # C++ is not C.
    if isinstance(value, str) and not has_signs and letters(wanted) == letters(value):
        return case.field.text
    is_quote = any(shape.is_quote for shape in case.place.shapes_of(String))
    return encode(quote) if is_quote and (quote := case.source.spelling(wanted)) else None
