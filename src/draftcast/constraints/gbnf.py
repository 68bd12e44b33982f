"""GBNF to Lark, keeping the language.

llguidance's own converter makes greedy terminals of rules, so `[0-9]+ "1"` stops matching "21".
Here every terminal is one character, which leaves all choices to the parser, as in llama.cpp.
"""

import re

from draftcast.errors import ConstraintError

_CHARACTER = re.compile(r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|.", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<skip>\s+|\#[^\n]*)
    | (?P<rule>[\w-]+)\s*::=
    | (?P<name>[\w-]+)
    | "(?P<literal>(?:\\.|[^"\\])*)"
    | \[(?P<set>(?:\\.|[^\]\\])*)\]
    | (?P<repeat>[*+?]|\{\s*\d+\s*(?:,\s*\d*\s*)?\})
    | (?P<sign>[()|.])
    | (?P<token>!?<[^<>\s]+>)
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}


def is_gbnf(source: str) -> bool:
    return bool(re.search(r"^[ \t]*[\w-]+\s*::=", source, re.MULTILINE))


def to_lark(source: str) -> str:
    tokens = []
    for token in _TOKEN.finditer(source):
        if token["other"]:  # At once: each further unclosed quote would be read to the end again.
            raise _error(token, f"unexpected {token[0]!r}")
        tokens += [token] * (token.lastgroup != "skip")
    names = {token["rule"]: f"rule_{i}" for i, token in enumerate(tokens) if token["rule"]}
    if "root" not in names:
        raise ConstraintError("The GBNF grammar has no `root` rule.")
    lark = [f"start: {names['root']}"]
    depth = 0
    for token in tokens:
        kind = token.lastgroup or ""
        text = token[kind]
        if kind == "token":
            cause = f"it uses a token rule, {text[:80]}, and only text can be matched"
            raise _error(token, cause, "not supported")
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0 or (depth and kind == "rule") or (token is tokens[0] and kind != "rule"):
            raise _error(token, f"unexpected {token[0]!r}")
        if kind == "name" and text not in names:
            raise _error(token, f"the rule {text!r} is not defined")
        match kind:
            case "rule":
                lark.append(f"\n{names[text]}:")
            case "name":
                lark.append(names[text])
            case "literal":
                characters = [f"/{_code(c)}/" for c in _CHARACTER.findall(text)]
                lark.append(f"({' '.join(characters)})" if characters else '""')
            case "set":
                lark.append(_character_set(text))
            case "repeat":
                lark.append("".join(text.split()))
            case _:
                lark.append("/(?s:.)/" if text == "." else text)
    if depth:
        raise _error(tokens[-1], "a parenthesis is not closed")
    return " ".join(lark)


def _character_set(text: str) -> str:
    negation = "^" if text.startswith("^") else ""
    characters = _CHARACTER.findall(text.removeprefix("^"))
    parts, at = [], 0
    while at < len(characters):
        size = 3 if at + 2 < len(characters) and characters[at + 1] == "-" else 1
        parts.append("-".join(map(_code, characters[at : at + size : 2])))
        at += size
    return f"/[{negation}{''.join(parts)}]/"


def _code(character: str) -> str:
    code = (
        int(character[2:], 16)
        if len(character) > 2
        else ord(_ESCAPES.get(character, character[-1]))
    )
    return rf"\x{{{code:x}}}"


def _error(token: re.Match[str], cause: str, verdict: str = "broken") -> ConstraintError:
    line = token.string.count("\n", 0, token.start()) + 1
    return ConstraintError(f"The GBNF grammar is {verdict} at line {line}: {cause}.")
