"""What a call cost."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Usage:
    """Tokens, summed over all stages and candidates."""

    prompt_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    draft_tokens: int = 0
    output_tokens: int = 0  # Abandoned attempts included.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))
