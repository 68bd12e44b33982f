"""Converts what a model wants to write to the type of the place where it stands."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from draftcast.constraints.places import Place
from draftcast.constraints.shapes import Array, Number, String, encode
from draftcast.values import dates, numbers
from draftcast.values.words import letters, means_nothing

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_CODE = re.compile(r"(?=.*\d)(?!.*[a-z]{3}).*")
_INITIALS = re.compile(r"(?:[^\W\d]\.){2,}")
_SHORTEST_CODE = 5  # 10-15 is a range.
_TEMPORAL = {"date": dates.dates, "date-time": dates.date_times, "time": dates.times}

# One meaning, as the JSON texts that spell it, the closest first.
Reading = list[str]


@dataclass(frozen=True)
class Wanted:
    text: str
    is_quoted: bool = False
    is_closed: bool = True  # If not, the model stopped inside its quotes.

    def __str__(self) -> str:
        return encode(self.text) if self.is_quoted else self.text

    @classmethod
    def read(cls, written: str) -> Self:
        with suppress(ValueError):
            if written.startswith('"'):
                return cls(json.loads(written), is_quoted=True)
        return cls(written)


def readings(wanted: Wanted, place: Place) -> list[Reading]:
    """Each thing that it can mean there. Bounds, lengths and patterns are not yet applied."""
    text = wanted.text.strip()
    if labels := _labels(text, place):
        return [labels]
    if means_nothing(text) and not (wanted.is_quoted and place.takes_any_text):
        return [["null", "[]"] if place.shapes_of(Array) else ["null"]]
    quantities = numbers.quantities(text)
    if place.takes_numbers and quantities and not (wanted.is_quoted and place.takes_any_text):
        if all(shape.integer for shape in place.shapes_of(Number)):
            quantities = [q for q in quantities if q == q.to_integral_value()] or quantities
        spelt = map(numbers.spellings, quantities)
        return [[*each, *map(encode, each)] for each in spelt]
    if not wanted.is_quoted and text.startswith(("[", "{")):
        return []  # A list or an object is no spelling of a string.
    found: list[Reading] = []
    for shape in place.shapes_of(String):
        if shape.meaning in _TEMPORAL:
            found += [[encode(iso)] for iso in _TEMPORAL[shape.meaning](text)]
        else:
            found.append(list(map(encode, _spellings(wanted.text, shape))))
    return [list(each) for each in dict.fromkeys(map(tuple, found))] or _leading_label(text, place)


def _spellings(text: str, shape: String) -> list[str]:
    """The same letters and digits, for a pattern that wants another case or fewer marks.

    Only a code means the same without its marks, and words are never run together to save room.
    """
    quantities = numbers.quantities(text)
    is_code = bool(_CODE.fullmatch(text)) and len(letters(text)) >= _SHORTEST_CODE
    is_code |= bool(_INITIALS.fullmatch(text))
    forms = [text, text.strip()]
    if is_code or (shape.patterns and len(text) <= (shape.longest or len(text))):
        forms.append("".join(text.split()))
    if quantities and numbers.NUMERAL.fullmatch(text.strip(" .$")):
        # A pattern is as good as a type at telling 1,080 from 1.08. Without marks, 2.5 is 25.
        forms += [spelling for quantity in quantities for spelling in numbers.spellings(quantity)]
    elif is_code and not quantities:
        forms.append("".join(filter(str.isalnum, text)))
    cased = (case(form) for form in forms for case in (str, str.upper, str.lower, str.title))
    return list(dict.fromkeys(cased))


def _labels(text: str, place: Place) -> Reading:
    named = list(_names(place))
    exact = [label for name, label in named if name == text]
    # Signs can be all that tells labels apart, as in C and C++.
    for key in (str.casefold, _word_key):
        exact = exact or [label for name, label in named if key(name) == key(text) != ""]
    if not exact and len(quantities := numbers.quantities(text)) == 1:
        spelt = numbers.spellings(quantities[0])
        exact = [label for name, label in named if name in spelt]
    return exact if len(set(exact)) == 1 else []


def _word_key(text: str) -> str:
    return "" if re.search(r"[+#<>=]|\d\W\d|^-|-$", text) else letters(text)


def _leading_label(text: str, place: Place) -> list[Reading]:
    """A label that chat follows, as in `Yes, it is`."""
    head = re.match(r"(.+?)(?:[,.;:!](?!\w)| [-(])", text)
    labels = _labels(head[1], place) if head else []
    return [labels] if labels else []


def _names(place: Place) -> Iterator[tuple[str, str]]:
    """Each way to name a label, and that label as JSON."""
    for label in place.labels:
        if isinstance(label, bool):
            yield from (
                (word, encode(label)) for word, value in _BOOLEANS.items() if value == label
            )
        elif label is not None:
            yield str(label), encode(label)
    yield from ((title, label) for value in place.values for label, title in value.titles.items())
