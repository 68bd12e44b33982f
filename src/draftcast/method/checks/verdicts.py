"""What the checks can find about one field."""

from dataclasses import dataclass

from draftcast.constraints.scanner import Path
from draftcast.engines.protocol import InterventionKind


@dataclass(frozen=True)
class Replace:
    text: str  # As it is to stand in the output.
    kind: InterventionKind
    detail: str


@dataclass(frozen=True)
class Absent:
    """There is no value. That is an answer where the schema has a way to say so."""

    detail: str


@dataclass(frozen=True)
class Move(Absent):
    """The value belongs in a field that is null."""

    to: Path


@dataclass(frozen=True)
class Retry:
    complaint: str


@dataclass(frozen=True)
class Refuse:
    meant: str  # What the model meant, as it wrote it.
    cause: str = ""  # By default, the field's rule.
    is_worked_out: bool = False  # If so, and there was no draft, one may come to another value.


Verdict = Replace | Absent | Retry | Refuse
