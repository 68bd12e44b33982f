"""One row as the page is given it.

Values travel as JSON text, since JavaScript would round their numbers and reorder their keys.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

from draftcast.documents.document import Document
from draftcast.files import dump_json
from draftcast.review.doubt import is_doubtful, problem, row_confidence
from draftcast.review.pictures import PageOf
from draftcast.rows import cell_text

_MOST_PROBABILITIES = 5  # For each field. Its other labels are offered without a figure.


class Passage(NamedTuple):
    heading: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Item:
    id: str
    passages: list[Passage]  # The prompt's messages, which `sources` count in.
    value: str | None  # What the model wrote, before validators. None if it is no valid output.
    is_text: bool  # Whether the output is bare text, so that `value` can only be a string.
    problem: str | None
    is_doubtful: bool
    row_confidence: float | None
    review: list[str] | None  # None in a record that is older than the key.
    confidence: dict[str, float]
    sources: dict[str, Any]
    probabilities: dict[str, list[tuple[str, float]]]  # The likeliest first.
    labels: dict[str, tuple[str, ...]]
    draft: str | None
    draft_truncated: bool
    folded: list[Passage] = field(default_factory=list)  # Shown on request.
    group: str = ""  # In a batch, the output type. In an evaluation, the method.
    expected: str | None = None
    key: str | None = None  # Under which the browser keeps a correction.
    labelled: str | None = None  # The row to save, less its `expected`. None if there can be none.
    pages: list[PageOf] = field(default_factory=list)  # To be shown as pictures.

    @classmethod
    def of(cls, record: Mapping[str, Any], *, is_text: bool, **own: Any) -> Self:
        """`record` has a result's keys, or some of them."""
        text, is_valid = record.get("text"), "error" not in record
        folded = own.pop("folded", [])
        if text and not is_valid:
            folded = [Passage("Last attempt", text), *folded]
        scored = {name: found for name, found in record.get("probabilities", {}).items() if found}
        shown, sources = _with_documents(own.pop("passages"), record)
        return cls(
            passages=shown,
            value=(dump_json(text) if is_text else text) if is_valid and text is not None else None,
            is_text=is_text,
            problem=problem(record),
            is_doubtful=is_doubtful(record),
            row_confidence=row_confidence(record),
            review=record.get("review"),
            confidence=record.get("confidence", {}),
            sources=sources,
            probabilities={
                name: heapq.nlargest(_MOST_PROBABILITIES, found.items(), key=lambda pair: pair[1])
                for name, found in scored.items()
            },
            labels={name: _shared(frozenset(found)) for name, found in scored.items()},
            draft=record.get("draft"),
            draft_truncated=bool(record.get("draft_truncated")),
            folded=folded,
            **own,
        )

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Least for the row that most needs a look."""
        confidence = 1.0 if self.row_confidence is None else self.row_confidence
        return not self.problem, not self.is_doubtful, confidence


def passages(prompt: Any) -> list[Passage]:
    """One for each message, even if it is malformed, so that a source's index holds."""
    if not isinstance(prompt, list | tuple):
        return [Passage("", cell_text(prompt))]
    if all(isinstance(part, str | Document) for part in prompt):
        return [Passage("", "\n".join(part for part in prompt if isinstance(part, str)))]
    return list(map(_passage, prompt))


def _with_documents(
    prompt: list[Passage], record: Mapping[str, Any]
) -> tuple[list[Passage], dict[str, Any]]:
    """Adds the passages that were read, and has their sources count in them."""
    shown, sources = list(prompt), dict(record.get("sources", {}))
    for reading in record.get("read", []):
        file = reading["file"]
        own = {name: s for name, s in sources.items() if s and s.get("file") == file}
        for passage in reading["passages"]:
            first, last = passage["start"], passage["end"]
            for name, source in own.items():
                if first <= source["start"] < last:
                    place = {"start": source["start"] - first, "end": source["end"] - first}
                    sources[name] = source | place | {"message": len(shown)}
            where = f"page {passage['page']}" if "page" in passage else f"character {first:,}"
            heading = file if reading["is_whole"] else f"{file}, from {where}"
            shown.append(Passage(heading, passage["quote"]))
    return shown, sources


def _passage(message: Any) -> Passage:
    match message:
        case {"role": str(role), "content": list(parts)}:
            texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
            return Passage(role, "\n".join(cell_text(text) for text in texts if text is not None))
        case {"role": str(role)}:
            return Passage(role, cell_text(message.get("content") or message.get("tool_calls")))
    return Passage("", cell_text(message))


@lru_cache
def _shared(labels: frozenset[str]) -> tuple[str, ...]:
    """Thousands of rows may offer the same hundreds of labels."""
    return tuple(sorted(labels))
