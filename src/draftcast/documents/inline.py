"""The file and image parts of chat messages. Only data in the part itself is read."""

import base64
from collections.abc import Mapping
from typing import Any

from draftcast.documents.document import Document, PlainText
from draftcast.errors import InputError

_KINDS = ("image_url", "input_image", "image", "file", "input_file", "document")


def inline_document(part: Mapping[str, Any], number: int) -> Document | None:
    """From OpenAI's and Anthropic's forms. None for a part of another type."""
    if part.get("type") not in _KINDS:
        return None
    own = part["file"] if isinstance(part.get("file"), Mapping) else part
    name = own.get("filename") or own.get("title")
    name = name[:200] if isinstance(name, str) else "image" if "image" in part["type"] else None
    match own:
        case {"source": {"type": "text", "data": str(text)}}:
            return PlainText(text.encode(errors="replace"), name)
        case {"image_url": {"url": str(url)} | str(url)} if url.startswith("data:"):
            return _decoded(url, name, number)
        case {"file_data": str(data)} | {"source": {"type": "base64", "data": str(data)}}:
            return _decoded(data, name, number)
    raise InputError(
        f"A file or image in message {number} must be given inline, in base64. No URL is fetched, "
        "and no path or file id is opened."
    )


def _decoded(data: str, name: str | None, number: int) -> Document:
    head, _, encoded = data.rpartition(",")
    try:
        decoded = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise InputError(f"A file or image in message {number} is not valid base64.") from None
    return Document(decoded, name or ("document.html" if "text/html" in head else None))
