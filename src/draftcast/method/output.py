"""The one scan of an output: tokens in, a record for each field out."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from draftcast.constraints import Constraint, Scanner
from draftcast.constraints.places import Place
from draftcast.constraints.scanner import NAME_BYTES, Path, Span
from draftcast.constraints.shapes import Object
from draftcast.engines.protocol import Rewind, Token
from draftcast.files import whole_characters
from draftcast.method.probabilities import from_alternatives
from draftcast.record import Field

_CONTENT = re.compile(rb'[^\s"]')
_MOSTLY_FORBIDDEN = math.log(0.5)


class Output:
    """A field's chance is the probability of its least likely token.

    That is the masked probability, unless the mask forbade the model's own choice: a forced value
    must not look certain. Blanks and quotes do not count, as layout is always uncertain.
    """

    def __init__(self, constraint: Constraint[Any], tokens: Sequence[Token] = ()) -> None:
        self._constraint = constraint
        self._longest_literal = max(map(len, constraint.literals), default=0)
        self._restart(tokens)

    def _restart(self, tokens: Sequence[Token]) -> None:
        self._scanner = Scanner() if self._constraint.is_json else None
        self._spans = self._scanner.spans if self._scanner else [Span((), 0)]
        self.tokens: list[Token] = []
        self._data = bytearray()
        self._whole: list[Field] = []
        self._least: dict[int, float] = {}  # By the span's start.
        self._key_chance = 1.0
        self._is_key_bent = False
        self.bent_keys: set[Path] = set()  # Where the model had begun another key.
        self._has_logprobs = False
        for token in tokens:
            self._add(token)

    def take(self, event: Token | Rewind) -> list[Field]:
        """The fields that this event has begun, changed or ended."""
        if isinstance(event, Rewind):
            self._restart(self.tokens[: event.keep])
            return self._open or self._whole[-1:]
        known = len(self._whole)
        self._add(event)
        return self._whole[known:] + self._open

    @property
    def fields(self) -> tuple[Field, ...]:
        empties = self._scanner.empties if self._scanner else []
        return (
            *self._whole,
            *self._open,
            *(self._read(span, self._least_chance(span)) for span in empties),
        )

    @property
    def text(self) -> str:
        return whole_characters(self._data)

    @property
    def open_text(self) -> str:
        """The value that is being written, as far as it goes."""
        return whole_characters(self._data[self._spans[-1].start :]) if self._open else ""

    @property
    def has_ended(self) -> bool:
        return bool(self.tokens) and not self.tokens[-1].data

    @property
    def settled_text(self) -> str:
        """What may be shown. Half a number or half a choice would mislead."""
        end = 0 if self._constraint.kind == "choice" else len(self._data)
        if self._constraint.kind == "grammar":  # Its last word may be chosen again.
            end = len(self._data.rstrip(NAME_BYTES))
        if self._scanner and (span := self._scanner.open_span):
            is_text = self._scanner.in_string and end - span.start > self._longest_literal
            end = end if is_text else span.start
        return whole_characters(self._data[:end])

    @property
    def _open(self) -> list[Field]:
        """An open value is not read, or a long one would be read again for each token."""
        spans = self._spans[len(self._whole) :]
        return [Field(span.path, None, "", self._least_chance(span), False) for span in spans]

    def _add(self, token: Token) -> None:
        start = len(self._data)
        self.tokens.append(token)
        self._data += token.data
        if self._scanner:
            self._scan(self._scanner, token)
        if not token.data and self._spans and self._spans[-1].end is None:
            self._spans[-1].end = start
        self._has_logprobs |= token.logprob is not None
        own = chance(token)
        for span in self._scanner.empties[-2:] if self._scanner else []:
            if (span.end or 0) > start:  # This token chose to put nothing in it.
                self._least[span.start] = own
        if self._scanner and self._scanner.in_key:
            self._key_chance = min(self._key_chance, own)
        for span in self._spans[len(self._whole) :]:
            if self._scanner and span.start >= start:
                # Where the model names the keys, a value is only as sure as its key.
                self._least[span.start] = self._key_chance if self._has_free_key(span) else 1.0
                self._key_chance = 1.0
            if _CONTENT.search(self._data, max(start, span.start), span.end or len(self._data)):
                self._least[span.start] = min(self._least.get(span.start, 1.0), own)
            if span.end is not None:
                self._whole.append(self._read(span, self._least_chance(span)))

    def _scan(self, scanner: Scanner, token: Token) -> None:
        if scanner.in_key and token.favourite is not None:
            differs = token.favourite.partition(b'"')[0] != token.data.partition(b'"')[0]
            self._is_key_bent |= differs and (token.log_mass or 0.0) < _MOSTLY_FORBIDDEN
        scanner.feed(token.data)
        if self._is_key_bent and not scanner.in_key:
            self.bent_keys.add(scanner.keyed)
            self._is_key_bent = False

    def _has_free_key(self, span: Span) -> bool:
        objects = self._constraint.place(span.path[:-1]).shapes_of(Object) if span.path else []
        return bool(objects) and all(span.path[-1] not in shape.properties for shape in objects)

    def _least_chance(self, span: Span) -> float | None:
        return self._least.get(span.start, 1.0) if self._has_logprobs else None

    def _read(self, span: Span, least: float | None) -> Field:
        value = text = self._data[span.start : span.end].decode(errors="replace")
        if self._scanner:
            with suppress(ValueError):  # A server may ignore the constraint.
                value = json.loads(text)
        is_label = text.encode() in self._constraint.literals
        if self._scanner and not text.startswith('"'):
            is_word = text in ("true", "false", "null")
            is_label = is_word or self._constraint.place(span.path).takes_only_labels
        found = Field(span.path, value, text, least, is_label=is_label)
        place = self._constraint.place(span.path) if is_label else None
        if not place or not place.takes_only_labels or len(place.labels) < 2:
            return found
        return replace(found, has_rivals=True, probabilities=self._probabilities(span, text, place))

    def _probabilities(self, span: Span, text: str, place: Place) -> dict[str, float] | None:
        """Asked as the token comes that ends the label."""
        shares = self.tokens[-1].labels
        if not shares or text not in shares:
            first, start = len(self.tokens), len(self._data)
            while first and (start > span.start or first == len(self.tokens)):
                first -= 1
                start -= len(self.tokens[first].data)
            labels = list(map(self._constraint.text_of, place.labels))
            lead = bytes(self._data[start : span.start])
            shares = from_alternatives(self.tokens[first:], lead, labels)
        if not shares:
            return None
        found: dict[str, float] = defaultdict(float)
        for label, share in sorted(shares.items(), key=lambda item: -item[1]):
            found[json.loads(label) if self._scanner and label[0] == '"' else label] += share
        return {label: float(f"{share:.8g}") for label, share in found.items()}


def chance(token: Token) -> float:
    is_forced = token.favourite is not None and token.favourite.strip(b' "') != token.data.strip(
        b' "'
    )
    return min(
        1.0, math.exp((token.logprob or 0.0) - (0.0 if is_forced else token.log_mass or 0.0))
    )
