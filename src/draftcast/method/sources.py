"""Traces each value of an output to the place in the input that it comes from."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from draftcast.messages import Call, Messages
from draftcast.record import Field, Origin
from draftcast.values.locating import Locator


def traced(fields: Sequence[Field], conversation: Messages) -> list[Field]:
    """Later messages are searched first, and in each the search goes on from the last find."""
    parts = [
        (part, Locator(part.text))
        for message in reversed(conversation)
        for part in message.parts
        if not isinstance(part, Call) and part.index is not None
    ]
    cursors = [0] * len(parts)

    def origin(one: Field) -> Origin | None:
        name = next((step for step in reversed(one.path) if isinstance(step, str)), "")
        value = Decimal(one.text) if type(one.value) is float else one.value
        for at, (part, locator) in enumerate(parts):
            if place := locator.locate(value, name, cursors[at]):
                start, cursors[at] = place
                is_only = len(parts) == 1 and not part.index
                return Origin(*place, part.text[start : place[1]], None if is_only else part.index)
        return None

    return [replace(one, source=origin(one)) for one in fields]
