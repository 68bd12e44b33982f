"""What is asked: a conversation, and the type of its answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.quoting import held_to
from draftcast.constraints.scanner import Path
from draftcast.messages import Messages, with_instruction
from draftcast.method.draft import Draft
from draftcast.method.drafted_value import stated
from draftcast.method.gate import Gate
from draftcast.method.run import Run
from draftcast.prompts import Prompts, fill
from draftcast.values.source import Source


@dataclass(frozen=True)
class Task:
    """All that depends on the kind of output is here, or in a subclass."""

    conversation: Messages  # As the caller gave it.
    messages: Messages  # With what the model must know from the start, such as the tools.
    constraint: Constraint[Any]
    prompts: Prompts
    context: Any = None  # For the type's validators.

    @cached_property
    def source(self) -> Source:
        """The input, where values may be copied from."""
        return Source("\n\n".join(message.text for message in self.conversation))

    @cached_property
    def masking(self) -> Constraint[Any]:
        """The constraint, with its quotes held to this input."""
        return held_to(self.constraint, self.source.text)

    def asking(self, template: str) -> Messages:
        return with_instruction(self.messages, fill(template, self.constraint))

    @property
    def can_be_gated(self) -> bool:
        """Whether confidence says anything about an output made without a draft."""
        return True

    def gate(self) -> Gate:
        return Gate(self.constraint, self.source)

    async def after(self, draft: Draft, run: Run) -> "Task":
        """What is left to decide, given the draft."""
        return self

    def stated_in(self, draft: str) -> list[str]:
        """The outputs that a draft may already hold."""
        return stated(draft, self.constraint)

    def is_argument(self, path: Path) -> bool:
        """Whether the value there is handed to a tool."""
        return False
