"""What a drafting strategy hands to the projection."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from draftcast.engines.protocol import Intervention
from draftcast.messages import Messages
from draftcast.values.replies import answer_of
from draftcast.values.source import Source


@dataclass(frozen=True)
class Draft:
    request: Messages  # The conversation, with the instruction that the draft answers.
    text: str | None  # None if the projection is to answer that request itself.
    state: object = None  # As in `Message`.
    is_generated: bool = False  # If so, it has made the choices, and the projection is greedy.
    is_truncated: bool = False
    set_apart: int = 0  # Characters at its start that a server gave as a thought.
    logprobs: tuple[float, ...] = ()  # Of the tokens that the model wrote, where they are known.
    interventions: tuple[Intervention, ...] = ()
    # What a second reader makes of each label, in nats, to be added to the model's own score.
    # The likest comes first.
    prior: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def source(self) -> Source | None:
        return Source(self.text) if self.text else None

    @property
    def answer(self) -> str:
        """Without its thoughts, which may hold what the model has since rejected."""
        return answer_of((self.text or "")[self.set_apart :])
