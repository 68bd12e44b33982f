"""Lark's own features in llguidance's dialect, or a refusal that names them.

The meaning is that of Lark's default parser, Earley, where priorities choose among the trees of a
text and never change which texts parse. So they are dropped.
"""

import re

from draftcast.constraints.lark import templates
from draftcast.constraints.lark.syntax import (
    Statement,
    broken,
    is_terminal,
    needs_automaton,
    read,
    unsupported,
)
from draftcast.constraints.lark.terminals import Terminals
from draftcast.constraints.limits import Work
from draftcast.constraints.matcher import grammar_error, quote
from draftcast.errors import ConstraintError

_ESCAPE = re.compile(
    r'\\(?:["\\nftr]|x[\da-fA-F]{2}|(?:u|U0000)(?![dD][89a-fA-F])[\da-fA-F]{4}'
    r"|U00(?:0[1-9a-fA-F]|10)[\da-fA-F]{4})",
    re.ASCII,
)
_JSON_STRING = re.compile(r'"(?:\\["\\/bfnrtux]|[^"\\\x00-\x1f\x7f])*+"i?')


def to_llguidance(source: str) -> str:
    """The grammar itself, unless llguidance refuses it or would read a terminal differently."""
    lines = list(read(source))
    tokens = {token for _, found in lines for token in found}
    # llguidance never sees templates: nested deeply enough, they overflow its stack.
    has_templates = "{" in tokens
    is_plain = not has_templates and not any(map(needs_automaton, tokens))
    is_usable = is_plain and not grammar_error(source)
    is_read_alike = tokens.isdisjoint({"%ignore", "ESCAPED_STRING"})
    if is_usable and is_read_alike:
        return source
    try:
        work = Work("grammar")
        statements = templates.expand(_statements(lines), work)
        terminals = Terminals(statements, work)
        if not (is_plain or has_templates or terminals.translate() or grammar_error(source)):
            is_usable = True  # Its lazy regexes are unused, or under llguidance's own options.
        if is_usable and is_read_alike:
            return source
        translated = _translated(source, statements, terminals)
    except ConstraintError:
        if not is_usable:
            raise
        return source  # It needs llguidance's additions where Lark's meaning has no room for them.
    return source if is_usable and grammar_error(translated) else translated


def _translated(source: str, statements: list[Statement], terminals: Terminals) -> str:
    # llguidance's copy of this one lets line breaks in.
    added = terminals.translate(imports={"ESCAPED_STRING"})
    ignored = [f"({_spell(s.body)})" for s in statements if s.name == "%ignore"]
    if ignored and any(rule.name == "start" for rule in statements):
        # By itself llguidance ignores text only between terminals; Lark, also around them all.
        for rule in statements:
            renamed = ["start--" if t == "start" else t for t in [rule.name, *rule.body]]
            rule.name, *rule.body = renamed
        added += ["start: start-- IGNORED--?", f"IGNORED--: {' | '.join(ignored)}"]
        if "allow_initial_skip" not in source:
            added.append('%llguidance {"allow_initial_skip": true}')
    # Statements stay on their lines, so that llguidance's errors point into the user's text.
    kept = [""] * (source.count("\n") + 1)
    for statement in statements:
        colon = "" if statement.name.startswith("%") else ":"
        text = f"{statement.name}{' '.join(statement.options)}{colon} {_spell(statement.body)}"
        if kept[statement.line - 1]:
            added.append(text)
        else:
            kept[statement.line - 1] = text
    return "\n".join([*kept, *added])


def _statements(lines: list[tuple[int, list[str]]]) -> list[Statement]:
    """With one import to a statement, and with `%override` and `%extend` applied."""
    directives: list[Statement] = []
    defined: dict[str, Statement] = {}

    def define(name: str, statement: Statement) -> None:
        if name in defined and (statement.name, statement.body) != ("%import", defined[name].body):
            raise broken(statement.place, f"{name} is defined twice")
        defined[name] = statement

    # As in Lark, imports come first wherever they stand.
    for line, tokens in sorted(lines, key=lambda found: found[1][0] != "%import"):
        keyword, *rest = tokens
        if keyword == "%declare":
            raise unsupported(f"line {line}", "%declare, whose terminals only Python code can make")
        if keyword == "%import":
            for name, alias in _imports(line, rest):
                define(alias, Statement(line, keyword, [], ["common", ".", name, "->", alias]))
        elif keyword in ("%override", "%extend"):
            new = _definition(line, rest)
            if new.name not in defined:
                raise broken(new.place, f"there is no {new.name} to {keyword[1:]}")
            defined[new.name] = new if keyword == "%override" else _extend(defined[new.name], new)
        elif keyword.startswith("%"):
            directives.append(Statement(line, keyword, [], rest))
        else:
            new = _definition(line, tokens)
            define(new.name, new)
    return [*defined.values(), *directives]


def _imports(line: int, tokens: list[str]) -> list[tuple[str, str]]:
    match tokens:
        case ["common", ".", name]:
            return [(name, name)]
        case ["common", ".", name, "->", alias]:
            return [(name, alias)]
        case ["common", "(", *names, ")"] if set(names[1::2]) <= {","}:
            return [(name, name) for name in names[::2]]
    feature = f"%import {''.join(tokens)[:80]}, and only terminals of `common` can be imported"
    raise unsupported(f"line {line}", feature)


def _definition(line: int, tokens: list[str]) -> Statement:
    colon = tokens.index(":") if ":" in tokens else 0
    head = tokens[:colon]
    if head[-2:-1] == ["."] and head[-1].lstrip("+-").isdigit():
        del head[-2:]
    # `?` and `!` only shape Lark's tree.
    head = head[sum(token in ("?", "!") for token in head[:2]) :]
    if not head or not head[0].lstrip("_")[:1].isalpha() or "." in head:
        raise broken(f"line {line}", "expected a name and a colon")
    return Statement(line, head[0], head[1:], tokens[colon + 1 :])


def _extend(old: Statement, new: Statement) -> Statement:
    if old.name == "%import":
        raise unsupported(new.place, "%extend on an imported terminal")
    if new.options != old.options:
        raise broken(new.place, "%extend needs the same parameters")
    more = ["(", *new.body, ")"] if is_terminal(new.name) else new.body
    old.body[:0] = [*more, "|"]
    return old


def _spell(tokens: list[str]) -> str:
    return " ".join(map(_literal, tokens))


def _literal(token: str) -> str:
    """Lark keeps the backslash of an escape that it does not know, where JSON has an error."""
    if not token.startswith('"') or _JSON_STRING.fullmatch(token):
        return token
    text, _, flag = token[1:].rpartition('"')
    return quote(_ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), text)) + flag
