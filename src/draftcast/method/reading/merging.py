"""Merges what overlapping windows give, so that a thing which both have read is kept once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from draftcast.constraints.scanner import Path
from draftcast.method.reading.trees import Tree, is_given, leaves, spelling, stated
from draftcast.record import Field

Places = set[tuple[str, int]]  # Characters of files.


@dataclass
class _Item:
    """One reading of an item."""

    values: dict[Path, str]  # Less those of any lists in it.
    places: Places
    own_places: Places  # Of the values that no other item of its window has.
    has_lists: bool

    def is_twin(self, other: "_Item", *, are_neighbours: bool) -> bool:
        """One of them may be cut short or misread. An item with lists may span many windows."""
        shared = self.values.keys() & other.values.keys()
        agrees = all(_fit(self.values[path], other.values[path]) for path in shared)
        goes_on = are_neighbours and self.has_lists and other.has_lists
        if agrees and (goes_on or self.places & other.places):
            return True
        fewer = min(len(self.own_places), len(other.own_places))
        return not goes_on and 2 * len(self.own_places & other.own_places) > fewer


@dataclass
class Merger:
    disputed: list[Field] = field(default_factory=list)  # Kept, though a window differs.

    def merged(self, readings: Sequence[Tree]) -> Tree:
        """Of one place in the output, in the windows' order."""
        if lists := [each for each in readings if isinstance(each, list)]:
            return [self.merged(twins) for twins in _grouped(lists)]
        if objects := [each for each in readings if isinstance(each, dict)]:
            members: dict[str, list[Tree]] = {}
            for key, member in (pair for each in objects for pair in each.items()):
                members.setdefault(key, []).append(member)
            return {key: self.merged(own) for key, own in members.items()}
        fields = [each for each in readings if isinstance(each, Field)]
        given = list(filter(is_given, fields))
        if not given:
            return min(fields, key=lambda one: (one.value is None, one.confidence or 0.0))
        longest = max(given, key=lambda one: len(one.text))
        if all(_fit(spelling(one), spelling(longest)) for one in given):
            return longest
        self.disputed.append(surest := max(given, key=lambda one: one.confidence or 0.0))
        return surest


def places_of(tree: Tree) -> Places:
    sources = (one.source for _, one in leaves(tree) if one.source)
    return {(s.file, at) for s in sources if s.file for at in range(s.start, s.end)}


def _grouped(lists: list[list[Tree]]) -> list[list[Tree]]:
    """Each thing's readings."""
    groups: list[list[Tree]] = []
    recent: list[tuple[_Item, list[Tree]]] = []
    for listed in lists:
        earlier, recent = recent, []
        last = earlier[-1][1] if earlier else None
        for at, (tree, item) in enumerate(_items(listed)):
            twins = [
                (len(item.places & known.places), n)
                for n, (known, group) in enumerate(earlier)
                if item.is_twin(known, are_neighbours=not at and group is last)
            ]
            if twins:
                group = earlier.pop(max(twins)[1])[1]
            else:
                groups.append(group := [])
            group.append(tree)
            recent.append((item, group))
    return groups


def _items(listed: list[Tree]) -> list[tuple[Tree, _Item]]:
    counts = Counter(text for tree in listed for text in set(stated(tree).values()))

    def item(tree: Tree) -> _Item:
        values = stated(tree)
        single = {p: text for p, text in values.items() if all(isinstance(s, str) for s in p)}
        own: list[Tree] = [one for _, one in leaves(tree) if counts[spelling(one)] == 1]
        has_lists = isinstance(tree, dict) and len(single) < len(values)
        return _Item(single, places_of(tree), places_of(own), has_lists)

    return [(tree, item(tree)) for tree in listed if stated(tree)]


def _fit(first: str, second: str) -> bool:
    """Whether they are equal, or one is the other cut off between two words."""
    shorter, longer = sorted((first, second), key=len)
    return f"{longer} ".startswith(f"{shorter} ") or longer.endswith(f" {shorter}")
