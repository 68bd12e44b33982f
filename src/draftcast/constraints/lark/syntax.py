"""The statements of a grammar, as lists of tokens.

Lark's own reader knows nothing of llguidance's additions (`%json`, `[lazy]`, `&`), and one grammar
may use both. Tokens let everything that needs no translation pass through unread.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from draftcast.errors import ConstraintError

_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r]+|(?:\#|//)[^\n]*|\\[ ]*\r?\n)
    | (?P<json>%(?:json|regex|llguidance)\b\s*)
    | "(?:\\.|[^"\\\n])*+"i?
    | /(?:\\[\s\S]|[^/\\])++/[imslux]*
    | [%@]?[A-Za-z_](?:\w|-(?!>))*
    | \{[ \t]*+\d*+[ \t]*+,?[ \t]*+\d*+[ \t]*+\}
    | <[^<>\s]+> | -> | :: | \.\. | 0[xX][0-9a-fA-F]+ | [+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?
    | (?P<unclosed>["/])
    | [\s\S]""",
    re.VERBOSE,
)
_REGEX_PIECE = re.compile(
    r"""(?P<special>\(\?(?:<?[=!]|P=|[>(]) | \\[1-9bB] | (?:[*+?]|\{\d*+,?\d*+\})[?+])
    | \\[pPxu]\{\w*+\}? | \\. | \[\^?\]?(?:\\.|[^\]\\])*+\]? | .""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class Statement:
    """`name options: body`. A directive's name is its keyword, such as `%ignore`."""

    line: int
    name: str
    options: list[str]
    body: list[str]

    @property
    def place(self) -> str:
        return f"line {self.line} ({self.name[:80]})"


def unsupported(place: str, feature: str) -> ConstraintError:
    return ConstraintError(f"The grammar is not supported at {place}: it uses {feature}.")


def broken(place: str, cause: str) -> ConstraintError:
    return ConstraintError(f"The grammar is broken at {place}: {cause}.")


def too_complex(place: str, cause: str) -> ConstraintError:
    return ConstraintError(f"The grammar is too complex at {place}: {cause}.")


def is_terminal(token: str) -> bool:
    return token.lstrip("_")[:1].isupper()


def needs_automaton(token: str) -> bool:
    """Whether this is a regex that means something else to llguidance than to Python."""
    return token[0] == "/" and any(piece["special"] for piece in _REGEX_PIECE.finditer(token))


def read(source: str) -> Iterator[tuple[int, list[str]]]:
    """Each statement's first line and tokens. A nested `%lark {...}` is one token."""
    statement: list[str] = []
    first, ended = 1, False
    tokens = _tokens(source)
    for line, token, end in tokens:
        if token == "\n":
            ended = True
            continue
        if ended and statement and token != "|":
            yield first, statement
            statement = []
        first, ended = first if statement else line, token.startswith("%llguidance")
        statement.append(token + source[end : _nested_end(tokens)] if token == "%lark" else token)
    if statement:
        yield first, statement


def _nested_end(tokens: Iterator[tuple[int, str, int]]) -> int | None:
    depth = 0
    for line, token, end in tokens:
        if needs_automaton(token):
            raise unsupported(f"line {line}", "a lazy quantifier or look-around inside %lark")
        depth += (token == "{") - (token == "}")
        if not depth:
            return end
    return None


def _tokens(source: str) -> Iterator[tuple[int, str, int]]:
    """Each token with its line and its end."""
    position, line = 0, 1
    while match := _TOKEN.match(source, position):
        end = match.end()
        if match["unclosed"]:
            raise broken(f"line {line}", f"a {match[0]} is not closed")
        if match["json"]:
            try:
                end = json.JSONDecoder().raw_decode(source, end)[1]
            except (ValueError, RecursionError) as error:
                raise broken(f"line {line}", f"{match[0].strip()} needs valid JSON") from error
        text = source[position:end]
        if not match["skip"]:
            yield line, text.replace("\n", " ") if match["json"] else text, end
        position, line = end, line + text.count("\n")
