"""Reads a prompt or chat messages as the caller gave them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from draftcast.documents.document import Document
from draftcast.documents.excerpt import Excerpt
from draftcast.documents.inline import inline_document
from draftcast.documents.limits import MAX_FILES
from draftcast.errors import InputError
from draftcast.files import check_unicode, parse_json
from draftcast.messages import Call, CallResult, Message, Messages, Text, with_system

Prompt = str | Document | Sequence[str | Document] | Sequence[Mapping[str, Any]]

_LONGEST_PATH = 4096
_NO_CONTENT = "Message {} must have text as its content. Only the user's may have files too."
_ROLES = ("system", "developer", "user", "assistant", "tool")


def read_conversation(prompt: Prompt, system: str | None) -> Messages:
    listed = as_chat(prompt)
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
    return _with_own_names(messages)


def as_chat(prompt: Any) -> Sequence[Any]:
    if isinstance(prompt, PurePath) or (isinstance(prompt, str) and _names_a_file(prompt)):
        raise InputError(
            f"The prompt is only a path, {str(prompt).strip()}. To have that file read, give it "
            "with --file, or in Python as a `Document`."
        )
    parts = [prompt] if isinstance(prompt, str | Document) else prompt
    if not isinstance(parts, Sequence) or isinstance(parts, bytes) or not parts:
        raise InputError(
            "The prompt must be a string, a list of strings and documents, or a list of chat "
            "messages."
        )
    is_chat = not all(isinstance(part, str | Document) for part in parts)
    return parts if is_chat else [{"role": "user", "content": list(parts)}]


def _names_a_file(prompt: str) -> bool:
    # Windows would log in to the host of a network path.
    is_local = not prompt.strip().replace("/", "\\").startswith("\\\\")
    with suppress(OSError, ValueError):
        return is_local and len(prompt) < _LONGEST_PATH and Path(prompt.strip()).is_file()
    return False


def _with_own_names(messages: Messages) -> Messages:
    """Sources tell documents apart by name."""
    taken: set[str] = set()

    def named(part: Excerpt) -> Excerpt:
        names = (f"{part.name} ({n})" if n > 1 else part.name for n in count(1))
        taken.add(name := next(name for name in names if name not in taken))
        if len(taken) > MAX_FILES:
            raise InputError(f"A prompt may have {MAX_FILES} documents at most.")
        return replace(part, name=name)

    return tuple(
        replace(m, parts=tuple(named(p) if isinstance(p, Excerpt) else p for p in m.parts))
        for m in messages
    )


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
    if all(type(part) is Text and not part.text.strip() for part in messages[-1].parts):
        raise InputError("The prompt is empty.")
    return tuple(messages)


def _read_message(message: object, number: int, called: dict[str, str]) -> Message:
    if not isinstance(message, Mapping) or (role := message.get("role")) not in _ROLES:
        raise InputError(f"Message {number} needs a role, one of: {', '.join(_ROLES)}.")
    content, calls = message.get("content"), message.get("tool_calls")
    if isinstance(content, list):
        pieces = [_read_piece(piece, number, role) for piece in content]
        if any(isinstance(piece, Document) for piece in pieces):
            return Message("user", tuple(_parts(pieces, number - 1)))
        content = "\n".join(map(str, pieces))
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
        raise InputError(_NO_CONTENT.format(number))
    if role == "tool":
        name = called.get(str(message.get("tool_call_id"))) or message.get("name") or "the tool"
        return Message("user", (CallResult(str(name), content, number - 1),))
    return Message("system" if role == "developer" else role, (Text(content, number - 1),))


def _read_piece(piece: object, number: int, role: str) -> str | Document:
    match piece:
        case str(text) | {"text": str(text)}:
            return text
        case Document() if role == "user":
            return piece
        case Mapping() if role == "user" and (document := inline_document(piece, number)):
            return document
    raise InputError(_NO_CONTENT.format(number))


def _parts(pieces: list[str | Document], index: int) -> Iterator[Text]:
    offset = 0
    for piece in pieces:
        if isinstance(piece, Document):
            yield Excerpt("", index, document=piece, name=piece.name)
        else:
            yield Text(piece, index, offset)
            offset += len(piece) + 1


def _read_call(call: Any, number: int, called: dict[str, str]) -> Call:
    match call:
        case {"function": {"name": str(name), "arguments": str() | dict() as arguments}}:
            with suppress(ValueError):  # Another model's broken call is still history.
                arguments = parse_json(arguments) if isinstance(arguments, str) else arguments
            called[str(call.get("id"))] = name
            return Call(name, arguments)
    raise InputError(f"Each tool call in message {number} needs a function's name and arguments.")
