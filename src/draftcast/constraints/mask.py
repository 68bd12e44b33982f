"""A position in a grammar. The matcher itself is in a worker process."""

import copy
from array import array
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from draftcast.constraints import matcher
from draftcast.constraints.ending import shortest_ending
from draftcast.constraints.limits import MASKING, READING_VOCABULARY, building
from draftcast.constraints.matcher import Matcher
from draftcast.constraints.sandbox import MASKER, Budget, Resident
from draftcast.errors import DraftcastError

T = TypeVar("T")


def load_tokenizer(pieces: Sequence[bytes], special: frozenset[int], end: int) -> Resident:
    tokenizer = Resident(READING_VOCABULARY, matcher.read_tokenizer, list(pieces), special, end)
    MASKER.run(READING_VOCABULARY, bool, tokenizer)
    return tokenizer


class Mask:
    """Without a tokenizer, tokens are bytes.

    Each question carries the tokens so far. So reading a token costs no call, and a new worker can
    go on with every output if one of them has ended the last.
    """

    _next_step: tuple[bytes, bool] | None

    def __init__(self, grammar: str, tokenizer: Resident | None = None) -> None:
        self._start = Resident(building(grammar), Matcher, grammar, tokenizer)
        self._in_bytes = Resident(building(grammar), Matcher, grammar) if tokenizer else self._start
        MASKER.run(MASKING, bool, self._start)  # Built here, and not in the scheduler's thread.
        self._begin(())

    def restart(self, tokens: Sequence[int] = ()) -> Self:
        """An independent mask, for another output, that has read only `tokens`."""
        mask = copy.copy(self)
        mask._begin(tokens)
        return mask

    def at(self, tokens: Sequence[int]) -> Self:
        """A mask for the same output, and on its budget, that has read only `tokens`."""
        mask = copy.copy(self)
        mask._tokens, mask._next_step = array("I", iter(tokens)), None
        return mask

    def consume(self, tokens: Sequence[int]) -> None:
        self._tokens.extend(tokens)
        self._next_step = None

    def step(self) -> tuple[bytes, bool]:
        """A bit for each token that may come next, lowest first, and whether the text may end."""
        self._budget.refill()
        return (
            self._next_step if self._next_step and not self._failures else self._ask(Matcher.step)
        )

    @property
    def complete(self) -> bool:
        return self._ask(Matcher.is_complete)

    def forced(self) -> bytes:
        """The text that must come next."""
        forced, self._next_step = self._ask(Matcher.forced_and_step)  # That saves a call.
        return forced

    def allows(self, tokens: Sequence[int]) -> int:
        """How many of these tokens may come next, in turn."""
        return self._ask(Matcher.allows, list(tokens)) if tokens else 0

    def accepts(self, tokens: Sequence[int]) -> bool:
        return self.allows(tokens) == len(tokens)

    def matches(self, tokens: Sequence[int]) -> bool:
        """Whether the tokens are a whole text of the grammar."""
        return MASKER.run(MASKING, Matcher.matches, self._start, list(tokens))

    def shortest_ending(self, text: bytes, *, of_string: bool = False) -> bytes | None:
        """The search gives up in time to leave the output half of its budget."""
        return self._run(shortest_ending, self._in_bytes, text, self._budget.seconds / 2, of_string)

    def _begin(self, tokens: Sequence[int]) -> None:
        self._matcher = Resident(MASKING, Matcher.after, self._start, ())
        self._budget = Budget(MASKING)
        self._failures: list[DraftcastError] = []
        self._tokens = array("I", iter(tokens))
        self._next_step = None

    def _ask(self, question: Callable[..., T], *arguments: object) -> T:
        answer: T = self._run(matcher.ask, self._matcher, self._tokens, question, *arguments)
        return answer

    def _run(self, function: Callable[..., T], *arguments: object) -> T:
        """An output that has failed stays so, even if its caller could do without that answer."""
        if self._failures:
            raise self._failures[0]
        try:
            return MASKER.run(self._budget, function, *arguments)
        except DraftcastError as error:
            self._failures.append(error)
            raise
