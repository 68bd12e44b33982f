"""The seam between the scheduler and the code that multiplies matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from draftcast.engines.embedded.passes import Batching
from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.engines.protocol import Profile
from draftcast.errors import ModelError

Logits = Any  # A vector of 32-bit floats: a NumPy array, or a PyTorch tensor on any device.

DEFAULT_CONTEXT = 8192
SEQUENCES = 32


@dataclass(frozen=True)
class Feed:
    """Tokens to append to a sequence that holds `position` tokens."""

    sequence: int
    position: int
    tokens: Sequence[int]
    rows: int  # How many of the last tokens need the logits that follow them.


class Runtime(Protocol):
    """Used from one thread at a time."""

    vocabulary: Vocabulary
    profile: Profile
    context: int  # Tokens in the cache, which all sequences share. Forked tokens count once.
    sequences: int
    batching: Batching
    can_trim: bool  # If not, a sequence can only be forked whole and trimmed to nothing.

    def forward(self, feeds: Sequence[Feed]) -> list[Logits]:
        """The rows that the feeds ask for, in order, valid until the next call."""

    def fork(self, source: int, target: int, length: int) -> None:
        """Make the empty `target` share the first `length` tokens of `source`."""

    def trim(self, sequence: int, length: int) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class Saving(Protocol):
    """A runtime that can keep a sequence in a file."""

    state_format: str  # Differs wherever a file would not fit. Empty if this model's would not.

    def save(self, sequence: int, path: Path, tokens: list[int]) -> bool: ...

    def load(self, sequence: int, path: Path, tokens: list[int]) -> bool:
        """Into an empty sequence, which stays empty unless the file holds just these tokens."""


def logit_rows(feeds: Sequence[Feed]) -> list[int]:
    """Which of the feeds' tokens, laid end to end, need logits."""
    ends = accumulate(len(feed.tokens) for feed in feeds)
    return [
        row for feed, end in zip(feeds, ends, strict=True) for row in range(end - feed.rows, end)
    ]


def choose_context(asked: int | None, trained: int) -> int:
    if asked and asked > trained:
        raise ModelError(f"`context` is {asked:,}, but the model allows {trained:,}.")
    return asked or min(trained, DEFAULT_CONTEXT)
