"""A model's tokens and chat template, in a form that every runtime can give."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from draftcast.constraints.mask import load_tokenizer
from draftcast.constraints.sandbox import Resident

TokenSet = NDArray[np.bool_]
NO_TEMPLATE = "The model has no chat template. Use its instruction-tuned version."
NO_END = "The model names no end token, so its replies would never stop."
# An added token of this form belongs to the template, even if it is not flagged as special.
MARKER = re.compile(rb"<.+>|\[.+\]")


@dataclass(eq=False)
class Vocabulary:
    pieces: Sequence[bytes]  # One for each logit; empty for the ids that only pad the table.
    special: frozenset[int]  # Markers of the template, which no text may turn into.
    end: tuple[int, ...]
    encode: Callable[[str], list[int]]  # Reads markers as special tokens; adds no BOS.
    template: str
    bos: int | None = None
    adds_bos: bool = False
    # The markers that no reply shows. The others may be meant as text, as `<think>` may.
    control: frozenset[bytes] = frozenset()

    @cached_property
    def padding(self) -> NDArray[np.intp]:
        return np.flatnonzero([not piece for piece in self.pieces])

    @cached_property
    def longest_piece(self) -> int:
        return max(map(len, self.pieces))

    @cached_property
    def _plain_ids(self) -> dict[bytes, int]:
        return {p: token for token, p in enumerate(self.pieces) if token not in self.special}

    def data(self, token: int) -> bytes:
        """The bytes that a token adds to the text."""
        return b"" if token in self.end else self.pieces[token]

    def text(self, tokens: Sequence[int]) -> str:
        return b"".join(self.pieces[token] for token in tokens).decode(errors="replace")

    def spell(self, data: bytes) -> list[int] | None:
        """Plain tokens for exactly these bytes, longest first; None if there are none."""
        tokens = []
        while data:
            sizes = range(min(len(data), self.longest_piece), 0, -1)
            size = next((n for n in sizes if data[:n] in self._plain_ids), 0)
            if not size:
                return None
            tokens.append(self._plain_ids[data[:size]])
            data = data[size:]
        return tokens

    def tokenise(self, data: bytes) -> list[int] | None:
        """Like `spell`, but the tokenizer's own split, where that gives the same bytes."""
        tokens = self.encode(data.decode(errors="replace"))
        is_same = b"".join(self.pieces[token] for token in tokens) == data
        return tokens if is_same and self.special.isdisjoint(tokens) else self.spell(data)

    def as_sampled(self, pieces: Sequence[bytes]) -> list[int]:
        """The very tokens that a reply came in, so that the cache still holds them."""
        tokens: list[int] = []
        for piece in pieces:
            known = self._plain_ids.get(piece, self._special_ids.get(piece))
            tokens += self.tokenise(piece) or [] if known is None else [known]
        return tokens

    @cached_property
    def _special_ids(self) -> dict[bytes, int]:
        return {self.pieces[token]: token for token in self.special}

    @cached_property
    def _first_bytes(self) -> NDArray[np.uint8]:
        return np.array([(self.data(t) or b"\0")[0] for t in range(len(self.pieces))], np.uint8)

    def starting_with(self, initials: bytes) -> TokenSet:
        """End tokens count as starting with a zero byte."""
        return np.isin(self._first_bytes, list(initials))

    @cached_property
    def _last_bytes(self) -> NDArray[np.uint8]:
        return np.array([(self.data(t) or b"\0")[-1] for t in range(len(self.pieces))], np.uint8)

    def ending_with(self, finals: bytes) -> TokenSet:
        return np.isin(self._last_bytes, list(finals))

    @cached_property
    def mask_tokenizer(self) -> Resident:
        return load_tokenizer(self.pieces, self.special, self.end[0])
