"""A document, as a part of a message."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

from draftcast.documents.document import Document
from draftcast.documents.layout import Extent
from draftcast.messages import Messages, Part, Text

_GAP = "\n[...]\n"


@dataclass(frozen=True, kw_only=True)
class Excerpt(Text):
    """It has no text until the method has chosen what a model is to be shown."""

    document: Document = field(repr=False)
    name: str  # No two documents of a call share one.
    spans: tuple[Extent, ...] = ()
    picture: bytes | None = field(default=None, repr=False)  # JPEG, shown in place of the text.
    # Where each field's best passage starts in the document.
    leads: Mapping[tuple[str, ...], int] = field(default_factory=dict, compare=False)

    def showing(self, spans: Iterable[Extent]) -> Self:
        chosen = replace(self, spans=tuple(merged(spans, self.document.text)))
        return replace(chosen, text=chosen.quoted)

    def whole(self) -> Self:
        return self.showing([(0, len(self.document.text))])

    @property
    def quoted(self) -> str:
        return _GAP.join(self.document.text[start:end] for start, end in self.spans)

    def in_document(self, start: int, end: int) -> Extent | None:
        """For a part of `quoted`. None if it runs over a gap."""
        at = bisect_right(self._starts, start) - 1
        shift = self.spans[at][0] - self._starts[at]
        return (start + shift, end + shift) if end + shift <= self.spans[at][1] else None

    def lead(self, path: Sequence[str | int]) -> int | None:
        """Where in `quoted` the best passage for that field starts."""
        for keys, offset in self.leads.items():
            if tuple(path[: len(keys)]) == keys:
                at = bisect_right(self.spans, offset, key=lambda span: span[0]) - 1
                return self._starts[at] + offset - self.spans[at][0]
        return None

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((b - a + len(_GAP) for a, b in self.spans[:-1]), initial=0))


def is_passages(part: Part) -> bool:
    """Whether it is a part of a document, and not all of it."""
    return isinstance(part, Excerpt) and part.quoted.strip() != part.document.text.strip()


def excerpts(messages: Messages) -> Iterator[Excerpt]:
    return (part for message in messages for part in message.parts if isinstance(part, Excerpt))


def has_pictures(messages: Messages) -> bool:
    return any(part.picture for part in excerpts(messages))


def merged(spans: Iterable[Extent], text: str) -> list[Extent]:
    """In order, and as one where they overlap or only blanks lie between them."""
    found: list[Extent] = []
    for start, end in sorted(spans):
        if found and not text[found[-1][1] : start].strip():
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found
