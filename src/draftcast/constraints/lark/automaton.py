"""The texts that Python's `re.match` consumes whole, as a deterministic automaton.

Python tries a regex's choices in order and takes the first that succeeds; that is all that makes
`".*?"` end at its first quote. As in RE2, a state here is the ordered list of threads still alive,
and a thread that matches drops those after it. A thread carries the look-aheads it has yet to
satisfy, and a state carries the progress of every look-behind.
"""

import re
from bisect import bisect
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

from draftcast.constraints.lark.syntax import too_complex, unsupported
from draftcast.constraints.limits import Work

MAX_STATES = 500
# Private, but the only reader that is sure to agree with `re`.
_parser = import_module("re._parser")
_compiler = import_module("re._compiler")

_END = 0x110000
_SURROGATES = (0xD800, 0xE000)
_SCAN_STEPS = 1500  # What trying a character class on all of Unicode costs.
_MATCH = 0
_FEATURES = {
    "AT": r"an anchor or a word boundary (^, $, \b)",
    "GROUPREF": "a back-reference",
    "GROUPREF_EXISTS": "a conditional group",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive quantifier",
    "FAILURE": "an empty look-around",
}

Bounds = tuple[int, ...]  # Code points at which a set of characters starts and stops, in turn.
_Nodes = frozenset[int]
_Pending = frozenset[tuple[bool, _Nodes]]  # Look-aheads: whether each must match, and its nodes.
_Thread = tuple[int, _Pending]
_State = tuple[tuple[_Thread, ...], tuple[_Nodes, ...], int]  # Threads, look-behinds, length.


class Automaton(NamedTuple):
    """State 0 is the start; `moves[state][i]` follows a character in the ranges `classes[i]`."""

    classes: list[list[tuple[int, int]]]
    moves: list[list[int]]
    accepting: list[bool]


class _Look(NamedTuple):
    start: int
    positive: bool
    width: int  # Zero for a look-ahead.


class _Node(NamedTuple):
    targets: tuple[int, ...] = ()  # In order of preference.
    characters: Bounds | None = None
    look: _Look | None = None


