"""The seam between the method and whatever runs a model."""

import math
import secrets
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from draftcast.constraints import Constraint
from draftcast.messages import Messages

Finish = Literal["stop", "length", "context", "loop"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh"]
InterventionKind = Literal[
    "ended",
    "respelled",
    "escaped",
    "rescored",
    "overridden",
    "calculated",
    "absent",
    "kept",
    "closed",
    "repaired",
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
    can_continue: bool = True  # Whether it can go on from a draft that is begun.
    context: int | None = None  # In tokens, where it is known.
    may_see: bool = False  # Whether a picture can be sent to it at all.


@dataclass(frozen=True)
class Answering:
    """Free text, for the user."""

    begun: tuple[bytes, ...] = ()  # As in `Drafting`.


@dataclass(frozen=True)
class Drafting:
    """Free text, for a projection. A thinking model's reasoning is part of it."""

    # Context that the projection will need straight afterwards; 0 if it runs on another engine.
    follow_up_tokens: int = 0
    # The reply so far, in the pieces that it came in. The stream has only what follows it.
    begun: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Projecting:
    """Text under a mask, with no thinking. An engine does as much of the rest as it can."""

    constraint: Constraint[Any]
    mend: bool = True
    close_at_limit: bool = False
    needs_tax: bool = False  # Even where that takes extra work.
    prior: Mapping[str, float] = field(default_factory=dict)  # Nats to add to whole labels' scores.


Stage = Answering | Drafting | Projecting


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    top_k: int = 0  # 0 keeps all.
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0


@dataclass(frozen=True)
class Unsalted:
    """One client's request that came with no salt. Others like it share only whole messages."""

    key: str = field(default_factory=secrets.token_urlsafe)


# Requests with equal salts share any prefix. None is the salt of callers who trust one another.
Salt = str | Unsalted | None


@dataclass(frozen=True)
class Request:
    messages: Messages
    stage: Stage
    max_tokens: int
    sampling: Sampling = Sampling()
    session: int = 0  # Requests of one call share this number, and should share a cache.
    salt: Salt = field(default=None, repr=False)
    ends_in_excerpt: bool = False  # Whether the last message quotes only part of the caller's.
    effort: Effort | None = None  # How long a thinking model may think, where the stage lets it.
    template_options: Mapping[str, Any] = field(default_factory=dict)  # For the chat template.
    alternatives: int = 0  # How many each `Token` is to list, where the engine can.
    lasting: int = 0  # Messages at the start that an engine may keep on disk.

    @property
    def constraint(self) -> Constraint[Any] | None:
        return self.stage.constraint if isinstance(self.stage, Projecting) else None

    @property
    def needs_tax(self) -> bool:
        return isinstance(self.stage, Projecting) and self.stage.needs_tax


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
    is_set_apart: bool = False  # A thought that a server keeps out of the reply's own text.
    # The likeliest tokens at this step, likeliest first, with log-probabilities like `logprob`.
    alternatives: tuple[tuple[bytes, float], ...] = ()
    # Where it ends a label: the probability of each that could stand there, by its text.
    labels: Mapping[str, float] | None = field(default=None, repr=False, compare=False)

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
    # For an override: where it happened, and the whole value that the model wanted, as JSON if
    # it was a string in quotes.
    path: tuple[str | int, ...] | None = field(default=None, repr=False)
    wanted: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Generation:
    """The last event of a stream. Its tokens are those of the stream that still stand."""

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

    async def check_health(self) -> None:
        """Raise `EngineError` if no request could be served now."""

    def close(self) -> None: ...


def pair_name(drafter: Engine, projector: Engine) -> str:
    return " + ".join(dict.fromkeys([drafter.profile.model, projector.profile.model]))
