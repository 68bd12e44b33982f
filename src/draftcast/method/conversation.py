"""Reads a prompt or chat messages as the caller gave them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from draftcast.constraints.tools import write_calls, write_result
from draftcast.engines.protocol import Message
from draftcast.errors import InputError
from draftcast.files import parse_json

Prompt = str | Sequence[Mapping[str, Any]]

_ROLES = ("system", "developer", "user", "assistant", "tool")


def read_conversation(prompt: Prompt, system: str | None) -> tuple[Message, ...]:
    """Tool calls and results become ordinary turns, which every template and server takes."""
    listed: Any = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not isinstance(listed, Sequence) or not listed:
        raise InputError("The prompt must be a string, or a list of chat messages.")
    turns: list[tuple[Any, list[str]]] = []
    called: dict[str, str] = {}
    previous = None
    for number, given in enumerate(listed, 1):
        message = _read_message(given, number, called)
        # Strict templates want the roles to alternate.
        if turns and turns[-1][0] == message.role and "tool" in (previous, given["role"]):
            turns[-1][1].append(message.content)
        else:
            turns.append((message.role, [message.content]))
        previous = given["role"]
    messages = tuple(Message(role, "\n\n".join(parts)) for role, parts in turns)
    if messages[-1].role != "user":
        raise InputError("The last message must be the user's, or a tool's result.")
    if not messages[-1].content.strip():
        raise InputError("The prompt is empty.")
    messages = with_system(messages, before=system or "")
    for message in messages:
        check_unicode(message.content, "prompt")
    return messages


def with_system(
    messages: tuple[Message, ...], before: str = "", after: str = ""
) -> tuple[Message, ...]:
    """Add to the first system message: many templates read only one."""
    if not before and not after:
        return messages
    own = messages[0].content if messages[0].role == "system" else None
    joined = Message("system", "\n\n".join(filter(None, [before, own, after])))
    return (joined, *messages[own is not None :])


def check_unicode(text: str, what: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The {what} is not valid Unicode, at character {error.start}.") from error


def _read_message(message: object, number: int, called: dict[str, str]) -> Message:
    if not isinstance(message, Mapping) or (role := message.get("role")) not in _ROLES:
        raise InputError(f"Message {number} needs a role, one of: {', '.join(_ROLES)}.")
    content, calls = message.get("content"), message.get("tool_calls")
    if isinstance(content, list) and all(
        isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in content
    ):
        content = "\n".join(part["text"] for part in content)
    if (
        role == "assistant"
        and calls
        and isinstance(calls, list)
        and isinstance(content, str | None)
    ):
        written = write_calls(_read_call(call, number, called) for call in calls)
        return Message("assistant", f"{content or ''}\n\n{written}".strip())
    if not isinstance(content, str) or calls or message.get("function_call"):
        raise InputError(f"Message {number} must have text as its content, and nothing else.")
    if role == "tool":
        call = called.get(str(message.get("tool_call_id"))) or message.get("name") or "the tool"
        return Message("user", write_result(call, content))
    return Message("system" if role == "developer" else role, content)


def _read_call(call: Any, number: int, called: dict[str, str]) -> tuple[str, Any]:
    match call:
        case {"function": {"name": str(name), "arguments": str() | dict() as arguments}}:
            with suppress(ValueError):  # Another model's broken call is still history.
                arguments = parse_json(arguments) if isinstance(arguments, str) else arguments
            called[str(call.get("id"))] = name
            return name, arguments
    raise InputError(f"Each tool call in message {number} needs a function's name and arguments.")
