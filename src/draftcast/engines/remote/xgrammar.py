"""Respells regexes and grammars for xgrammar, which masks for vLLM and SGLang.

It refuses flags and Unicode properties, misreads a class inside a class, and takes `\\w` for ASCII.
So each such atom becomes a plain class: exact for ASCII, and open to all else if the atom may
match any of it. Validation enforces the rest. Runs in a worker process.
"""

import re
from functools import lru_cache
from itertools import groupby

from draftcast.constraints.gbnf import is_gbnf
from draftcast.constraints.patterns import from_python, without_assertions
from draftcast.constraints.text_masks import regex_engine

_PIECE = re.compile(
    r"""\(\?(?P<on>[a-zA-Z]*)(?:-(?P<off>[a-zA-Z]+))?(?P<reach>[:)])
    | (?P<group>\((?:\?P?<\w+>)?)
    | (?P<atom>\[\^?\]?(?:\\.|\[(?:\\.|[^\]\\])*+\]|[^\]\\])*+\]
        | \\[pPxuU]\{[^}]*\} | \\(?:[pP].|x..|u.{4}|U.{8}|.) | [^\W\d_])
    | .""",
    re.VERBOSE | re.DOTALL,
)
_MISREAD = re.compile(r"\\[wpP]|\\[xuU]\{|.\[|&&|--|~~", re.DOTALL)
_BEYOND_ASCII = re.compile(r"\\[wWpPsSDxuU]|\[\^|[^\x00-\x7f]")
_STRING = r'"(?:\\.|[^"\\])*"'
_GBNF_PIECE = re.compile(rf"{_STRING}|\[(?:\\.|[^\]\\])*\]|#.*|\.")
_LARK_PIECE = re.compile(rf"{_STRING}|(?://|#).*|/(?P<regex>(?:\\.|[^/\\])+)/(?P<flags>[imsux]*)")


def plain_regex(pattern: str, flags: str = "") -> str:
    written, scopes, in_comment = [], [set(flags)], False
    for piece in _PIECE.finditer(without_assertions(pattern)):
        text, active = piece[0], scopes[-1]
        if in_comment or ("x" in active and (text == "#" or text.isspace())):
            in_comment = text != "\n" and (in_comment or text == "#")
        elif piece["reach"] == ")":
            scopes[-1] = (active | set(piece["on"])) - set(piece["off"] or "")
        elif piece["reach"] or piece["group"]:
            scopes.append((active | set(piece["on"] or "")) - set(piece["off"] or ""))
            written.append("(")
        elif piece["atom"]:
            written.append(_plain_atom(text, "i" in active))
        elif text == "." and "s" in active:
            written.append(r"[\s\S]")
        else:
            scopes = scopes[:-1] or scopes if text == ")" else scopes
            written.append(text)
    return "".join(written)


def plain_grammar(source: str) -> str:
    def gbnf(piece: re.Match[str]) -> str:
        return r"[\u0000-\U0010FFFF]" if piece[0] == "." else piece[0]

    def lark(piece: re.Match[str]) -> str:
        if not piece["regex"]:
            return piece[0]
        return f"/{plain_regex(from_python(piece['regex']), piece['flags'])}/"

    return _GBNF_PIECE.sub(gbnf, source) if is_gbnf(source) else _LARK_PIECE.sub(lark, source)


@lru_cache(1024)
def _plain_atom(atom: str, ignores_case: bool) -> str:
    if not ignores_case and not _MISREAD.search(atom):
        return atom
    try:
        matches = regex_engine(f"(?i:{atom})" if ignores_case else atom)
    except ValueError:
        return atom  # Classes are nested too deeply for `_PIECE`. The server will say.
    runs = [list(run) for is_in, run in groupby(map(chr, range(128)), matches) if is_in]
    ranges = ["-".join(map(_spelt, sorted({run[0], run[-1]}))) for run in runs]
    others = r"\u0080-\U0010FFFF" if _BEYOND_ASCII.search(atom) else ""
    return f"[{''.join(ranges)}{others}]"


def _spelt(character: str) -> str:
    return character if character.isalnum() else rf"\u{ord(character):04X}"
