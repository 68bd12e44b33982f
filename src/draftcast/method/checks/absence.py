"""Values that stand where the input has none."""

import asyncio
import re

from draftcast.constraints.shapes import String, encode
from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Absent, Replace, Retry, Verdict
from draftcast.method.drafted_value import json_values
from draftcast.method.select import PROSE_WORDS
from draftcast.values.locating import Locator
from draftcast.values.numbers import NUMERAL, in_words
from draftcast.values.source import Source
from draftcast.values.words import means_nothing

_WORDS_COMPARED = 50
_SHORTEST_STEM = 4  # Letters of a label whose plural stands for it.
# Numbers whose English word is proof enough. "One", like "null" or "once", is mostly no number.
_SPELT = {0, *range(2, 101)}


async def placeholder(case: Case) -> Verdict | None:
    """`"null"` or `"N/A"`, where the text does not say just that."""
    text, place = case.text, case.place
    if text is None or not (means_nothing(text) or (not text.strip() and place.is_nullable)):
        return None
    mention = f'"{text}"' if text in ("", "null") else text  # A request to use null means JSON's.
    # Where null is allowed, it says the same as a "none" in another case would.
    flags = re.ASCII if case.may_be_absent else re.ASCII | re.IGNORECASE
    pattern = re.compile(rf"(?<![\w-]){re.escape(mention)}(?![\w-])", flags)
    if pattern.search(case.source.text) or pattern.search(place.description):
        return None
    may_be_meant = text.casefold() == "na" or not (case.may_be_absent or text == "null")
    if may_be_meant and not await case.is_extraction():
        return None  # "None" can be a true answer, and Na is sodium.
    return await said_to_be_absent(case, case.field.text)


async def said_to_be_absent(case: Case, said: str) -> Verdict | None:
    if not (case.may_be_absent or case.is_last_try) and said.strip('"') == "...":
        return Retry("it needs a value")  # It has only copied the dots of our own instruction.
    if case.may_be_absent or await case.questions.purpose() != "invent":
        return Absent(f"the model gives {said or 'none'}")
    return None if case.is_last_try else Retry("it needs a value")


async def unstated(case: Case) -> Verdict | None:
    """Passages are chosen for being about a field, and a model takes that for a yes."""
    if case.field.value is not True or False not in case.place.labels or case.draft.is_generated:
        return None
    if not case.task.has_passages or not await case.is_extraction():
        return None
    if await case.questions.is_stated(case.name) is not False:
        return None
    detail = "the model says that the passages do not state it"
    return Absent(detail) if case.may_be_absent else Replace("false", "rescored", detail)


async def unwritten(case: Case) -> Verdict | None:
    """Where the examples' numbers all stand in their texts, one that does not needs a sure yes."""
    if case.number is None or not case.may_be_absent or case.draft.is_generated:
        return None
    if not case.task.pool.is_written(case.field.path) or _is_in_input(case):
        return None
    if await asyncio.to_thread(Locator(case.source.text).locate, case.number):
        return None  # It stands there in words.
    if await case.questions.applies(case.name, case.field.text):
        return None
    return Absent(f"{case.field.text} is not in the text, as the examples' numbers are")


async def filled_in(case: Case) -> Verdict | None:
    """A drafted call may have a gap or a variable, where the mask then demands a value."""
    field = case.field
    has_call = case.draft.is_generated and '"arguments"' in case.draft.answer
    if case.may_be_absent or not (has_call and case.task.is_argument(field.path)):
        return None
    is_short = case.text and len(case.text.split()) < PROSE_WORDS
    if not (is_short or case.number is not None) or _is_in_input(case):
        return None
    # JSON has spellings of its own, such as 1e-9 and escapes.
    drafted = (encode(value) for value, _, _ in json_values(case.draft.answer))
    if case.with_draft.holds(field.value) or any(encode(field.value) in text for text in drafted):
        return None
    if await case.questions.is_given(case.name) is not False:
        return None
    return Absent(f"neither the request nor the draft gives {field.text}")


