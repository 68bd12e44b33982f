"""Regular expressions that a mask cannot express as they stand."""

import re
import string

_PIECE = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*+\]?|\(\?<?[=!]|.", re.DOTALL)
_FLAGS = re.compile(r"\(\?([a-zA-Z]*)(?:-([a-zA-Z]+))?([:)])")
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
    return "".join(map(_respelled, _PIECE.findall(_compact(pattern))))


def _compact(pattern: str) -> str:
    """Without the blanks and comments of verbose mode, which a grammar's one line cannot hold."""
    kept, modes, at = [], [False], 0
    while piece := (flags := _FLAGS.match(pattern, at)) or _PIECE.match(pattern, at):
        text, at = piece[0], piece.end()
        if flags:
            on, off, end = flags.groups("")
            is_verbose = "x" in on or (modes[-1] and "x" not in off)
            modes[len(modes) - (end == ")") :] = [is_verbose]
            rest = f"{on}-{off}".replace("x", "").rstrip("-")
            text = f"(?{rest}{end}" if rest or end == ":" else ""
        elif text[0] == "(":
            modes.append(modes[-1])
        elif text == ")" and len(modes) > 1:
            modes.pop()
        elif modes[-1] and text == "#":
            text, at = "", (pattern.find("\n", at) + 1) or len(pattern)
        elif modes[-1] and text in string.whitespace:
            text = ""
        kept.append(text)
    return "".join(kept)


def _respelled(piece: str) -> str:
    # Only Rust reads a class inside a class, and a server may be sent the pattern.
    escapes = _ESCAPES | {r"\d": "0-9"} if piece.startswith("[") else _ESCAPES
    return re.sub(r"\\.", lambda escape: escapes.get(escape[0], escape[0]), piece)
