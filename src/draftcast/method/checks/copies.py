"""Values that changed on their way from the input or the draft."""

import asyncio
import json
import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from rapidfuzz import fuzz

from draftcast.constraints.places import Place
from draftcast.constraints.shapes import Number, Object, String, encode
from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Refuse, Replace, Retry, Verdict
from draftcast.values.dates import latest_dates
from draftcast.values.mentions import whole_date
from draftcast.values.numbers import (
    SIGNED,
    amounts,
    quantities,
    scales_named,
    spellings,
    written_numbers,
)
from draftcast.values.source import Source
from draftcast.values.words import letters

_OFFERED = 8
_LONGEST_QUOTED = 10_000  # Characters. A mask of every part of a text takes time to build.
_ALIKE = 50  # Per cent. Words that are less like the value are another answer.
_CELLS = re.compile(r"[|\t]|\S[,;]\S")
_UNITS = (100, 1000)  # As cents and grams are.
_LETTERS_TO_A_SLIP = 8  # Less strict than usual, as the draft and the input must both agree.


async def misspelt(case: Case) -> Verdict | None:
    """A model that is copying adds blanks, drops commas and forgets to escape backslashes."""
    text, source = case.text, case.source
    if not text or not case.place.takes_any_text:
        return None
    if (literal := source.unescaped(text)) != text:
        return Replace(encode(literal), "escaped", "its backslashes were kept as text")
    spelling = None if " ".join(text.split()) in source.joined else source.spelling(text)
    if spelling and "\n" in spelling and "\n" not in text:
        spelling = " ".join(spelling.split())
    if spelling is None or spelling == text or _is_other_text(text, spelling):
        return None
    is_spacing = "".join(text.split()) == "".join(spelling.split())
    # The request may be to correct just these slips.
    if not await case.is_to_be_copied(surely=not is_spacing, from_input=not is_spacing):
        return None
    return _as_in_input(case, spelling)


async def reformatted(case: Case) -> Verdict | None:
    """Unasked, a model writes dates in its own format, and may swap the day and the month."""
    text, source = case.text, case.source
    if not text or not case.place.takes_any_text or not (days := whole_date(text)):
        return None
    if text in source.joined or case.place.shapes_of(Number):  # That is no field for text.
        return None
    written = await asyncio.to_thread(source.spellings_of, days)
    if len(written) != 1 or not await case.is_to_be_copied(surely=True, from_input=True):
        return None
    return _as_in_input(case, written.pop())


async def reworded(case: Case) -> Verdict | None:
    """Examples show that the field is a copy, and yet a model writes 8:00PM for 8pm."""
    text, source = case.text, case.source
    if not text or not case.place.takes_any_text or not case.is_shown_as_copy:
        return None
    if source.holds(text) or not case.draws_on_input(text):
        return None  # The second may be made up, which is for another check to say.
    if len(own := case.task.pool.own_text(case.task.conversation)) > _LONGEST_QUOTED:
        return None
    words = await case.questions.words_that_give(case.name, own, case.draft)
    is_alike = words and source.holds(words) and fuzz.ratio(letters(words), letters(text)) >= _ALIKE
    return _as_in_input(case, words) if words and is_alike else None


async def ambiguous(case: Case) -> Verdict | None:
    """`25.000` is valid JSON, and may yet be twenty-five thousand.

    A bare 25 may be that numeral, cut short by a server's mask, or have nothing to do with it.
    """
    is_copy = re.search(r"\.\d{3}\Z", case.field.text)
    if not case.number or not (numeral := case.source.ambiguous_numeral(case.number)):
        return None
    if not is_copy and not case.with_draft.ambiguous_numeral(case.number):
        return None  # The draft has worked it out.
    sign = "-" * case.field.text.startswith("-")
    options = [sign + spellings(amount)[-1] for amount in amounts(numeral)]
    if is_copy:
        verdict = await settled(case, numeral, options)
        return verdict if isinstance(verdict, Replace) and verdict.text == options[0] else None
    question = f"Which number is right for {case.name}?"
    chosen = await case.questions.which(question, {x: x for x in options}, case.draft)
    detail = f"{numeral} was read as {chosen}"
    return Replace(options[0], "respelled", detail) if chosen == options[0] else None


