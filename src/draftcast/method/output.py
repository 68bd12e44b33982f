"""The one scan of an output: tokens in, a record for each field out."""

import json
import math
from contextlib import suppress
from typing import Any

from draftcast.constraints import Constraint, Scanner
from draftcast.constraints.scanner import WORD, Span
from draftcast.engines.protocol import Rewind, Token
from draftcast.files import whole_characters
from draftcast.record import Field


class Output:
    """A field's confidence is the masked probability of its least likely token.

    Only tokens with a letter or digit of the value count: layout is always uncertain.
    """

    def __init__(self, constraint: Constraint[Any]) -> None:
        self._constraint = constraint
        self._longest_literal = max(map(len, constraint.literals), default=0)
        self._restart([])

    def _restart(self, tokens: list[Token]) -> None:
        self._scanner = Scanner() if self._constraint.is_json else None
        self._spans = self._scanner.spans if self._scanner else [Span((), 0)]
        self._tokens: list[Token] = []
        self._data = bytearray()
        self._whole: list[Field] = []
        self._least: dict[int, float] = {}  # By the span's start.
        self._has_logprobs = False
        for token in tokens:
            self._add(token)

    def take(self, event: Token | Rewind) -> list[Field]:
        """The fields that this event has begun, changed or ended."""
        if isinstance(event, Rewind):
            self._restart(self._tokens[: event.keep])
            return self._open or self._whole[-1:]
        known = len(self._whole)
        self._add(event)
        return self._whole[known:] + self._open

    @property
    def fields(self) -> tuple[Field, ...]:
        empties = self._scanner.empties if self._scanner else []
        return (*self._whole, *self._open, *(self._read(span, None) for span in empties))

    @property
    def has_logprobs(self) -> bool:
        return self._has_logprobs or not self._tokens

    @property
    def has_ended(self) -> bool:
        return bool(self._tokens) and not self._tokens[-1].data

    @property
    def settled_text(self) -> str:
        """What may be shown. Half a number or half a choice would mislead."""
        end = 0 if self._constraint.kind == "choice" else len(self._data)
        if self._scanner and (span := self._scanner.open_span):
            is_text = self._scanner.in_string and end - span.start > self._longest_literal
            end = end if is_text else span.start
        return whole_characters(self._data[:end])

    @property
    def _open(self) -> list[Field]:
        """An open value is not read, or a long one would be read again for each token."""
        spans = self._spans[len(self._whole) :]
        return [Field(span.path, None, "", self._confidence(span), False) for span in spans]

    def _add(self, token: Token) -> None:
        start = len(self._data)
        self._tokens.append(token)
        self._data += token.data
        if self._scanner:
            self._scanner.feed(token.data)
        if not token.data and self._spans and self._spans[-1].end is None:
            self._spans[-1].end = start
        self._has_logprobs |= token.logprob is not None
        for span in self._spans[len(self._whole) :]:
            has_content = WORD.search(
                self._data, max(start, span.start), span.end or len(self._data)
            )
            if has_content and token.logprob is not None:
                probability = math.exp(token.logprob - (token.log_mass or 0.0))
                self._least[span.start] = min(self._least.get(span.start, 1.0), probability)
            if span.end is not None:
                self._whole.append(self._read(span, self._confidence(span)))

    def _confidence(self, span: Span) -> float | None:
        return self._least.get(span.start, 1.0) if self._has_logprobs else None

    def _read(self, span: Span, confidence: float | None) -> Field:
        value = text = self._data[span.start : span.end].decode(errors="replace")
        if self._scanner:
            with suppress(ValueError):  # A server may ignore the constraint.
                value = json.loads(text)
        return Field(span.path, value, text, confidence)
