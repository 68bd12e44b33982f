"""An automaton as llguidance terminals, by state elimination."""

from collections import defaultdict

from draftcast.constraints.lark.automaton import Automaton
from draftcast.constraints.lark.syntax import broken
from draftcast.constraints.limits import Work

_START, _END = -1, -2
_EMPTY = '""'


class Writer:
    """Every part gets a name, because parts recur and llguidance limits nested parentheses."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._names: dict[str, str] = {}
        self._sizes = {_EMPTY: 0}

    def definitions(self) -> list[str]:
        return [f"{name}: {body}" for body, name in self._names.items()]

    def write(self, automaton: Automaton, place: str) -> str:
        """The name of a terminal for the automaton's texts."""
        self._place = place
        groups = self._equivalent(automaton)
        out: dict[int, dict[int, str]] = defaultdict(dict, {_START: {groups[0]: _EMPTY}})
        into: dict[int, set[int]] = defaultdict(set, {groups[0]: {_START}})
        members = {group: state for state, group in enumerate(groups)}
        for group, state in members.items():
            ranges: dict[int, list[tuple[int, int]]] = defaultdict(list)
            for characters, target in zip(automaton.classes, automaton.moves[state], strict=True):
                ranges[groups[target]] += characters
            out[group] = {target: self._class(found) for target, found in ranges.items()}
            if automaton.accepting[state]:
                out[group][_END] = _EMPTY
            for target in out[group]:
                into[target].add(group)
        while members:
            # Fewest paths first keeps the result small.
            state = min(members, key=lambda s: len(into[s] - {s}) * len(out[s].keys() - {s}))
            del members[state]
            exits = out.pop(state)
            loop = self._name("{}*", exits.pop(state)) if state in exits else _EMPTY
            for target in exits:
                into[target].remove(state)
            for source in sorted(into.pop(state) - {state}):
                entry = out[source].pop(state)
                for target, leave in exits.items():
                    path = self._name("{} {} {}", entry, loop, leave)
                    if target in out[source]:
                        path = self._name("{} | {}", out[source][target], path)
                    out[source][target] = path
                    into[target].add(source)
        if _END not in out[_START]:
            raise broken(place, "the terminal matches nothing")
        # llguidance writes the shared parts out again.
        self._work.spend(self._sizes[out[_START][_END]], place)
        return out[_START][_END]

    def _equivalent(self, automaton: Automaton) -> list[int]:
        """Moore's minimization: one number for all states that accept the same texts."""
        groups = [int(accepting) for accepting in automaton.accepting]
        while True:
            self._work.spend(len(groups) * len(automaton.classes) // 30, self._place)
            numbers: dict[tuple[int, ...], int] = {}
            finer = [
                numbers.setdefault((group, *(groups[target] for target in row)), len(numbers))
                for group, row in zip(groups, automaton.moves, strict=True)
            ]
            if finer == groups:
                return groups
            groups = finer

    def _class(self, ranges: list[tuple[int, int]]) -> str:
        self._work.spend(len(ranges) // 10, self._place)
        lows, highs = map(set, zip(*ranges, strict=True))
        merged = zip(sorted(lows - highs), sorted(highs - lows), strict=True)
        text = "".join(rf"\x{{{low:x}}}-\x{{{high - 1:x}}}" for low, high in merged)
        return self._name(f"/[{text}]/")

    def _name(self, form: str, *parts: str) -> str:
        self._work.spend(1, self._place)
        body = form.format(*parts) if parts else form
        name = self._names.setdefault(body, f"PART--{len(self._names)}")
        self._sizes[name] = 1 + sum(self._sizes[part] for part in parts)
        return name
