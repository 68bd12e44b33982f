"""What a stream yields before its `Result`. Text never ends inside a character."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class DraftText:
    text: str
    candidate: int = 0  # With several drafts, their texts interleave.


@dataclass(frozen=True)
class OutputText:
    """Provisional: not yet validated. Since the last `Withdrawn`, these join to `Result.text`."""

    text: str


@dataclass(frozen=True)
class PartialValue(OutputText):
    """Output text that has changed a JSON value. No validator has seen that value yet."""

    value: Any  # All of it so far, as JSON data. Its last string may be unfinished.


@dataclass(frozen=True)
class Withdrawn:
    """Discard all the output text so far, and its value."""

    reason: str


@dataclass(frozen=True)
class Progress:
    """Only in a call with documents. Each kind of work counts its own steps."""

    doing: str
    done: int
    total: int


Event = DraftText | OutputText | PartialValue | Withdrawn | Progress
