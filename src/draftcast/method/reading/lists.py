"""Lists of all things: every window is read, and what they give is held to the schema again."""

import asyncio
import re
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.places import Place
from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import Array, Object, Value
from draftcast.documents.excerpt import Excerpt, excerpts
from draftcast.engines.protocol import Intervention
from draftcast.files import dump_json
from draftcast.method.reading.finding import Finding
from draftcast.method.reading.merging import Merger, places_of
from draftcast.method.reading.reader import Reader, Window
from draftcast.method.reading.shares import Keys, Share
from draftcast.method.reading.trees import Tree, data_of, fields_of, leaves, stated, tree_of
from draftcast.record import Field

_NUMBER = re.compile(r"(?<![A-Za-z\d])\d")  # Not the digits of a code such as A1.
_RARE = 8
_NULL, _NO_ITEMS = Field((), None, "null"), Field((), [], "[]")


async def collect(reader: Reader, share: Share) -> Finding:
    (keys,) = share.fields
    assert reader.constraint
    windows = await reader.sweep(share, f"Reading for {'.'.join(keys) or 'the list'}")
    finding = await asyncio.to_thread(_finding, windows, keys, reader.constraint)
    skipped = [note for file in excerpts(reader.messages) for note in _skipped(finding, file)]
    doubts = [*finding.doubts, *[keys] * bool(skipped)]
    return replace(finding, doubts=doubts, interventions=[*finding.interventions, *skipped])


def _skipped(finding: Finding, file: Excerpt) -> list[Intervention]:
    """Lone rows of a table that gave no item. Were they many, the request would be to choose."""
    lines = file.document.text.split("\n")
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    sources = (one.source for one in finding.fields if one.source)
    used = {bisect_right(starts, s.start) - 1 for s in sources if s.file == file.name}
    gaps = [lines[at + 1] for at in sorted(used) if at + 1 not in used and at + 2 in used]
    rows = [line for line in gaps if any(map(str.isdigit, line))]
    notes = (f"this row of {file.name} gave no item: {row[:200]}" for row in rows)
    return [Intervention("absent", note) for note in notes if _RARE * len(rows) < len(used)]


def _finding(windows: list[Window], keys: Keys, constraint: Constraint[Any]) -> Finding:
    results, place = [w.result for w in windows if w.result], constraint.place(keys)
    merger, fitter = Merger(), _Fitter(constraint)
    merged = merger.merged([_member(tree_of(result), keys) for result in results])
    tree = fitter.fitted(merged, place.values[0])
    if tree is None and not place.is_optional:
        tree = merged  # Validation will say what it lacks.
    for key in reversed(keys):
        tree = {} if tree is None else {key: tree}
    assert tree is not None
    notes = [*(_unread(window) for window in windows if not window.result), *fitter.notes]
    disputed, repeats = ({id(one) for one in own} for own in (merger.disputed, fitter.repeats))
    doubts: list[Path] = [keys] * bool(notes)
    for path, one in leaves(tree):
        items = [path[: at + 1] for at, step in enumerate(path) if isinstance(step, int)]
        doubts += [path] * (id(one) in disputed) + items[-1:] * (id(one) in repeats)
    return Finding(data_of(tree), fields_of(tree), results, doubts, notes)


def _member(tree: Tree, keys: Keys) -> Tree:
    """A server may have ignored the constraint."""
    for key in keys:
        tree = tree.get(key, _NULL) if isinstance(tree, dict) else _NULL
    return tree


@dataclass
class _Fitter:
    constraint: Constraint[Any]
    notes: list[Intervention] = field(default_factory=list)  # Of what is left out.
    repeats: list[Field] = field(default_factory=list)  # Of items that are equal to an earlier one.

    def fitted(self, tree: Tree, value: Value) -> "Tree | None":
        """Without the nulls that only a window may have. None if nothing can stand there."""
        place = Place((value,))
        if isinstance(tree, Field):
            return None if tree.value is None and not place.is_nullable else tree
        if isinstance(tree, list):
            return self._list(tree, value)
        forms = place.shapes_of(Object)
        forms = [form for form in forms if tree.keys() <= form.properties.keys()] or forms
        if place.is_nullable and not stated(tree):
            return _NULL
        lacking = None
        for form in forms:
            trial = replace(self, notes=[], repeats=[])
            own = trial._object(tree, form)
            if not (lacking := next((key for key in form.required if key not in own), None)):
                self.notes += trial.notes
                self.repeats += trial.repeats
                return own
        if stated(tree):
            self._leave_out(tree, f"it gives no {lacking or 'such value'}")
        return _NULL if place.is_nullable else None

    def _object(self, tree: dict[str, Tree], form: Object) -> dict[str, Tree]:
        own = {}
        for key, member in tree.items():
            value = form.properties.get(key) or next((v for _, v in form.free), None)
            if (fitted := self.fitted(member, value) if value else member) is not None:
                own[key] = fitted
        return own

    def _list(self, items: list[Tree], value: Value) -> Tree:
        array = next(iter(Place((value,)).shapes_of(Array)), None)
        if not array or not array.rest or array.prefix:
            return items
        fitted = (self.fitted(item, array.rest) for item in items)
        kept = self._distinct([item for item in fitted if item and stated(item)], value)
        for item in kept[array.most :] if array.most is not None else ():
            self._leave_out(item, "the list is full")
        return kept[: array.most] or _NO_ITEMS

    def _distinct(self, items: list[Tree], value: Value) -> list[Tree]:
        """A name that comes again is the same thing. An item with a number may be a second one,
        such as another payment, so it is kept, and a person is asked.
        """
        own = re.compile(rf"{re.escape(value.path)}(/(any|one|all)Of/\d+)*")
        is_set = any(
            k.name == "uniqueItems" and own.fullmatch(k.path) for k in self.constraint.keywords
        )
        seen: dict[frozenset[tuple[Path, str]], set[frozenset[tuple[str, int]]]] = {}
        kept = []
        for item in items:
            earlier = seen.setdefault(frozenset(stated(item).items()), set())
            places = frozenset(places_of(item))
            if earlier:
                if is_set or _is_name(item) or (places and places in earlier):
                    continue
                self.repeats += [one for _, one in leaves(item)]
            earlier.add(places)
            kept.append(item)
        return kept

    def _leave_out(self, tree: Tree, cause: str) -> None:
        detail = f"{dump_json(data_of(tree))} is left out, as {cause}"
        self.notes.append(Intervention("absent", detail))


def _is_name(item: Tree) -> bool:
    """Parties and tags come in every window."""
    return not any(_NUMBER.search(str(one.value)) for _, one in leaves(item))


def _unread(window: Window) -> Intervention:
    first, last = window.passages[0], window.passages[-1]
    where = f"characters {first.start:,} to {last.end:,} of {first.file}"
    return Intervention("absent", f"{where} gave no valid output: {window.error}")
