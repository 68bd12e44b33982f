"""Reads a prompt or chat messages as the caller gave them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from draftcast.errors import InputError
from draftcast.files import check_unicode, parse_json
from draftcast.messages import Call, CallResult, Message, Messages, Text, with_system

Prompt = str | Sequence[Mapping[str, Any]]

_ROLES = ("system", "developer", "user", "assistant", "tool")


def read_conversation(prompt: Prompt, system: str | None) -> Messages:
    listed: Any = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not isinstance(listed, Sequence) or not listed:
        raise InputError("The prompt must be a string, or a list of chat messages.")
    turns: list[tuple[Any, list[Any]]] = []
    called: dict[str, str] = {}
    previous = None
    for number, given in enumerate(listed, 1):
        message = _read_message(given, number, called)
        # Results share a turn with their neighbours, as strict templates want roles to alternate.
        if turns and turns[-1][0] == message.role and "tool" in (previous, given["role"]):
            turns[-1][1].extend(message.parts)
        else:
            turns.append((message.role, list(message.parts)))
        previous = given["role"]
    messages = _answerable([Message(role, tuple(parts)) for role, parts in turns])
    messages = with_system(messages, before=system or "")
    for part in (part for message in messages for part in message.parts):
        check_unicode(part.text if isinstance(part, Text) else part.text + part.name, "prompt")
    return messages


def _answerable(messages: list[Message]) -> Messages:
    """One turn is the user's. A last turn of the assistant's is text, for the model to go on."""
    last = messages[-1]
    if any(isinstance(part, Call) for part in last.parts):
        raise InputError("The last message calls tools. Add their results after it.")
    if last.role != "user" and not last.text.strip():
        messages.pop()
    roles = [message.role for message in messages]
    if "user" not in roles:
        if "system" not in roles:
            raise InputError("The messages ask nothing. Add one of the user's.")
        # Few models answer without a user's turn, and the instruction is the request.
        at = len(roles) - 1 - roles[::-1].index("system")
        messages[at] = Message("user", messages[at].parts)
    if all(isinstance(part, Text) and not part.text.strip() for part in messages[-1].parts):
        raise InputError("The prompt is empty.")
    return tuple(messages)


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
        made = [_read_call(call, number, called) for call in calls]
        return Message("assistant", (Text(content or ""), *made))
    if role == "assistant" and content is None:  # As in a reply that was cut off.
        content = ""
    if not isinstance(content, str) or calls or message.get("function_call"):
        raise InputError(f"Message {number} must have text as its content, and nothing else.")
    if role == "tool":
        name = called.get(str(message.get("tool_call_id"))) or message.get("name") or "the tool"
        return Message("user", (CallResult(str(name), content, number - 1),))
    return Message("system" if role == "developer" else role, (Text(content, number - 1),))


def _read_call(call: Any, number: int, called: dict[str, str]) -> Call:
    match call:
        case {"function": {"name": str(name), "arguments": str() | dict() as arguments}}:
            with suppress(ValueError):  # Another model's broken call is still history.
                arguments = parse_json(arguments) if isinstance(arguments, str) else arguments
            called[str(call.get("id"))] = name
            return Call(name, arguments)
    raise InputError(f"Each tool call in message {number} needs a function's name and arguments.")
