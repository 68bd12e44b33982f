"""Single values: quoted passages are the draft, and one projection writes the values from them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import String, reachable
from draftcast.documents.passages import Passage
from draftcast.errors import OverrideError, PromptTooLongError
from draftcast.files import exact_number, parse_json
from draftcast.messages import Part
from draftcast.method.reading.finding import Finding
from draftcast.method.reading.reader import Reader, Window
from draftcast.method.reading.shares import Keys, Share
from draftcast.method.reading.trees import is_given
from draftcast.record import Field
from draftcast.result import Result

Evidence = Mapping[Keys | None, Sequence[Passage]]  # The best first. None stands for the request.

_EACH, _IN_ALL = 4, 12  # Passages for each field, unless they are so few that they get more.
_FEW_FIELDS = 3  # Which say little by themselves, as `answer` does.
_LONGEST_QUERY = 1000
_DATE_LIKE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d|\d\d?[./-]\d\d?[./-]\d\d)(?!\d)")


async def find(reader: Reader, share: Share, *, is_whole: bool) -> Finding:
    """`is_whole` says that the share is the whole output type."""
    asked = None if is_whole else share
    if reader.size(reader.passages.all) <= reader.room:
        result, _ = await _project(reader, {None: reader.passages.all}, asked)
        return _finding(result, [])
    can_sweep = bool(reader.constraint and reader.constraint.is_json) and share.fields != ((),)
    if reader.run.options["read"] == "relevant" or not can_sweep:
        try:
            result, shown = await _project(reader, _retrieved(reader, share), asked)
            return _finding(result, _unsettled(reader, share, result, shown))
        except OverrideError:  # A required value may stand in what was not read.
            if not can_sweep:
                raise
            reader.run.preview.withdraw("a required value is not in the passages")
    evidence, conflicts = _gathered(reader, share, await reader.sweep(share, "Reading everything"))
    result, _ = await _project(reader, evidence, asked)
    return _finding(result, conflicts)


def _retrieved(reader: Reader, share: Share) -> Evidence:
    """A document's start is read too: it says what it is, of when, and between whom."""
    ranked: dict[Keys | None, list[Passage]] = {k: _ranked(reader, k) for k in share.fields if k}
    if len(ranked) <= _FEW_FIELDS:
        ranked[None] = reader.passages.ranked(reader.request[:_LONGEST_QUERY], _notes(reader, ()))
    count = max(_EACH, _IN_ALL // len(ranked))
    found = {keys: passages[:count] for keys, passages in ranked.items()}
    starts = [
        p for at in (0, 1) for own in reader.passages.by_file.values() for p in own[at : at + 1]
    ]
    return found | {None: [*starts, *found.get(None, [])]}


def _ranked(reader: Reader, keys: Keys) -> list[Passage]:
    """For a date, those that have one come first."""
    found = reader.passages.ranked(_name(keys), _notes(reader, keys))
    strings = reader.constraint.place(keys).shapes_of(String) if reader.constraint else []
    if any(shape.meaning in ("date", "date-time") for shape in strings):
        found.sort(key=lambda passage: not _DATE_LIKE.search(reader.passages.text(passage)))
    return found


def _notes(reader: Reader, keys: Keys) -> str:
    values = reader.constraint.place(keys).values if reader.constraint else ()
    notes = (inner.description for value in values for inner in reachable(value))
    return " ".join(filter(None, notes))[:_LONGEST_QUERY]


def _name(keys: Keys) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", " ".join(keys[-2:]))


def _gathered(reader: Reader, share: Share, windows: list[Window]) -> tuple[Evidence, list[Path]]:
    """The passages that gave each field a value, and the fields that got several."""
    evidence, conflicts = dict(_retrieved(reader, share)), []
    for keys in share.fields:
        ranks = {p: at for at, p in enumerate(_ranked(reader, keys))}
        by_value: dict[tuple[Path, str], list[Passage]] = {}
        for window in windows:
            for one in window.result.fields if window.result else ():
                if one.path[: len(keys)] == keys and is_given(one):
                    holding = [p for p in window.passages if _holds(p, one)] or window.passages
                    best = min(holding, key=ranks.__getitem__)
                    by_value.setdefault((one.path, one.text.casefold()), []).append(best)
        best_first = sorted(
            (min(own, key=ranks.__getitem__) for own in by_value.values()), key=ranks.__getitem__
        )
        evidence[keys] = best_first or evidence.get(keys, [])
        is_disputed = len({path for path, _ in by_value}) < len(by_value)
        conflicts += [keys] * (is_disputed or not all(window.result for window in windows))
    return evidence, list(conflicts)


def _holds(passage: Passage, one: Field) -> bool:
    return bool(one.source and passage.start <= one.source.start < passage.end)


async def _project(
    reader: Reader, evidence: Evidence, share: Share | None
) -> tuple[Result[Any], set[Passage]]:
    """Where there is no room for all, every field keeps its best passages."""
    turns = zip_longest(*([(keys, p) for p in own] for keys, own in evidence.items()))
    owners: dict[Passage, Keys | None] = {}
    for keys, passage in (pair for turn in turns for pair in turn if pair):
        owners.setdefault(passage, keys)
    chosen: list[Passage] = []
    size = 0
    for passage in owners:
        if (size := size + reader.size([passage])) <= reader.room or not chosen:
            chosen.append(passage)
    while True:
        try:
            result = await reader.answer(_shown(reader, {p: owners[p] for p in chosen}), share)
        except PromptTooLongError:
            if len(chosen) == 1:
                raise
            del chosen[len(chosen) * 2 // 3 :]
        else:
            reader.read.update(chosen)
            return result, set(chosen)


def _shown(reader: Reader, owners: Mapping[Passage, Keys | None]) -> list[Part]:
    leads = {keys: p for p, keys in reversed(list(owners.items())) if keys}
    return [
        replace(file, leads={keys: p.start for keys, p in leads.items() if p.file == file.name})
        for file in reader.quoted(list(owners))
    ]


def _unsettled(
    reader: Reader, share: Share, result: Result[Any], shown: set[Passage]
) -> list[Path]:
    """Lists, and empty fields that an unread passage names: part of a text cannot settle those."""
    doubts: list[Path] = []
    for keys in share.fields:
        own = [one for one in result.fields if one.path[: len(keys)] == keys]
        is_blank = not any(map(is_given, own))
        is_listing = any(isinstance(step, int) for one in own for step in one.path)
        is_named = is_blank and not shown.issuperset(reader.passages.naming(_name(keys[-1:])))
        doubts += [keys] * (is_listing or is_named)
    return doubts


def _finding(result: Result[Any], doubts: list[Path]) -> Finding:
    data = parse_json(result.text, exact_number) if result.is_json else result.text
    return Finding(data, result.fields, [result], doubts)
