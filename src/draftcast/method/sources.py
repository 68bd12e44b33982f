"""Traces each value of an output to the place in the input that it comes from."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from draftcast.constraints.scanner import Path
from draftcast.documents.excerpt import Excerpt
from draftcast.messages import Call, CallResult, Messages, Text
from draftcast.record import Field, Origin
from draftcast.values.locating import Locator


def traced(fields: Sequence[Field], conversation: Messages) -> list[Field]:
    """Documents and later messages are searched first, and in each the search goes on from the
    last find.
    """
    parts = [
        part
        for message in reversed(conversation)
        for part in message.parts
        if not isinstance(part, Call) and part.index is not None
    ]
    parts.sort(key=lambda part: not isinstance(part, Excerpt))
    locators = [Locator(p.quoted if isinstance(p, Excerpt) else p.text) for p in parts]
    cursors = [0] * len(parts)
    is_only = not any(part.index for part in parts)
    files = sum(isinstance(part, Excerpt) for part in parts)
    items: list[Path | None] = [None] * len(parts)  # That each part's last find belongs to.

    def origin(one: Field) -> Origin | None:
        name = next((step for step in reversed(one.path) if isinstance(step, str)), "")
        value = Decimal(one.text) if type(one.value) is float else one.value
        item = one.path[:-1] if any(isinstance(step, int) for step in one.path[:-1]) else ()
        found: list[tuple[bool, int, bool, int, tuple[int, int]]] = []
        for at, (part, locator) in enumerate(zip(parts, locators, strict=True)):
            if found and at >= files:
                break
            lead = part.lead(one.path) if isinstance(part, Excerpt) else None
            is_beside = bool(item) and item == items[at]
            after = cursors[at] if lead is None or is_beside else lead
            if place := locator.locate(value, name, after, is_beside=is_beside):
                found.append((not is_beside, -locator.naming(place, name), lead is None, at, place))
        if not found:
            return None
        *_, at, place = min(found)
        cursors[at], items[at] = place[1], item
        return _origin(parts[at], *place, None if is_only else parts[at].index)

    return [replace(one, source=origin(one)) for one in fields]


def _origin(part: Text | CallResult, start: int, end: int, message: int | None) -> Origin | None:
    if not isinstance(part, Excerpt):
        shift = part.offset if isinstance(part, Text) else 0
        return Origin(start + shift, end + shift, part.text[start:end], message)
    if not (place := part.in_document(start, end)):
        return None
    contents = part.document.contents()
    quote = contents.text[place[0] : place[1]]
    return Origin(*place, quote, file=part.name, page=contents.page_at(place[0]))
