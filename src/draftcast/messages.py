"""A conversation. Its parts keep their types until an engine writes them for its model."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Self

Role = Literal["system", "user", "assistant"]


@dataclass(frozen=True)
class Text:
    text: str
    index: int | None = field(default=None, compare=False)  # Of the caller's message, if theirs.
    offset: int = field(default=0, compare=False)  # In that message's text, if files divide it.


@dataclass(frozen=True)
class Call:
    """A tool call that the assistant made."""

    name: str
    arguments: Any

    @property
    def text(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False)


@dataclass(frozen=True)
class CallResult:
    """What a tool gave back. It stands in a message of the user's."""

    name: str
    text: str
    index: int | None = field(default=None, compare=False)


Part = Text | Call | CallResult


@dataclass(frozen=True)
class Message:
    role: Role
    parts: tuple[Part, ...]
    # Set by the engine that wrote this turn, so that it can go on from the very tokens that it
    # sampled. Other engines read the parts.
    state: object = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, role: Role, text: str, state: object = None) -> Self:
        return cls(role, (Text(text),), state)

    @property
    def text(self) -> str:
        """All that the parts say, for looking values up. It is not what a model is shown."""
        return "\n\n".join(part.text for part in self.parts)


Messages = tuple[Message, ...]


def with_system(messages: Messages, before: str = "", after: str = "") -> Messages:
    """Add to the first system message: many templates read only one."""
    if not before and not after:
        return messages
    has_own = messages[0].role == "system"
    parts = Text(before), *(messages[0].parts if has_own else ()), Text(after)
    return (Message("system", tuple(part for part in parts if part.text)), *messages[has_own:])


def with_instruction(messages: Messages, instruction: str) -> Messages:
    """Add to the last message. Instructions come last, so that the stages share a prefix."""
    *earlier, last = messages
    if not instruction:
        return messages
    return (*earlier, Message(last.role, (*last.parts, Text(instruction))))
