"""Keeps a template's markers in a message from being read as turns by a server."""

import re

# Servers read these wherever they stand, and templates drop an earlier turn's <think> part.
_MARKER = re.compile(
    r"""<(?=[|\uff5c][^\s<>]{1,41}>|[^\s<>]{1,40}[|\uff5c]>
        | /?(?:s|bos|eos|sop|think|tool_call|tool_response|seed:\w+|(?:start|end)_of_[a-z]+)>
        | (?:SPECIAL|extra_id)_\d+> | </?SYS>>)
    | \[(?=/?(?:INST|SYSTEM_PROMPT|THINK|AVAILABLE_TOOLS|TOOL_[A-Z]+|ARGS|CALL_ID|IMG|gMASK)\])""",
    re.VERBOSE,
)
_SPACER = re.compile(r"(?<=[<\[])\u200b")


def has_markers(text: str) -> bool:
    return bool(_MARKER.search(text))


def spaced(text: str) -> str:
    """A zero-width space after its first character leaves a marker as text."""
    return _MARKER.sub("\\g<0>\u200b", text)


def unspaced(before: str, piece: str) -> str:
    """A piece of a reply without the spaces that the model has copied. `before` precedes it."""
    return _SPACER.sub("", before + piece)[len(before) :]
