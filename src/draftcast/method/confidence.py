"""How sure the model was of each value in an output."""

import math
from collections.abc import Iterable

from draftcast.constraints import Scanner, pointer
from draftcast.constraints.scanner import WORD, Span
from draftcast.engines.protocol import Rewind, Token


class Reading:
    """Follows tokens, and keeps for each scalar the masked probability of its least likely one.

    Only tokens with a letter or digit of the value count: layout is always uncertain. Bare text
    is one scalar.
    """

    def __init__(self, is_json: bool, tokens: Iterable[Token] = ()) -> None:
        self._is_json = is_json
        self._restart(list(tokens))

    def _restart(self, tokens: list[Token]) -> None:
        self._scanner = Scanner() if self._is_json else None
        self._tokens: list[Token] = []
        self._least: dict[int, float] = {}  # By the scalar's start.
        self.spans = self._scanner.spans if self._scanner else [Span((), 0)]
        self.text = bytearray()
        for token in tokens:
            self.listen(token)

    def listen(self, event: Token | Rewind) -> None:
        if isinstance(event, Rewind):
            self._restart(self._tokens[: event.keep])
            return
        start = len(self.text)
        self._tokens.append(event)
        self.text += event.data
        if self._scanner:
            self._scanner.feed(event.data)
        if not event.data and self.spans and self.spans[-1].end is None:
            self.spans[-1].end = start
        if event.logprob is None:
            return
        probability = min(1.0, math.exp(event.logprob - (event.log_mass or 0.0)))
        for span in self.spans[-3:]:
            if WORD.search(self.text, max(start, span.start), span.end or len(self.text)):
                self._least[span.start] = min(self.of(span), probability)

    @property
    def has_logprobs(self) -> bool:
        return not self._tokens or any(token.logprob is not None for token in self._tokens)

    def of(self, span: Span) -> float:
        return self._least.get(span.start, 1.0)

    def by_field(self) -> dict[str, float]:
        if not self.has_logprobs:
            return {}
        return {pointer(span.path): self.of(span) for span in self.spans}
