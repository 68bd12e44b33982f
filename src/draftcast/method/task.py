"""What is asked: a conversation, and the type of its answer."""

from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Constraint
from draftcast.messages import Messages, with_instruction
from draftcast.method.draft import Draft
from draftcast.method.gate import Gate
from draftcast.prompts import Prompts, fill


@dataclass(frozen=True)
class Task:
    """All that depends on the kind of output is here, or in a subclass."""

    messages: Messages
    constraint: Constraint[Any]
    prompts: Prompts

    def asking(self, template: str) -> Messages:
        return with_instruction(self.messages, fill(template, self.constraint))

    @property
    def can_be_gated(self) -> bool:
        """Whether confidence says anything about an output made without a draft."""
        return True

    def gate(self) -> Gate:
        return Gate(self.constraint, self.messages)

    async def after(self, draft: Draft) -> "Task":
        """What is left to decide, given the draft."""
        return self
