"""llguidance's matcher, with its error flags turned into exceptions.

Nothing here bounds its own work or survives a crash, so it is called only in a worker process.
"""

import copy
import json
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper

from draftcast.constraints.limits import COMPILING, MASKING
from draftcast.constraints.sandbox import Limit
from draftcast.errors import ConstraintError

# By default only the canonical token is allowed where text is forced, which overstates the tax.
_HEADER = '%llguidance {"no_forcing": true}'
_LIMITS = LLParserLimits(
    max_items_in_row=50_000,
    step_max_items=2_000_000,
    initial_lexer_fuel=50_000_000,
    step_lexer_fuel=10_000_000,
    max_grammar_size=2_000_000,
    verbose_errors=False,
)


def quote(text: str) -> str:
    """A Lark literal for exactly this text."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def grammar_error(grammar: str) -> str | None:
    failed, messages = LLMatcher.validate_grammar_with_warnings(_wrap(grammar), limits=_LIMITS)
    return messages[0] if failed else None


def _wrap(grammar: str) -> str:
    # Last, so that line numbers in errors are those of the user's own grammar.
    return LLMatcher.grammar_from_lark(f"{grammar}\n{_HEADER}\n")


@cache
def _byte_tokenizer() -> LLTokenizer:
    return LLTokenizer("byte")


def read_tokenizer(pieces: Sequence[bytes], special: frozenset[int], end: int) -> LLTokenizer:
    return LLTokenizer(TokenizerWrapper(_Spelling(pieces, special, end)))


class _Spelling:
    """The callable object that llguidance wraps. Masks do not depend on how it splits text."""

    def __init__(self, pieces: Sequence[bytes], special: frozenset[int], end: int) -> None:
        # llguidance tells special tokens by a leading 0xFF, which no UTF-8 text holds.
        self.tokens = [b"\xff" + p if t in special else p for t, p in enumerate(pieces)]
        self.eos_token_id, self.bos_token_id = end, None
        self._bytes = {p[0]: t for t, p in enumerate(self.tokens) if len(p) == 1}

    def __call__(self, data: bytes) -> list[int]:
        return [self._bytes[byte] for byte in data if byte in self._bytes]


class Matcher:
    """A position in a grammar. Without a tokenizer, tokens are bytes."""

    def __init__(self, grammar: str, tokenizer: LLTokenizer | None = None) -> None:
        tokenizer = tokenizer or _byte_tokenizer()
        self._start = LLMatcher(tokenizer, _wrap(grammar), log_level=0, limits=_LIMITS)
        self._matcher, self._tokens = self._start, array("I")
        self._matcher.compute_bitmask()  # Some grammars compile, and only fail on their first mask.
        self._check(COMPILING)

    def after(self, tokens: Sequence[int]) -> Self:
        """An independent matcher that has read `tokens` too."""
        matcher = copy.copy(self)
        matcher._matcher, matcher._tokens = self._matcher.deep_copy(), self._tokens[:]
        matcher.consume(tokens)
        return matcher

    def seek(self, tokens: "array[int]") -> None:
        """Go to where only `tokens` have been read."""
        if tokens[: len(self._tokens)] != self._tokens:
            self._matcher, self._tokens = self._start.deep_copy(), array("I")
        self.consume(tokens[len(self._tokens) :])

    def consume(self, tokens: Sequence[int]) -> None:
        if not tokens:
            return
        if self._matcher is self._start:
            self._matcher = self._start.deep_copy()
        self._matcher.consume_tokens(list(tokens))
        self._tokens.extend(iter(tokens))
        self._check(MASKING)

    def allowed(self) -> bytes:
        """One byte for each token: zero where it is forbidden."""
        allowed = self._matcher.compute_logit_bias()
        self._check(MASKING)
        return allowed

    def step(self) -> tuple[bytes, bool]:
        bits = self._matcher.compute_bitmask()
        self._check(MASKING)
        return bits, self.is_complete()

    def is_complete(self) -> bool:
        return self._matcher.is_accepting()

    def forced(self) -> bytes:
        return self._matcher.compute_ff_bytes()

    def forced_and_step(self) -> tuple[bytes, tuple[bytes, bool]]:
        return self.forced(), self.step()

    def allows(self, tokens: list[int]) -> int:
        return self._matcher.validate_tokens(tokens)

    def matches(self, tokens: Sequence[int]) -> bool:
        matcher = self._start.deep_copy()
        return matcher.try_consume_tokens(list(tokens)) == len(tokens) and matcher.is_accepting()

    def _check(self, limit: Limit) -> None:
        if not self._matcher.is_error():
            return
        cause = self._matcher.get_error().splitlines()[0][:300]
        if cause.startswith("panic"):  # An assertion about the size of one of its tables.
            raise limit.refusal("needs more rules or states than llguidance can hold")
        raise ConstraintError(f"The constraint cannot be enforced: {cause}. {limit.advice}")


def ask(
    matcher: Matcher, tokens: "array[int]", question: Callable[..., Any], *arguments: object
) -> Any:
    matcher.seek(tokens)
    return question(matcher, *arguments)
