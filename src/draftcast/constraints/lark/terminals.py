"""Terminals with lazy quantifiers or look-around, as greedy terminals for the same texts."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from draftcast.constraints.lark.automaton import Builder
from draftcast.constraints.lark.elimination import Writer
from draftcast.constraints.lark.syntax import (
    Statement,
    broken,
    is_terminal,
    needs_automaton,
    too_complex,
    unsupported,
)
from draftcast.constraints.limits import Work

_LOAD_STEPS = 1500  # What starting Lark costs.
_RANGE_STEPS = 300  # `re` compiles a range of characters by visiting each one.
_OWN_ENDINGS = {"lazy", "stop", "suffix"}


class Terminals:
    def __init__(self, statements: list[Statement], work: Work) -> None:
        self._statements = statements
        self._work = work
        self._builder, self._writer = Builder(work), Writer(work)
        self._defined = {s.name: s for s in statements if is_terminal(s.name)}
        self._defined |= {s.body[-1]: s for s in statements if s.name == "%import"}
        self._translated: dict[tuple[str, ...], str] = {}

    def translate(self, imports: Collection[str] = ()) -> list[str]:
        """Point the rules at new terminals, also for `imports`, and return their definitions."""
        affected = self._affected(imports)

        def is_affected(token: str) -> bool:
            return token in affected or needs_automaton(token)

        for rule in self._used():
            if rule.name == "%ignore":
                if any(map(is_affected, _plain(rule.body))):
                    rule.body = [self._terminal(rule.body, rule)]
            # Such a rule's body is one terminal, and llguidance's option says where it ends.
            elif not _OWN_ENDINGS.intersection(rule.options):
                plain = set(filter(is_affected, _plain(rule.body)))
                rule.body = [self._terminal([t], rule) if t in plain else t for t in rule.body]
        return self._writer.definitions()

    def _used(self) -> list[Statement]:
        """The `%ignore`s, and the rules that `start` reaches."""
        rules = {s.name: s for s in self._statements if s.name.lstrip("_")[:1].islower()}
        used = [s for s in self._statements if s.name == "%ignore"]
        used += [rules.pop("start")] if "start" in rules else []
        for rule in used:  # Grows as rules are found.
            used += [rules.pop(token) for token in rule.body if token in rules]
        return used

    def _affected(self, imports: Collection[str]) -> set[str]:
        users = defaultdict(list)
        found = []
        for name, terminal in self._defined.items():
            if terminal.name == "%import":
                found += [name] if terminal.body[2] in imports else []
                continue
            for token in _plain(terminal.body):
                users[token].append(name)
                found += [name] if needs_automaton(token) else []
        for name in found:  # Grows as users are found.
            found += users.pop(name, [])
        return set(found)

    def _terminal(self, body: list[str], user: Statement) -> str:
        key = tuple(body)
        if key not in self._translated:
            place = self._defined.get(" ".join(body), user).place
            try:
                automaton = self._builder.build(self._regex(body, place), place)
            except RecursionError as error:
                raise too_complex(place, "the terminal is nested too deeply") from error
            self._translated[key] = self._writer.write(automaton, place)
        return self._translated[key]

    def _regex(self, body: list[str], place: str) -> str:
        """The Python regex that Lark makes of a terminal: the order of its choices matters."""
        from lark import Lark

        self._work.spend(_LOAD_STEPS, place)
        names: dict[str, str] = {}
        lines = ["start: WHOLE"]

        def spell(tokens: list[str], inside: tuple[str, ...]) -> str:
            # Each use is walked and paid for, because Lark writes each one out.
            ranges = tokens.count("..") + sum(t.count("-") for t in tokens if t[0] == "/")
            self._work.spend(sum(10 + len(t) for t in tokens) + ranges * _RANGE_STEPS, place)
            if "&" in tokens or len(list(_plain(tokens))) < len(tokens):
                raise unsupported(place, "a lazy quantifier or look-around together with & or ~")
            return " ".join(name(t, inside) if is_terminal(t) else _repeat(t) for t in tokens)

        def name(token: str, inside: tuple[str, ...]) -> str:
            if token in inside or token not in self._defined:
                fault = "refers to itself" if token in inside else "is not defined"
                raise broken(place, f"the terminal {token} {fault}")
            terminal = self._defined[token]
            if terminal.name == "%import":
                # Lark keeps only one alias of an import.
                self._work.spend(100, place)
                lines.append(f"%import common.{terminal.body[2]}")
                return terminal.body[2]
            text = spell(terminal.body, (*inside, token))
            lines.append(f"{names.setdefault(token, f'T{len(names)}')}: {text}")
            return names[token]

        lines.append(f"WHOLE: {spell(body, ())}")
        try:
            parser = Lark("\n".join(dict.fromkeys(lines)))
        except (RecursionError, MemoryError):
            raise
        except (
            Exception
        ) as error:  # Lark lets through the errors of whichever regex module it finds.
            if "zero-width" in str(error):
                feature = "a lazy quantifier or look-around in a terminal that may be empty"
                raise unsupported(place, f"{feature} (put its ending inside it)") from error
            cause = str(error).strip().partition("\n")[0][:200]
            feature = "a lazy quantifier or look-around in a terminal that Lark cannot read"
            raise unsupported(place, f"{feature} ({cause})") from error
        return next(iter(parser.terminals)).pattern.to_regexp()


def _plain(tokens: list[str]) -> Iterator[str]:
    """All but what llguidance's `~` negates, where Lark's order of choices means nothing."""
    for before, token in zip(["", *tokens], tokens, strict=False):
        if before != "~" or token.isdigit():
            yield token


def _repeat(token: str) -> str:
    """llguidance's `{m,n}` in Lark's spelling."""
    if not token.startswith("{"):
        return token
    least, comma, most = "".join(token[1:-1].split()).partition(",")
    return f"~{least or 0}{'..' if comma else ''}{most}"
