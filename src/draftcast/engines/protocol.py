"""The seam between the method and whatever runs a model."""

import math
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from draftcast.constraints import Constraint

Finish = Literal["stop", "length", "context", "loop"]
InterventionKind = Literal[
    "ended", "respelled", "escaped", "rescored", "overridden", "closed", "repaired"
]


@dataclass(frozen=True)
class Profile:
    """A model, and what its engine can do."""

    model: str  # The name to show.
    engine: str
    identity: str  # Differs between models, as far as the engine can tell them apart.
    parameters: int | None = None
    tax: Literal["always", "on request", "never"] = "always"
    logprobs: bool = True
    can_close: bool = True  # Whether it can finish an output validly at the budget.


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str
    # The generation that wrote this turn. Its engine continues from the very tokens that it
    # sampled; other engines read `content`.
    source: "Generation | None" = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    max_tokens: int
    constraint: Constraint[Any] | None = None
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    is_draft: bool = False  # If so, a thinking model's reasoning is part of the text.
    # Tokens of context to leave for a follow-up turn; above 0, one is expected at once.
    reserve: int = 0
    mend: bool = True
    close_at_limit: bool = False
    measure_tax: bool = False  # Only for an engine that gives it on request.
    call: int = 0  # Requests of one call share this number, and should share a cache.


@dataclass(frozen=True)
class Prefill:
    """Sent as soon as it is known, so that an abandoned request is counted. The last one holds."""

    prompt_tokens: int
    cached_tokens: int


@dataclass(frozen=True)
class Token:
    """One decoding step, at temperature 1. What an engine does not know is None."""

    data: bytes  # May be part of a character. Empty for the end token.
    # Of the unmasked model. Where `log_mass` is None it is as the server gives it, maybe masked.
    logprob: float | None = None
    log_mass: float | None = None  # Log of the feasible mass: the probability of allowed tokens.
    favourite: bytes | None = None  # What the model was kept from choosing; else `data`.

    @property
    def feasible_mass(self) -> float | None:
        return None if self.log_mass is None else math.exp(self.log_mass)


@dataclass(frozen=True)
class Rewind:
    """Only the first `keep` tokens of the stream so far still stand."""

    keep: int


@dataclass(frozen=True)
class Intervention:
    """Something done to the output beyond masking and renormalising."""

    kind: InterventionKind
    detail: str


@dataclass(frozen=True)
class Generation:
    """The last event of a stream."""

    text: str
    tokens: tuple[Token, ...]
    finish: Finish  # Anything but "stop" means that the text was cut off, even if closed since.
    interventions: tuple[Intervention, ...] = ()
    state: object = field(default=None, repr=False)  # Private to the engine that made it.
    written: int | None = None  # A server's own count; it may send several tokens as one.

    @property
    def tax(self) -> float | None:
        masses = [token.log_mass for token in self.tokens if token.log_mass is not None]
        return 0.0 - sum(masses) if masses and len(masses) == len(self.tokens) else None


EngineEvent = Prefill | Token | Rewind | Generation


class Engine(Protocol):
    profile: Profile

    def generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        """Stream tokens, then one `Generation`. Closing the stream cancels the work."""

    async def prepare(self, constraint: Constraint[Any]) -> None:
        """Raise `ConstraintError` now, before any draft, if the constraint cannot be enforced."""

    def close(self) -> None: ...