async def settled(case: Case, written: str, options: list[str]) -> Verdict:
    """Unless the numbers around it tell, the model chooses among a spelling's readings."""
    plain = {_in_words(option): option for option in options}
    question = f"What does {written} mean here, as {case.name}?"
    numeral = written.strip('"-$')
    grouped = [o for o in options if o.strip('"-') == numeral.replace(",", "")]
    chosen = grouped[0] if grouped and case.with_draft.groups_with_commas(numeral) else None
    if chosen := chosen or await case.questions.which(question, plain, case.draft):
        return Replace(chosen, "respelled", f"{written} was read as {chosen}")
    return Refuse(written, f"which may be {' or '.join(plain)}")


async def lost(case: Case) -> Verdict | None:
    """The projection copies: a value that neither the draft nor the input has is a slip."""
    drafted, value = case.draft.source, case.field.value
    if not drafted or case.draft.is_truncated or case.source.holds(value):
        return None
    if case.number is None and drafted.holds(value):
        return None
    chosen, offered = None, []
    if case.number is not None and not _holds(drafted, case.number):
        scales = scales_named(f"{case.name} {case.source.text}")
        is_whole = case.number == int(case.number)  # 67.669 is more often a slip for 67,669.
        if is_whole and any(case.number * scale in drafted.numbers_as_meant for scale in scales):
            return None  # It is given in the unit that was asked for.
        found = [n for numeral in SIGNED.findall(drafted.text) for n in quantities(numeral)[:1]]
        offered = list(dict.fromkeys(spellings(n)[-1] for n in reversed(found)))
    elif case.text and any(shape.meaning == "date" for shape in case.place.shapes_of(String)):
        offered = list(map(encode, await asyncio.to_thread(latest_dates, drafted.text, _OFFERED)))
    elif case.text and (spelling := drafted.spelling(case.text, _LETTERS_TO_A_SLIP)):
        chosen = encode(spelling) if case.source.holds(spelling) else None
    if offered:
        options = {_in_words(text): text for text in offered[:_OFFERED]} | {"none of these": ""}
        question = f"Which {'date' if case.text else 'number'} does your answer above give as"
        chosen = await case.questions.which(f"{question} {case.name}?", options, case.draft)
    return (
        Replace(chosen, "kept", f"the draft has {chosen}, not {case.field.text}")
        if chosen
        else None
    )


async def misplaced(case: Case) -> Verdict | None:
    """Given a list of allowed keys, a model tends to take them in turn."""
    *outer, key = case.field.path or [0]
    if not isinstance(key, str) or case.is_last_try or case.source.holds(key):
        return None
    objects = case.task.constraint.place(tuple(outer)).shapes_of(Object)
    if not any(key in Place((name,)).labels for shape in objects for name, _ in shape.free):
        return None
    is_right = await case.questions.applies(encode(key), case.field.text)
    return Retry("this value belongs under another key") if is_right is False else None


def _is_other_text(text: str, spelling: str) -> bool:
    """The same letters make a code and a word, as OR and or do, or two cells of a table."""
    is_code = re.fullmatch("[A-Z]{2}", text) and spelling.islower()
    return bool(is_code or (_CELLS.search(spelling) and not re.search(r"[,;|\t]", text)))


def _as_in_input(case: Case, spelling: str) -> Replace:
    detail = f"{case.field.text} was spelt as the input has it"
    return Replace(encode(spelling), "respelled", detail)


def _holds(draft: Source, number: Decimal) -> bool:
    """Rounded, scaled by its own word or `%`, or a fraction in a smaller unit, it is the same."""
    half = Decimal(5).scaleb(min(0, int(number.normalize().as_tuple().exponent)) - 1)
    converted = {x for unit in _UNITS if (x := number / unit) % 1}
    converted |= {number * 100} if "%" in draft.text else set()
    if any(abs(x - number) <= half or x in converted for x in draft.numbers_as_meant):
        return True
    scaled = (own for _, end, own in written_numbers(draft.text) if draft.text[end - 1].isalpha())
    return any(number in own for own in scaled)


def _in_words(spelling: str) -> str:
    value = str(json.loads(spelling, parse_float=str, parse_int=str))
    with suppress(ValueError):
        if "-" in value[1:]:
            moment = datetime.fromisoformat(value)
            return f"{moment.day} {moment:%B %Y}"
    return value
