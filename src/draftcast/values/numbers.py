"""Numbers in any locale's marks, with the units and words around them."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache

from unicode_rbnf import RbnfEngine

# One locale for each way of marking groups and decimals.
_MARKINGS = ("en", "de", "fr", "de_CH", "en_IN")
_LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt", "da", "pl", "ru", "tr", "id", "zh", "ja")
_BLANKS = " _\u00a0\u2009\u202f"
_ONE_MARK = str.maketrans("\u2019\u066c\u066b" + _BLANKS, "',." + "\u202f" * len(_BLANKS))
_DIGITS = r"\d+(?:[.,'\u2019\u066b\u066c]\d+)*"
_GROUPED_BY_BLANKS = rf"\d{{1,3}}(?:[{_BLANKS}]\d{{3}}(?!\d))+(?:[.,]\d+)?"
NUMERAL = re.compile(_DIGITS)
SIGNED = re.compile(rf"(?:(?<![^\s(=])-\W?)?{_DIGITS}")
_QUANTITY = re.compile(
    rf"(?P<before>\D{{0,12}}?)(?P<numeral>{_GROUPED_BY_BLANKS}|{_DIGITS}|\.\d+)"
    r"(?:[eE](?P<exponent>[+-]?\d{1,2})|/(?P<divisor>[1-9]\d{0,8}))?(?P<after>\D*)"
)
_VULGAR = re.compile(r"\s?([¼-¾⅐-⅞])")
_MINUS = re.compile(r"(?<!\w)(?:[-\u2212\u2013]|(?i:minus|negative)\b)")
_NEGATION = re.compile(r"(?:(?<!\w)[-\u2212\u2013]|\()[^\w\s(]?\Z")
_UNIT = re.compile(r"\s?(%|[^\W\d]+)")
_LONGEST = 100


@lru_cache(4096)
def amounts(numeral: str) -> tuple[Decimal, ...]:
    """What digits and marks can mean, largest first: `25.000` is 25000 or 25."""
    if len(numeral) > _LONGEST:
        return ()
    if numeral.isdecimal():
        return (Decimal(numeral),)
    from babel.numbers import NumberFormatError, parse_decimal  # Slow to import.

    plain = "".join(str(unicodedata.decimal(c, c)) for c in numeral.translate(_ONE_MARK))
    found = []
    for locale in _MARKINGS:
        with suppress(NumberFormatError, ArithmeticError):
            found.append(parse_decimal(plain, locale, strict=True))
    if not found and "\u202f" in plain:  # Blanks group digits beside a decimal point too.
        return amounts(plain.replace("\u202f", ","))
    return tuple(sorted(dict.fromkeys(found), reverse=True))


def quantities(text: str) -> list[Decimal]:
    """What a text that is one quantity can mean: `RM 1,080.50`, `3/4`, `1.5 million`."""
    found = _QUANTITY.fullmatch(text.strip())
    if not found:
        return []
    before, after = found["before"], found["after"]
    values = [
        a.scaleb(int(found["exponent"] or 0))
        for a in amounts(re.sub(r"^\.", "0.", found["numeral"]))
    ]
    if divisor := int(found["divisor"] or 0):
        values = [value / divisor for value in values if (value / divisor) * divisor == value]
    if sign := _VULGAR.match(after):
        share = Decimal(str(unicodedata.numeric(sign[1])))
        values, after = [v + share for v in values if share == round(share, 3)], after[sign.end() :]
    # A field may be in millions already. Brackets, or the dash of EUR-5, may not be a minus.
    if (word := re.match(r"\s*([^\W\d]+)", after)) and (scale := _scale(word[1])):
        values = [*(value * scale for value in values), *values]
    if _MINUS.search(before):
        return [value.copy_negate() for value in values]
    if ("(" in before and ")" in after) or before.endswith("-") or after == "-":
        return [*(value.copy_negate() for value in values), *values]
    return values


def numbers_in(text: str) -> set[Decimal]:
    """Every reading of every number in a text, without signs."""
    found: set[Decimal] = set()
    for numeral in {*NUMERAL.findall(text), *re.findall(_GROUPED_BY_BLANKS, text)}:
        # What no locale reads as one number, as 3.4.2025 or 1,2,3, is several.
        found.update(amounts(numeral) or map(Decimal, re.findall(r"\d+", numeral)))
    return found


def written_numbers(text: str) -> Iterator[tuple[int, int, list[Decimal]]]:
    """Where each number starts and ends, and what it can mean: with its sign, scale or `%`."""
    grouped = list(re.finditer(_GROUPED_BY_BLANKS, text))
    for numeral in (*grouped, *NUMERAL.finditer(text)):
        (start, end), meanings = numeral.span(), list(amounts(numeral[0]))
        if not meanings:
            for digits in re.finditer(r"\d{1,100}", numeral[0]):
                yield start + digits.start(), start + digits.end(), [Decimal(digits[0])]
            continue
        yield start, end, meanings
        if unit := _UNIT.match(text, end):
            scale = Decimal("0.01") if unit[1] == "%" else _scale(unit[1])
            if scale:
                yield start, unit.end(), [number * scale for number in meanings]
        if sign := _NEGATION.search(text, max(0, start - 4), start):
            is_closed = sign[0][0] == "(" and text[end : end + 1] == ")"
            yield sign.start(), end + is_closed, [-number for number in meanings]


@cache
def in_words(number: int, *, is_english: bool) -> list[str]:
    """In English, or in the other languages. Their short words are too often English ones."""
    if is_english:
        return [_speller("en").format_number(number).text]
    spelt = (_speller(language).format_number(number) for language in _LANGUAGES[1:])
    words = dict.fromkeys(word for each in spelt for word in each.text_by_ruleset.values())
    return [word for word in words if len(word) > 3 or not word.isascii()]


_speller = cache(RbnfEngine.for_language)


def scales_named(text: str) -> set[int]:
    """As a unit: "in thousands", or `sales_millions`. "A thousand people" names none."""
    words = re.findall(r"(?:\b[ie]n |_)([^\W\d_]{6,})", text, re.IGNORECASE)
    stems = {word[:end] for word in words for end in (None, -1)}
    return set(filter(None, map(_scale, stems)))


def _scale(word: str) -> int | None:
    return _scales().get(word.casefold())


def spellings(number: Decimal) -> list[str]:
    """In JSON's notation, with and without the zeros that it was written with."""
    plain = format(number, "f")
    return list(dict.fromkeys([plain, plain.rstrip("0").rstrip(".") if "." in plain else plain]))


@cache
def _scales() -> dict[str, int]:
    from babel import Locale

    scales = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
    scales |= {"dozen": 12, "hundred": 100, "lakh": 10**5, "crore": 10**7}
    for language in _LANGUAGES:
        for forms in Locale(language).compact_decimal_formats.values():
            for size, form in (pair for plural in forms.values() for pair in plural.items()):
                if (word := re.fullmatch(r"0\s?([^\W\d]+)\W*", form.pattern)) and (
                    len(word[1]) > 1 or not word[1].isascii()
                ):
                    scales.setdefault(word[1].casefold(), int(size))
    return scales
