"""`auto`: watches an attempt made without a draft, and abandons it when a draft would help.

A draft helps where a value has to be worked out, and gains less where it is only copied. So
a value is judged by how sure the model was of it, and by whether the conversation holds it.
"""

import re
from collections.abc import Sequence
from typing import Any

from draftcast.constraints import Constraint, pointer
from draftcast.constraints.scanner import Span
from draftcast.engines.protocol import Message, Rewind, Token
from draftcast.method.confidence import Reading
from draftcast.method.select import PROSE_WORDS

# A value is unsure below this confidence. docs/method.md says how these were chosen.
_NEW_NUMBER = 0.75
_COMPUTED_FIELD = 0.95
_CALL = 0.75
_CHOICE = 0.65
_COPIED_NUMBER = 0.6
_SECOND_READING = 0.5  # A brief draft mends less than working does.
_NEW_TEXT = 0.25
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_ARITHMETIC = re.compile(r"\d\W{0,2}\s?[+*/x×÷=-]\s\W?\d|=\s?\W?\d")  # noqa: RUF001


class UnsureError(Exception):
    """The attempt should give way to a draft. The message says why."""

    def __init__(self, reason: str, *, needs_working: bool = True) -> None:
        super().__init__(reason)
        self.needs_working = needs_working  # If not, a brief second reading will do.


class Watch:
    def __init__(self, constraint: Constraint[Any], messages: Sequence[Message]) -> None:
        self._constraint = constraint
        self._reading = Reading(constraint.kind == "json")
        self._source = _plain(" ".join(message.content for message in messages))
        self._numbers = _numbers(self._source)
        self._judged = 0

    def listen(self, event: Token | Rewind) -> None:
        self._reading.listen(event)
        if not self._reading.has_logprobs:
            raise UnsureError("the engine does not say how sure the model is")
        spans = self._reading.spans
        if isinstance(event, Rewind):
            self._judged = min(self._judged, max(0, len(spans) - 1))
        for span in spans[self._judged :]:
            # An open value is not read, or a long one would be read again for each token.
            written = bytes(self._reading.text[span.start : span.end or span.start])
            text = _plain(written.decode(errors="ignore").strip('"'))
            if self._is_unsure(span, written, text):
                needs_working = self._needs_working(span, text)
                if needs_working or self._reading.of(span) < _SECOND_READING:
                    reason = f"the model is unsure of {pointer(span.path) or 'the answer'}"
                    raise UnsureError(reason, needs_working=needs_working)
            self._judged += span.end is not None

    def _is_unsure(self, span: Span, written: bytes, text: str) -> bool:
        confidence = self._reading.of(span)
        if self._constraint.kind == "grammar":
            return confidence < _NEW_NUMBER
        if span.end is None:
            return False
        if self._shows_working(text):
            return True
        if len(text.split()) >= PROSE_WORDS or self._is_extra(span):
            return False
        if written in self._constraint.literals or written in (b"true", b"false", b"null"):
            return confidence < _CHOICE
        if self._is_new_quantity(text) and len(self._numbers) > 1:
            # It may be computed, and some models are all but sure of a wrong sum.
            return self._is_whole_answer(span) or confidence < _COMPUTED_FIELD
        if numbers := _numbers(text):
            if not numbers <= self._numbers:
                return confidence < _NEW_NUMBER
            # Doubt over the only number there is can only be about its spelling.
            return confidence < _COPIED_NUMBER and len(self._numbers) > 1
        return confidence < _NEW_TEXT and text not in self._source

    def _shows_working(self, text: str) -> bool:
        """Sums inside a string show that the model needs room to work."""
        has_sums = len(text.split()) > 2 and _ARITHMETIC.search(text)
        return bool(has_sums and _numbers(text) - self._numbers)

    def _needs_working(self, span: Span, text: str) -> bool:
        return (
            self._is_whole_answer(span) or self._is_new_quantity(text) or self._shows_working(text)
        )

    def _is_new_quantity(self, text: str) -> bool:
        """A date or a code, with its several numbers, is not one."""
        return len(_NUMBER.findall(text)) == 1 and not _numbers(text) <= self._numbers

    def _is_whole_answer(self, span: Span) -> bool:
        required = (self._constraint.required_at(span.path[:n]) for n in range(len(span.path)))
        return all(len(set(keys)) < 2 for keys in required)

    def _is_extra(self, span: Span) -> bool:
        """Whether it is optional beside required keys. No reasoning settles a guess at those."""
        return any(
            isinstance(step, str)
            and (required := self._constraint.required_at(span.path[:depth]))
            and step not in required
            for depth, step in enumerate(span.path)
        )


class CallWatch(Watch):
    """Where the model may call a tool or reply, only an evident call stands without a draft.

    Under the mask small models call whatever they are asked, but waver over values that they have
    to invent. In a draft they often answer by themselves, or forget the second call.
    """

    def __init__(self, constraint: Constraint[Any], messages: Sequence[Message]) -> None:
        super().__init__(constraint, messages[-1:])
        self._copies = False

    def listen(self, event: Token | Rewind) -> None:
        super().listen(event)
        if isinstance(event, Token) and not event.data and not self._copies:
            raise UnsureError("the call takes nothing from the request")

    def _is_unsure(self, span: Span, written: bytes, text: str) -> bool:
        if span.end is not None and span.path[2:3] == ("arguments",):
            self._copies |= self._is_copied(text)
        return span.path[:1] != ("calls",) or self._reading.of(span) < _CALL

    def _needs_working(self, span: Span, text: str) -> bool:
        return True  # The draft has to decide whether to call at all.

    def _is_copied(self, text: str) -> bool:
        if numbers := _numbers(text):
            return numbers <= self._numbers
        return len(text) > 1 and text in self._source


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _numbers(text: str) -> set[float]:
    return {float(number.replace(",", "")) for number in _NUMBER.findall(text)}
