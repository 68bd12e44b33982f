"""Lists of all things: every window is read, and each thing is kept once."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from draftcast.constraints import pointer
from draftcast.constraints.places import Place
from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import Array, Object
from draftcast.engines.protocol import Intervention
from draftcast.files import dump_json, exact_number, parse_json
from draftcast.method.reading.finding import Finding, member
from draftcast.method.reading.reader import Reader, Window
from draftcast.method.reading.shares import Keys, Share, list_in
from draftcast.record import Field
from draftcast.values.words import letters


@dataclass(frozen=True, eq=False)
class _Item:
    data: Any
    fields: list[Field]
    window: Window

    @cached_property
    def places(self) -> set[tuple[str | None, int]]:
        """Of each character that its values come from."""
        sources = (one.source for one in self.fields if one.source and one.source.file)
        return {(s.file, at) for s in sources for at in range(s.start, s.end)}

    @cached_property
    def stated(self) -> list[Field]:
        return [one for one in self.fields if one.value not in (None, "", [], {})]

    @property
    def merit(self) -> tuple[int, int]:
        return len(self.stated), len(self.places)

    def is_at(self, other: "_Item") -> bool:
        """Whether the two were read off the same words. One may have been cut short."""
        return 2 * len(self.places & other.places) > min(len(self.places), len(other.places))


async def collect(reader: Reader, share: Share) -> Finding:
    (keys,) = share.fields
    assert reader.constraint
    place = reader.constraint.place(keys)
    array = list_in(place.values[0])
    assert array
    windows = await reader.sweep(share, f"Reading for {'.'.join(keys) or 'the list'}")
    items, repeats = _distinct(_once_each(windows, keys), array, len(keys))
    notes = [_unread(window) for window in windows if not window.result]
    kept: list[Any] = []
    fields: list[Field] = []
    doubts: list[Path] = []
    for item in items:
        data, lacking = _conformed(item.data, array)
        if lacking or len(kept) == array.most:
            cause = f"it gives no {lacking}" if lacking else "the list is full"
            detail = f"at {pointer(keys) or '/'}: {dump_json(item.data)} is left out, as {cause}"
            notes.append(Intervention("absent", detail))
            continue
        path: Path = (*keys, len(kept))
        depth = len(path)
        own = [
            f
            for f in item.fields
            if not f.path[depth:] or not isinstance(data, dict) or f.path[depth] in data
        ]
        fields += [replace(one, path=(*path, *one.path[depth:])) for one in own]
        doubts += [path] * (item in repeats)
        kept.append(data)
    results = [window.result for window in windows if window.result]
    if not kept:
        empties = [one for result in results for one in result.fields if one.path == keys]
        fields = sorted(empties, key=lambda one: one.confidence or 0.0)[:1]
    found: Any = kept
    for key in reversed(keys):
        found = {key: found}
    return Finding(found, fields, results, [*doubts, *[keys] * bool(notes)], notes)


def _items(window: Window, keys: Keys) -> Iterator[_Item]:
    if window.result:
        listed = member(parse_json(window.result.text, exact_number), keys)
        by_item: dict[Path, list[Field]] = {}
        for one in window.result.fields:
            by_item.setdefault(one.path[: len(keys) + 1], []).append(one)
        for at, data in enumerate(listed if isinstance(listed, list) else []):
            if (item := _Item(data, by_item.get((*keys, at), []), window)).stated:
                yield item


def _once_each(windows: list[Window], keys: Keys) -> list[_Item]:
    """Neighbouring windows overlap. Of two readings of one thing, the fuller stays."""
    items: list[_Item] = []
    recent: list[int] = []
    for window in windows:
        earlier, recent = recent, []
        for item in _items(window, keys):
            twins = (at for at in earlier if item.is_at(items[at]))
            at = max(twins, key=lambda at: len(item.places & items[at].places), default=len(items))
            if at == len(items):
                items.append(item)
            else:
                earlier.remove(at)
                items[at] = max(items[at], item, key=lambda each: each.merit)
            recent.append(at)
    return items


def _distinct(items: list[_Item], array: Array, depth: int) -> tuple[list[_Item], set[_Item]]:
    """A name that comes again is the same thing. An entry with a number may be a second one, such
    as another payment, so it is kept if it has a place of its own, and a person is asked.
    """
    first: dict[Hashable, _Item] = {}
    kept, repeats = [], set()
    for item in items:
        key = tuple(sorted((pointer(f.path[depth + 1 :]), _spelling(f)) for f in item.stated))
        known = first.setdefault(key, item)
        has_number = any(type(one.value) in (int, float) for one in item.stated)
        is_own = has_number and not array.unique and item.places and not item.is_at(known)
        if known is item or is_own:
            kept.append(item)
            repeats |= {item} if known.window is not item.window else set()
    return kept, repeats


def _spelling(one: Field) -> str:
    is_words = isinstance(one.value, str) and not one.is_label
    return (is_words and letters(one.value)) or repr(one.value)


def _conformed(data: Any, array: Array) -> tuple[Any, str | None]:
    """Without the nulls that only a window may have, or else the required key that it lacks."""
    forms = Place((array.rest,) if array.rest else ()).shapes_of(Object)
    if not isinstance(data, dict) or not forms:
        return data, None
    tried = []
    for form in [each for each in forms if data.keys() <= each.properties.keys()] or forms:
        takes_null = {k for k, v in form.properties.items() if Place((v,)).is_nullable}
        own = {k: v for k, v in data.items() if v is not None or k in takes_null}
        tried.append((own, next((key for key in form.required if key not in own), None)))
    return min(tried, key=lambda pair: pair[1] is not None)


def _unread(window: Window) -> Intervention:
    first, last = window.passages[0], window.passages[-1]
    where = f"characters {first.start:,} to {last.end:,} of {first.file}"
    return Intervention("absent", f"{where} gave no valid output: {window.error}")
