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
# In two orders, so that `as_written` can tell a `\w` from a `[\w]`.
_WORD, _WORD_IN_CLASS = r"\p{Pc}\p{L}\p{M}\p{N}", r"\p{Pc}\p{M}\p{L}\p{N}"
_UNICODE = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}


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


def from_pydantic(given: str | re.Pattern[str]) -> str:
    """As a JSON Schema pattern, which has no flags beside it, and whose `\\w` is ASCII."""
    pattern, flags = (given, 0) if isinstance(given, str) else (given.pattern, given.flags)
    if flags & re.VERBOSE:
        pattern = _compact(f"(?x){pattern}")
    spellings = {".": r"[\s\S]"} if flags & re.DOTALL else {}
    in_class = {}
    if not flags & re.ASCII and "-u" not in "".join(f[0] for f in _FLAGS.finditer(pattern)):
        spellings, in_class = spellings | _UNICODE, {r"\w": _WORD_IN_CLASS}
    inline = "i" * bool(flags & re.IGNORECASE) + "m" * bool(flags & re.MULTILINE)
    inline *= not pattern.startswith(f"(?{inline})")
    return f"(?{inline})" * bool(inline) + "".join(
        _replaced(piece, in_class) if piece[0] == "[" else spellings.get(piece, piece)
        for piece in _PIECE.findall(pattern)
    )


def as_written(pattern: str) -> str:
    """With `\\w` where `from_pydantic` spelt it out."""
    for short, long in (*_UNICODE.items(), (r"\w", _WORD_IN_CLASS)):
        pattern = pattern.replace(long, short)
    return pattern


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
    return _replaced(piece, _ESCAPES | {r"\d": "0-9"} if piece.startswith("[") else _ESCAPES)


def _replaced(piece: str, escapes: dict[str, str]) -> str:
    return re.sub(r"\\.", lambda escape: escapes.get(escape[0], escape[0]), piece)
