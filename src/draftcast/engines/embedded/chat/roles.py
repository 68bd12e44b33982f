"""Puts messages in an order that the template takes, and drops none of their text."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from draftcast.engines.embedded.chat.template import Template
from draftcast.messages import Message, Role

# Stands where a template wants the user to speak, as in Mistral's own library.
_SILENCE = Message.of("user", "")


@dataclass(frozen=True)
class Roles:
    # Whether a first system message is shown, and stays at the head as the conversation grows.
    has_system: bool
    takes_any_order: bool
    takes_greeting: bool  # Whether the assistant may speak first.

    @classmethod
    def of(cls, template: Template, *, alternates: bool) -> Self:
        def takes(*roles: Role) -> bool:
            texts = [uuid.uuid4().hex for _ in roles]
            turns = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=True)]
            return template.shows(turns, texts)

        has_system = takes("system", "user", "assistant", "user")
        takes_any_order = takes(
            "system", "system", "user", "user", "assistant", "assistant", "system", "user"
        )
        takes_greeting = takes("assistant", "user")
        return cls(
            has_system,
            has_system and takes_greeting and takes_any_order and not alternates,
            takes_greeting and not alternates,
        )

    def arrange(self, messages: Sequence[Message]) -> list[Message]:
        """A system message that cannot stand where it is becomes the user's, in the same place."""
        if all(message.role == "system" for message in messages):
            messages = [*messages, _SILENCE]
        if self.takes_any_order:
            return list(messages)
        arranged: list[Message] = []
        for message in messages:
            role = message.role
            if role == "assistant" and not message.text:
                continue  # Mistral refuses it.
            is_opening = not arranged or arranged[-1].role == "system"
            if role == "system" and not (self.has_system and is_opening):
                role = "user"
            if role == "assistant" and is_opening and not self.takes_greeting:
                arranged.append(_SILENCE)
            earlier = arranged.pop().parts if arranged and arranged[-1].role == role else ()
            arranged.append(Message(role, earlier + message.parts))
        return arranged if arranged and arranged[-1].role == "user" else [*arranged, _SILENCE]
