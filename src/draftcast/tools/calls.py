"""The value of a call with tools."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]  # For a Python function, of its parameters' types.
    arguments_json: str = field(default="{}", repr=False, compare=False)
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:24]}", repr=False, compare=False)

    def result(self, content: str) -> dict[str, Any]:
        """The chat message that gives the model this call's outcome."""
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True)
class ToolReply:
    """Calls to make or, if there are none, a reply: text, or a value of the `response` type."""

    calls: tuple[ToolCall, ...] = ()
    reply: Any = None
    reply_text: str | None = field(default=None, repr=False, compare=False)

    def message(self) -> dict[str, Any]:
        """This turn as a chat message, in OpenAI's shape."""
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": c.arguments_json},
            }
            for c in self.calls
        ]
        return {"role": "assistant", "content": self.reply_text} | (
            {"tool_calls": calls} if calls else {}
        )
