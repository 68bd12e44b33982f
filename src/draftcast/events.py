"""What a stream yields before its `Result`. Text never ends inside a character."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DraftText:
    text: str
    candidate: int = 0  # With several drafts, their texts interleave.


@dataclass(frozen=True)
class OutputText:
    """Provisional: not yet validated. Since the last `Withdrawn`, these join to `Result.text`."""

    text: str


@dataclass(frozen=True)
class Withdrawn:
    """Discard all the output text so far."""

    reason: str


Event = DraftText | OutputText | Withdrawn
