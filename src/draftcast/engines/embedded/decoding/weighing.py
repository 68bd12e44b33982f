"""Gives each label of an output the probabilities of all that could stand in its place."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from draftcast.constraints.places import Place
from draftcast.constraints.scanner import Span
from draftcast.constraints.shapes import Value
from draftcast.engines.embedded.decoding.labels import scores, tree
from draftcast.engines.embedded.decoding.writer import Steps, Writer
from draftcast.engines.protocol import Projecting

_LONGEST = 16  # Tokens of a label whose steps are kept; a longer one is read again.


@dataclass(frozen=True)
class Weighed:
    span: Span
    written: bytes
    ranking: list[bytes]  # The likeliest first.


class Weigher:
    def __init__(self, writer: Writer, stage: Projecting) -> None:
        self._writer, self._constraint = writer, stage.constraint
        text = self._constraint.text_of
        self._prior = {text(label).encode(): nats for label, nats in stage.prior.items() if nats}
        self._last: Span | None = None
        writer.keep_steps(1)

    def after(self, choose: Callable[[Weighed], Steps[None]] | None) -> Steps[None]:
        """Weighs a label that has just ended. `choose` may put another in its place."""
        writer, span = self._writer, self._ended()
        if span and span is not self._last and len(labels := self._labels(span)) > 1:
            if not writer.tokens[self._closing(span)].labels:
                yield from self._weigh(span, labels, choose)
            span = self._ended()
        self._last = span
        is_open = not writer.scanner or (
            (begun := writer.scanner.open_span) and self._labels(begun)
        )
        writer.keep_steps(_LONGEST if is_open else 1)

    def _weigh(
        self,
        span: Span,
        labels: tuple[bytes, ...],
        choose: Callable[[Weighed], Steps[None]] | None,
    ) -> Steps[None]:
        writer, is_json = self._writer, self._constraint.is_json
        start, offset = writer.token_at(span.start)
        written = bytes(writer.text[span.start : span.end])
        root = tree(writer.vocabulary, bytes(writer.text[offset : span.start]), labels, is_json)
        # The prior is about the whole input, and a label further down about one part of it.
        prior = self._prior if len(span.path) < 2 else {}
        if written not in labels:
            return
        # The model may have spelt its label in other tokens than the tokenizer would.
        own = sum(t.logprob or 0.0 for t in writer.tokens[start : self._closing(span) + 1])
        own += prior.get(written, 0.0)
        found = yield from scores(writer, start, root, prior, own)
        found[written] = max(found.get(written, -math.inf), own)
        ranking = sorted(found, key=lambda label: (-found[label], label != written))
        top = found[ranking[0]]
        total = sum(math.exp(score - top) for score in found.values())
        shares = {x.decode(): math.exp(found.get(x, -math.inf) - top) / total for x in labels}
        if choose:
            yield from choose(Weighed(span, written, ranking))
        if (ended := self._ended()) and ended.start == span.start:
            closing = self._closing(ended)
            writer.tokens[closing] = replace(writer.tokens[closing], labels=shares)

    def _ended(self) -> Span | None:
        writer = self._writer
        if not writer.scanner:
            return Span((), 0, len(writer.text)) if writer.done else None
        if writer.done and (last := writer.scanner.open_span):
            return replace(last, end=len(writer.text))
        return next((s for s in writer.scanner.spans[:-3:-1] if s.end is not None), None)

    def _closing(self, span: Span) -> int:
        """The token with which a reader knows that the value is over."""
        writer, end = self._writer, span.end or 0
        is_string = writer.scanner and writer.text[span.start : span.start + 1] == b'"'
        return writer.token_at(end - bool(is_string))[0]

    def _labels(self, span: Span) -> tuple[bytes, ...]:
        return _texts(self._constraint.place(span.path).values, self._constraint.text_of)


@lru_cache(256)
def _texts(values: tuple[Value, ...], text_of: Callable[[object], str]) -> tuple[bytes, ...]:
    place = Place(values)
    labels = place.labels if place.takes_only_labels else []
    return tuple(dict.fromkeys(text_of(label).encode() for label in labels))