class Builder:
    """Builds the automata of one grammar, which share a work and their character classes."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._scanned: dict[str, Bounds] = {}

    def build(self, pattern: str, place: str) -> Automaton:
        self._place = place
        self._nodes = [_Node()]
        self._behind: dict[_Look, int] = {}
        tree = _parser.parse(pattern)
        start = self._sequence(tree, tree.state.flags, _MATCH)
        classes = self._classes()
        reach = max((look.width for look in self._behind), default=0)
        behind = tuple(self._reachable([look.start]) for look in self._behind)
        states = [self._settle([(start, frozenset())], behind, 0)]
        numbers = {states[0]: 0}
        moves = []
        for state in states:  # Grows as states are found.
            row = []
            for ranges in classes:
                after = self._step(state, ranges[0][0], reach)
                if numbers.setdefault(after, len(states)) == len(states):
                    states.append(after)
                row.append(numbers[after])
            moves.append(row)
            if len(states) > MAX_STATES:
                raise too_complex(place, f"the terminal needs more than {MAX_STATES} states")
        accepting = [(_MATCH, frozenset()) in threads for threads, _, _ in states]
        return Automaton(classes, moves, accepting)

    def _spend(self, amount: int) -> None:
        self._work.spend(amount, self._place)

    def _add(self, node: _Node) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _sequence(self, items: Any, flags: int, after: int) -> int:
        self._spend(1 + len(items))
        for item in reversed(items):
            after = self._item(item, flags, after)
        return after

    def _item(self, item: Any, flags: int, after: int) -> int:
        kind, value = item
        match kind.name:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                return self._add(_Node((after,), self._characters(item, flags)))
            case "SUBPATTERN":
                _, on, off, inner = value
                return self._sequence(inner, _compiler._combine_flags(flags, on, off), after)
            case "BRANCH":
                return self._add(_Node(tuple(self._sequence(b, flags, after) for b in value[1])))
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._repeat(value, kind.name == "MIN_REPEAT", flags, after)
            case "ASSERT" | "ASSERT_NOT":
                direction, inner = value
                width = inner.getwidth()[0] if direction < 0 else 0
                first = len(self._nodes)
                look = _Look(self._sequence(inner, flags, _MATCH), kind.name == "ASSERT", width)
                if any(node.look for node in self._nodes[first:]):
                    raise unsupported(self._place, "look-around inside look-around")
                if width:
                    self._behind.setdefault(look, len(self._behind))
                return self._add(_Node((after,), look=look))
        raise unsupported(self._place, _FEATURES.get(kind.name, kind.name))

    def _repeat(self, value: Any, lazy: bool, flags: int, after: int) -> int:
        least, most, inner = value
        if most - least > 1 and not inner.getwidth()[0]:
            # Python leaves such a loop by rules of its own, which threads do not follow.
            raise unsupported(self._place, "a repeat of what may be empty, such as (a*)*?")
        endless = most == _parser.MAXREPEAT
        start = after
        for _ in range(1 if endless else most - least):
            choice = self._add(_Node())
            more = self._sequence(inner, flags, choice if endless else start)
            self._nodes[choice] = _Node((after, more) if lazy else (more, after))
            start = choice
        for _ in range(least):
            start = self._sequence(inner, flags, start)
        return start

    def _characters(self, item: Any, flags: int) -> Bounds:
        if item[0].name == "LITERAL" and not flags & re.IGNORECASE:
            return item[1], item[1] + 1
        key = f"{flags}{item}"
        self._spend(len(key) // 100)
        if key not in self._scanned:
            self._spend(_SCAN_STEPS + len(key))
            # Asking `re` itself gets case folding and `\w` exactly right.
            run = _parser.parse("x+")
            run[0][1][2][0], run.state.flags = item, flags
            found = _compiler.compile(run).finditer(_unicode())
            self._scanned[key] = tuple(bound for match in found for bound in match.span())
        return self._scanned[key]

    def _classes(self) -> list[list[tuple[int, int]]]:
        """The characters, grouped so that the regex treats those of a group alike."""
        sets = {id(node.characters): node.characters for node in self._nodes if node.characters}
        distinct = set(sets.values())
        bounds = sorted({0, _END, *_SURROGATES}.union(*distinct))
        self._spend(len(bounds) * len(distinct) // 10)
        classes: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        for low, high in pairwise(bounds):
            if not _has(_SURROGATES, low):
                classes.setdefault(tuple(_has(s, low) for s in distinct), []).append((low, high))
        return list(classes.values())

    def _reachable(self, starts: Iterable[int]) -> _Nodes:
        """Where a look-around may be without reading a character."""
        stack, seen = list(starts), set()
        while stack:
            if (number := stack.pop()) not in seen:
                seen.add(number)
                if self._nodes[number].characters is None:
                    stack += self._nodes[number].targets
        self._spend(1 + len(seen))
        return frozenset(seen)

    def _read(self, numbers: Iterable[int], code: int) -> list[int]:
        nodes = (self._nodes[number] for number in numbers)
        return [node.targets[0] for node in nodes if _has(node.characters or (), code)]

    def _step(self, state: _State, code: int, reach: int) -> _State:
        threads, behind, length = state
        self._spend(1 + len(threads) // 4)
        moved = []
        for number, pending in threads:
            for target in self._read([number], code):
                ahead = [(must, self._reachable(self._read(at, code))) for must, at in pending]
                if (left := _undecided(ahead)) is not None:
                    moved.append((target, left))
        if not moved:
            return (), (), 0
        behind = tuple(
            self._reachable([look.start, *self._read(at, code)])
            for look, at in zip(self._behind, behind, strict=True)
        )
        return self._settle(moved, behind, min(length + 1, reach))

    def _settle(self, moved: list[_Thread], behind: tuple[_Nodes, ...], length: int) -> _State:
        """Follow each thread, best first, to where it reads a character or matches."""
        stack, seen, threads = moved[::-1], set(), []
        while stack:
            if (thread := stack.pop()) in seen:
                continue
            seen.add(thread)
            number, pending = thread
            self._spend(1 + len(pending))
            targets, characters, look = self._nodes[number]
            if number == _MATCH:
                if pending:
                    raise unsupported(self._place, "look-ahead past the end of a terminal")
                threads.append(thread)
                break
            if characters is not None:
                threads.append(thread)
            elif look is None:
                stack += [(target, pending) for target in reversed(targets)]
            elif look.width > length:
                raise unsupported(self._place, "look-behind past the start of a terminal")
            elif look.width:
                if (_MATCH in behind[self._behind[look]]) == look.positive:
                    stack.append((targets[0], pending))
            elif (new := _undecided([(look.positive, self._reachable([look.start]))])) is not None:
                stack.append((targets[0], pending | new))
        return tuple(threads), behind, length


def _undecided(ahead: list[tuple[bool, _Nodes]]) -> _Pending | None:
    """The look-aheads that need more text, or None if one has failed."""
    if any(not nodes if must else _MATCH in nodes for must, nodes in ahead):
        return None
    return frozenset((must, nodes) for must, nodes in ahead if nodes and _MATCH not in nodes)


def _has(bounds: Bounds, code: int) -> bool:
    return bisect(bounds, code) % 2 == 1


@cache
def _unicode() -> str:
    return "".join(map(chr, range(_END)))
