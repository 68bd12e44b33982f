"""Calls and results as ordinary text, so that a chat template need know nothing of tools."""

from draftcast.constraints.shapes import encode
from draftcast.messages import Call, CallResult, Message


def as_text(message: Message) -> str:
    """What a model is shown. Earlier calls stand as it would have written them."""
    texts = [
        f"Result of {part.name}:\n{part.text}" if isinstance(part, CallResult) else part.text
        for part in message.parts
        if not isinstance(part, Call)
    ]
    calls = [
        {"name": part.name, "arguments": part.arguments}
        for part in message.parts
        if isinstance(part, Call)
    ]
    if not calls:
        return "\n\n".join(texts)
    return "\n\n".join([*texts, encode({"calls": calls})]).strip()
