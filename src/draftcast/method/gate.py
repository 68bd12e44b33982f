"""Lets an output made without a draft stand, or stops it as soon as a draft would help.

A draft helps where a value has to be worked out, and gains less where it is only copied. So
a value is judged by how sure the model was of it, and by whether the conversation holds it.
"""

import re
from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Constraint
from draftcast.method.output import Output
from draftcast.method.select import PROSE_WORDS
from draftcast.record import Field
from draftcast.values.numbers import NUMERAL, numbers_in
from draftcast.values.source import Source

# A value is unsure below this confidence. docs/method.md says how these were chosen.
_NEW_NUMBER = 0.75
_COMPUTED_FIELD = 0.95
_CALL = 0.75
_CHOICE = 0.65
_COPIED_NUMBER = 0.6
_SECOND_READING = 0.5  # A brief draft mends less than working does.
_NEW_TEXT = 0.25
_ARITHMETIC = re.compile(r"\d\W{0,2}\s?[+*/x×÷=-]\s\W?\d|=\s?\W?\d")  # noqa: RUF001


@dataclass(frozen=True)
class Doubt:
    reason: str
    needs_working: bool = True  # If not, reading the text once more will do.


class Gate:
    def __init__(self, constraint: Constraint[Any], source: Source) -> None:
        self._constraint = constraint
        self._source = source
        self._has_several_numbers = len(set(NUMERAL.findall(source.text))) > 1

    def doubt(self, changed: list[Field], output: Output) -> Doubt | None:
        """Asked after each token, with the fields that it has changed."""
        if not output.has_logprobs:
            return Doubt("the engine does not say how sure the model is")
        for field in changed:
            text, confidence = field.text.strip('"'), field.confidence or 0.0
            if self._is_unsure(field, text, confidence):
                needs_working = self._needs_working(field, text)
                if needs_working or confidence < _SECOND_READING:
                    reason = f"the model is unsure of {field.pointer or 'the answer'}"
                    return Doubt(reason, needs_working)
        return None

    def _is_unsure(self, field: Field, text: str, confidence: float) -> bool:
        if self._constraint.kind == "grammar":
            return confidence < _NEW_NUMBER
        if not field.is_whole:
            return False
        if self._shows_working(text):
            return True
        if self._is_extra(field):
            return False
        if field.is_label:
            return confidence < _CHOICE
        if len(text.split()) >= PROSE_WORDS:
            return False
        if self._is_new_quantity(text) and self._has_several_numbers:
            # It may be computed, and some models are all but sure of a wrong sum.
            return self._is_whole_answer(field) or confidence < _COMPUTED_FIELD
        if isinstance(field.value, str) and self._source.holds(field.value):
            return False
        if NUMERAL.search(text):
            if self._has_new_number(text):
                return confidence < _NEW_NUMBER
            # Doubt over the only number there is can only be about its spelling.
            return confidence < _COPIED_NUMBER and self._has_several_numbers
        return confidence < _NEW_TEXT

    def _has_new_number(self, text: str) -> bool:
        return any(self._source.numbers.isdisjoint(numbers_in(n)) for n in NUMERAL.findall(text))

    def _shows_working(self, text: str) -> bool:
        """Sums inside a string show that the model needs room to work."""
        has_sums = len(text.split()) > 2 and _ARITHMETIC.search(text)
        return bool(has_sums and self._has_new_number(text))

    def _needs_working(self, field: Field, text: str) -> bool:
        return (
            self._is_whole_answer(field) or self._is_new_quantity(text) or self._shows_working(text)
        )

    def _is_new_quantity(self, text: str) -> bool:
        """A date or a code, with its several numbers, is not one."""
        return len(NUMERAL.findall(text)) == 1 and self._has_new_number(text)

    def _is_whole_answer(self, field: Field) -> bool:
        required = (self._constraint.place(field.path[:n]).required for n in range(len(field.path)))
        return all(len(set(keys)) < 2 for keys in required)

    def _is_extra(self, field: Field) -> bool:
        """Whether it is optional beside required keys. No reasoning settles a guess at those."""
        return any(
            isinstance(step, str)
            and (required := self._constraint.place(field.path[:depth]).required)
            and step not in required
            for depth, step in enumerate(field.path)
        )


class CallGate(Gate):
    """Where the model may call a tool or reply, only an evident call stands without a draft.

    Under the mask small models call whatever they are asked, but waver over values that they have
    to invent. In a draft they often answer by themselves, or forget the second call.
    """

    _copies = False

    def doubt(self, changed: list[Field], output: Output) -> Doubt | None:
        doubt = super().doubt(changed, output)
        if not doubt and output.has_ended and not self._copies:
            return Doubt("the call takes nothing from the request")
        return doubt

    def _is_unsure(self, field: Field, text: str, confidence: float) -> bool:
        if field.is_whole and field.path[2:3] == ("arguments",):
            self._copies |= self._is_copied(text)
        return field.path[:1] != ("calls",) or confidence < _CALL

    def _needs_working(self, field: Field, text: str) -> bool:
        return True  # The draft has to decide whether to call at all.

    def _is_copied(self, text: str) -> bool:
        if NUMERAL.search(text):
            return not self._has_new_number(text)
        return len(text) > 1 and self._source.holds(text)
