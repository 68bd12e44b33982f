"""Guesses the next tokens, so that one forward pass can give the logits after each of them.

A guess never chooses a token. The decoder still draws from each step's own logits, and the rows
after a wrong guess are thrown away, so outputs, taxes and sampling do not depend on it.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from draftcast.engines.embedded.decoding.writer import Writer
from draftcast.engines.embedded.passes import Guess

MOST_GUESSED = 7
_BYTES_AHEAD = 64
# Bytes at the end of the output that also stand in a source. The longer the match, the likelier
# that the output goes on as the source does.
_MATCHES = (2, 4, 8, 12, 20, 32, 56)
_FORCED = len(_MATCHES)
# How often a guess was right at each of those lengths, then for forced text, on tuning rows.
_FREE_ODDS = (0.35, 0.4, 0.45, 0.7, 0.7, 0.8, 0.9, 0.9)
_MASKED_ODDS = (0.55, 0.55, 0.8, 0.85, 0.9, 0.9, 0.9, 0.9)
_PRIOR_WEIGHT = 8


class Speculator:
    """Copies from the conversation, which holds the draft, and from the output so far."""

    def __init__(self, writer: Writer, conversation: str) -> None:
        self._writer = writer
        self._conversation = conversation
        odds = _MASKED_ODDS if writer.mask else _FREE_ODDS
        self._hits = [chance * _PRIOR_WEIGHT for chance in odds]
        self._tries = [_PRIOR_WEIGHT] * len(odds)
        self._guessed_at = 0
        self._guess: list[tuple[int, int]] = []  # Each token, and the kind of evidence for it.

    @cached_property
    def _plain(self) -> bytes:
        return self._conversation.encode()

    @cached_property
    def _escaped(self) -> bytes:
        return json.dumps(self._conversation, ensure_ascii=False).encode()

    def propose(self) -> list[Guess]:
        self._learn()
        writer = self._writer
        self._guessed_at, self._guess = len(writer.ids), list(self._continuation())
        if writer.mask:
            del self._guess[writer.mask.allows([token for token, _ in self._guess]) :]
        guesses, chance = [], 1.0
        for token, kind in self._guess:
            chance *= self._hits[kind] / self._tries[kind]
            guesses.append(Guess(token, chance))
        return guesses

    def _learn(self) -> None:
        """The output shows whether the last guess was right, even if it was not worth feeding."""
        written = self._writer.ids[self._guessed_at :]
        for (token, kind), actual in zip(self._guess, written, strict=False):
            self._tries[kind] += 1
            if token != actual:
                return
            self._hits[kind] += 1

    def _continuation(self) -> Iterator[tuple[int, int]]:
        writer = self._writer
        forced = writer.mask.forced()[:_BYTES_AHEAD] if writer.mask else b""
        if writer.scanner and writer.scanner.expects_key and forced[1:].endswith(b'"'):
            forced += b":"  # A blank may come first, but these two are nearly always one token.
        matched, copied = self._look_up(bytes(writer.text[-_MATCHES[-1] :]) + forced)
        text = (forced + copied).decode(errors="ignore").encode()
        size = 0
        for token in (writer.vocabulary.tokenise(text) or [])[:MOST_GUESSED]:
            length = matched + max(0, size - len(forced))
            size += len(writer.vocabulary.pieces[token])
            yield token, _FORCED if size <= len(forced) else bisect_right(_MATCHES, length, 1) - 1

    def _look_up(self, tail: bytes) -> tuple[int, bytes]:
        """The longest ending of `tail` that a source holds, and what follows it there."""
        writer = self._writer
        in_string = writer.scanner and writer.scanner.in_string
        sources = [self._escaped if in_string else self._plain, bytes(writer.text)]
        found = 0, b""
        for length in _MATCHES:
            if length > len(tail):
                break
            # A projection restates its draft; a draft mostly repeats its own latest words.
            for source in sources if writer.mask else reversed(sources):
                if (start := source.rfind(tail[-length:], 0, -1)) >= 0:
                    found = length, source[start + length : start + length + _BYTES_AHEAD]
                    break
            else:
                break
        return found
