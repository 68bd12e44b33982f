"""llguidance's matcher, with its error flags turned into exceptions."""

import copy
import json
from collections.abc import Sequence
from functools import cache
from typing import Self

from llguidance import LLMatcher, LLParserLimits, LLTokenizer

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


class Mask:
    """A position in a grammar. Without a tokenizer, tokens are bytes."""

    def __init__(self, grammar: str, tokenizer: LLTokenizer | None = None) -> None:
        tokenizer = tokenizer or _byte_tokenizer()
        self._start = LLMatcher(tokenizer, _wrap(grammar), log_level=0, limits=_LIMITS)
        self._matcher = self._start
        self.allowed()  # Some grammars compile, and only fail on their first mask.
        self._matcher = self._start.deep_copy()

    def restart(self, tokens: Sequence[int] = ()) -> Self:
        """An independent mask that has read only `tokens`."""
        mask = copy.copy(self)
        mask._matcher = self._start.deep_copy()
        mask.consume(tokens)
        return mask

    def after(self, tokens: Sequence[int]) -> Self:
        """An independent mask that has read `tokens` too."""
        mask = copy.copy(self)
        mask._matcher = self._matcher.deep_copy()
        mask.consume(tokens)
        return mask

    def allowed(self) -> bytes:
        """One byte for each token: zero where it is forbidden."""
        allowed = self._matcher.compute_logit_bias()
        self._check()
        return allowed

    @property
    def complete(self) -> bool:
        return self._matcher.is_accepting()

    def forced(self) -> bytes:
        """The text that must come next."""
        return self._matcher.compute_ff_bytes()

    def allows(self, tokens: Sequence[int]) -> int:
        """How many of these tokens may come next, in turn."""
        return self._matcher.validate_tokens(list(tokens))

    def accepts(self, tokens: Sequence[int]) -> bool:
        return self.allows(tokens) == len(tokens)

    def consume(self, tokens: Sequence[int]) -> None:
        self._matcher.consume_tokens(list(tokens))
        self._check()

    def matches(self, tokens: Sequence[int]) -> bool:
        """Whether the tokens are a whole text of the grammar."""
        matcher = self._start.deep_copy()
        return matcher.try_consume_tokens(list(tokens)) == len(tokens) and matcher.is_accepting()

    def _check(self) -> None:
        if self._matcher.is_error():
            cause = self._matcher.get_error().splitlines()[0]
            raise ConstraintError(f"The constraint cannot be enforced: {cause}")
