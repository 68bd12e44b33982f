"""Regular expressions that a mask cannot express as they stand."""

import re

_PIECE = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*+\]?|\(\?<?[=!]|.", re.DOTALL)
_ESCAPES = {
    r"\Z": "$",
    r"\z": "$",
    r"\A": "^",
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\<": "<",
    r"\>": ">",
}


def without_assertions(pattern: str) -> str:
    """Drop look-around, word boundaries and inner anchors, so that the pattern matches more."""
    pieces = _PIECE.findall(pattern)
    kept, skipping = [], 0
    for piece in pieces:
        if skipping:
            skipping += piece.startswith("(") - (piece == ")")
        elif piece.startswith("(?"):
            skipping = 1
        elif piece not in (r"\b", r"\B"):
            kept.append(piece)
    depth, outer = 0, []
    for piece in kept:
        depth += (piece == "(") - (piece == ")")
        if not (depth and piece in "^$"):
            outer.append(piece)
    return "".join(outer)


def from_python(pattern: str) -> str:
    """Python's spellings in Rust's syntax, with ASCII digits."""
    return "".join(map(_respelled, _PIECE.findall(pattern)))


def _respelled(piece: str) -> str:
    # Only Rust reads a class inside a class, and a server may be sent the pattern.
    escapes = _ESCAPES | {r"\d": "0-9"} if piece.startswith("[") else _ESCAPES
    return re.sub(r"\\.", lambda escape: escapes.get(escape[0], escape[0]), piece)