async def invented(case: Case) -> Verdict | None:
    field, questions = case.field, case.questions
    if field.value in (None, [], {}, "") or _is_in_input(case):
        return None
    if case.text and case.task.pool.is_supplied(field.path):
        return None  # The examples have values there that their texts lack.
    if case.may_be_absent and await _is_no_copy(case):
        return Absent(f"{field.text} is not in the text, from which it is to be copied")
    is_prose = len(str(field.value).split()) >= PROSE_WORDS
    if is_prose and _is_about_the_input(case):
        return None
    if not case.may_be_absent:
        # A label is a judgement, prose is the model's own, and a sum has its working.
        is_own = field.is_label or is_prose or _has_working(case)
        if is_own or not await case.is_extraction(surely=True):
            return None
    is_item = any(isinstance(step, int) for step in field.path[-1:])
    is_argument = case.task.is_argument(field.path) and case.may_be_absent and not is_prose
    # In a list, or where the schema suggests it, that some value is given says nothing of this one.
    is_one_of_many = is_item or (case.text and Source(case.place.description).holds(field.value))
    # A text implies a flag or an option, and a model then denies that it gives one.
    if is_one_of_many or is_argument or field.value is True:
        is_given = await questions.applies(case.name, field.text)
    else:
        # A name such as `issued` does not say what to look for.
        kinds = [shape.meaning for shape in case.place.shapes_of(String) if shape.meaning]
        is_given = await questions.is_given(f"a {kinds[0]} for {case.name}" if kinds else case.name)
    if is_given is not False:
        return None
    # Tags and a tool's optional arguments must rest on the input, whatever the request is.
    needs_grounds = is_argument or (field.is_label and is_item)
    purpose = await questions.purpose(surely=not (case.has_copies or needs_grounds))
    if purpose == "extract" or (needs_grounds and purpose == "answer"):
        return Absent(f"the model says that the text does not give {field.text}")
    return None


def _is_in_input(case: Case) -> bool:
    field, source, number = case.field, case.source, case.number
    names = [field.value, *(value.titles.get(field.text) for value in case.place.values)]
    if number is not None and number in _SPELT:
        names += in_words(int(number), is_english=True)
    if field.is_label and isinstance(field.value, str) and len(field.value) >= _SHORTEST_STEM:
        names += [f"{field.value}s", f"{field.value}es"]
    return any(map(source.holds, names)) or bool(case.text and source.spelling(case.text))


def _has_working(case: Case) -> bool:
    """In the draft, or in a field such as `reasoning`. A number may be given as a string."""
    others = (one.value for one in case.fields if isinstance(one.value, str) and "=" in one.value)
    texts = [text for text in others if not case.source.holds(text)]
    if case.draft.text and "=" in case.draft.text:
        texts.append(case.draft.text)
    if case.number is not None:
        return bool(texts)
    results = (after for text in texts for after in re.findall(r"= ?\W{0,2}(\d[\d,.]*)", text))
    own = set(NUMERAL.findall(case.text or ""))
    return any(result.rstrip(",.") in own for result in results)


def _is_about_the_input(case: Case) -> bool:
    """A summary shares many of the input's words, and a made-up address next to none."""
    words = re.findall(r"\w{4,}", str(case.field.value))[:_WORDS_COMPARED]
    return 3 * sum(map(case.source.holds, words)) >= len(words) > 0


async def _is_no_copy(case: Case) -> bool:
    """Asked whether a text gives a country, a model says yes to one that it can infer."""
    text = case.text
    if not text or not case.place.takes_any_text or len(text.split()) >= PROSE_WORDS:
        return False
    if case.draws_on_input(text):
        return False  # It may be a rewording.
    if case.is_shown_as_copy is not None:
        return case.is_shown_as_copy
    is_to_be_copied = await case.questions.is_to_be_copied(case.name, surely=True)
    return bool(is_to_be_copied) and await case.is_extraction()
