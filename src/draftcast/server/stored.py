"""The latest items of /v1/responses, for clients that send back only an item's id."""

import json
from collections import OrderedDict
from collections.abc import Iterable

from draftcast.errors import InputError
from draftcast.server.fields import Json
from draftcast.server.limits import Limits


class Stored:
    """In memory. An id is random, and finds its item only under the salt that it was made with."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._items: OrderedDict[tuple[str | None, str], str] = OrderedDict()  # As JSON.
        self._size = 0

    def keep(self, items: Iterable[Json], salt: str | None) -> None:
        for item in items:
            if item["type"] != "reasoning":
                text = self._items[salt, item["id"]] = json.dumps(item, ensure_ascii=False)
                self._size += len(text)
        while self._size > self._limits.stored:
            self._size -= len(self._items.popitem(last=False)[1])

    def resolved(self, items: Iterable[Json], salt: str | None) -> list[Json]:
        """With each reference replaced. They may bring in no more than a body could hold."""
        found, room = [], self._limits.body_bytes
        for number, item in enumerate(items, 1):
            if item.get("type") != "item_reference":
                found.append(item)
            elif (name := str(item.get("id"))).startswith("rs_"):
                found.append({"type": "reasoning"})
            elif (text := self._items.get((salt, name))) is None:
                raise InputError(
                    f"Item {number} of `input` refers to an item that this server does not hold "
                    "(--max-stored). Send the item itself, as clients do with `store: false`."
                )
            elif (room := room - len(text)) < 0:
                raise InputError("The items that `input` refers to are larger than --max-body.")
            else:
                self._items.move_to_end((salt, name))
                found.append(json.loads(text))
        return found
