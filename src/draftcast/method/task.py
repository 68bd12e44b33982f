"""What is asked: a conversation, and the type of its answer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.quoting import held_to
from draftcast.constraints.scanner import Path
from draftcast.documents.excerpt import excerpts, has_pictures, is_passages
from draftcast.messages import Messages
from draftcast.method.draft import Draft
from draftcast.method.drafted_value import stated
from draftcast.method.gate import Gate, GrammarGate
from draftcast.method.questions import Questions
from draftcast.method.run import Run
from draftcast.method.shots import Pool
from draftcast.prompts import Prompts, instructed
from draftcast.values.source import Source


@dataclass(frozen=True)
class Task:
    """All that depends on the kind of output is here, or in a subclass."""

    conversation: Messages  # As the caller gave it.
    messages: Messages  # With what the model must know from the start: tools and examples.
    constraint: Constraint[Any]
    prompts: Prompts
    context: Any = None  # For the type's validators.
    pool: Pool = field(default_factory=Pool)
    seen: str | None = None  # What a draft says that the pictures show.

    @cached_property
    def has_pictures(self) -> bool:
        return has_pictures(self.conversation)

    @cached_property
    def has_passages(self) -> bool:
        return any(map(is_passages, excerpts(self.conversation)))

    @property
    def is_in_writing(self) -> bool:
        """Whether `source` has all that values may come from."""
        return self.seen is not None or not self.has_pictures

    @cached_property
    def source(self) -> Source:
        """The input, where values may be copied from."""
        return Source(
            "\n\n".join([*(m.text for m in self.conversation), *filter(None, [self.seen])])
        )

    @cached_property
    def masking(self) -> Constraint[Any]:
        """The constraint, with its quotes held to this input."""
        return held_to(self.constraint, self.source.text) if self.is_in_writing else self.constraint

    @property
    def size(self) -> int:
        """Of the input, in characters."""
        return sum(len(m.text) for m in self.conversation if m.role != "system")

    def asking(self, template: str) -> Messages:
        return instructed(self.messages, template, self.constraint, self.size)

    def can_be_gated(self, run: Run) -> bool:
        """Whether anything can vouch for an output made without a draft."""
        return True

    def gate(self, draft: Draft, run: Run) -> Gate:
        questions = Questions(self.conversation, run)
        kind = GrammarGate if self.constraint.kind == "grammar" else Gate
        return kind(self.constraint, self.source, questions, draft.prior, self.has_passages)

    async def after(self, draft: Draft, run: Run) -> "Task":
        """What is left to decide, given the draft."""
        return self

    def dispensable(self, path: Path) -> Path | None:
        """The part around a required value that may be left out with it."""
        return None

    async def fallback(self) -> "Task | None":
        """What else may be written, if a required value is not to be had."""
        return None

    def stated_in(self, draft: str, projected: str) -> list[str]:
        """The outputs that a draft may already hold."""
        return stated(draft, self.constraint)

    def is_argument(self, path: Path) -> bool:
        """Whether the value there is handed to a tool."""
        return False
