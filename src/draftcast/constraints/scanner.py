"""Follows JSON text as it grows, to say where its values are."""

import json
import re
import string
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

Path = tuple[str | int, ...]
WORD = re.compile(rb"[A-Za-z0-9\x80-\xff]")  # A byte of content, not of layout.
NAME_BYTES = (string.ascii_letters + string.digits + "_").encode()  # Of a grammar's words.


def pointer(steps: Iterable[str | int]) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in steps)


@dataclass
class Span:
    """Where a value stands, with its quotes or brackets. `end` is None while it may go on."""

    path: Path
    start: int
    end: int | None = None
    lead: int = 0  # Where its key or its comma begins, if it has one.


@dataclass
class _Container:
    step: str | int  # The current key, or index.
    keys: set[str] = field(default_factory=set)
    comma: int = 0
    span: Span = field(kw_only=True)
    is_empty: bool = True


class Scanner:
    """Offsets count bytes. On text that is no prefix of JSON, the spans mean nothing."""

    def __init__(self, text: bytes | bytearray = b"") -> None:
        self.spans: list[Span] = []  # Of scalars.
        self.containers: list[Span] = []  # Lists and objects, once closed.
        self.empties: list[Span] = []  # Lists and objects with nothing in them.
        self.in_string = False
        self.escaped = False
        self.expects_key = False  # Also true inside the key.
        # The first key that its object already had, and the offset of the comma before it.
        self.duplicate: tuple[str, int] | None = None
        self.keyed: Path = ()  # Where the last whole key leads.
        self._containers: list[_Container] = []
        self._key = bytearray()
        self._size = 0
        self.feed(text)

    @property
    def path(self) -> Path:
        return tuple(container.step for container in self._containers)

    @property
    def in_key(self) -> bool:
        return self.expects_key and self.in_string

    @property
    def keys(self) -> set[str]:
        """Those that the innermost object has so far."""
        return self._containers[-1].keys

    @property
    def comma(self) -> int:
        """Where the innermost list or object has its last comma."""
        return self._containers[-1].comma

    @property
    def open_span(self) -> Span | None:
        return self.spans[-1] if self.spans and self.spans[-1].end is None else None

    def feed(self, data: bytes | bytearray) -> None:
        for byte in data:
            (self._in_string if self.in_string else self._between_strings)(chr(byte))
            self._size += 1

    def _span(self) -> Span:
        outer = self._containers[-1] if self._containers else None
        return Span(
            self.path, self._size, lead=(outer.comma or outer.span.start + 1) if outer else 0
        )

    def _in_string(self, character: str) -> None:
        self.in_string = self.escaped or character != '"'
        self.escaped = not self.escaped and character == "\\"
        if not self.expects_key:
            self.spans[-1].end = None if self.in_string else self._size + 1
        elif self.in_string:
            self._key.append(ord(character))
        else:
            container = self._containers[-1]
            key = self._key.decode(errors="replace")
            with suppress(ValueError):
                key = json.loads(f'"{key}"')
            container.step = key
            self.keyed = self.path
            if key in container.keys and not self.duplicate:
                self.duplicate = key, container.comma
            container.keys.add(key)
            self._key.clear()

    def _between_strings(self, character: str) -> None:
        span = self.open_span
        if self._containers and character not in "}] \t\r\n":
            self._containers[-1].is_empty = False
        if character not in "{}[],: \t\r\n":
            self.in_string = character == '"'
            if not span and not self.expects_key:
                self.spans.append(self._span())
            return
        if span:
            span.end = self._size
        if character in "{[":
            self.expects_key = character == "{"
            self._containers.append(_Container("" if self.expects_key else 0, span=self._span()))
        elif not self._containers:
            return
        elif character in "}]":
            self.expects_key = False
            closed = self._containers.pop()
            closed.span.end = self._size + 1
            self.containers.append(closed.span)
            self.empties += [closed.span] * closed.is_empty
        elif character == ":":
            self.expects_key = False
        elif character == ",":
            container = self._containers[-1]
            container.comma = self._size
            if isinstance(container.step, int):
                container.step += 1
            else:
                self.expects_key = True
