"""What users ask for, and the one form that all of it is compiled to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from draftcast.constraints.shapes import Value
from draftcast.errors import ConstraintError

T_co = TypeVar("T_co", covariant=True)


class OutputSpec(Generic[T_co]):
    """An output type whose values are `T_co`."""


@dataclass(frozen=True)
class Regex(OutputSpec[str]):
    """Text that the pattern matches from start to end."""

    pattern: str

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str):
            raise ConstraintError("A regex must be a string.")


@dataclass(frozen=True, init=False)
class Choice(OutputSpec[str]):
    """One of some strings: `Choice("yes", "no")` or `Choice(["yes", "no"])`."""

    options: tuple[str, ...]

    def __init__(self, *options: str | Iterable[str]) -> None:
        first = options[0] if len(options) == 1 else ""
        flat = (
            tuple(first) if isinstance(first, Iterable) and not isinstance(first, str) else options
        )
        if not flat or not all(isinstance(option, str) for option in flat):
            raise ConstraintError("A choice needs at least one option, and each must be a string.")
        object.__setattr__(self, "options", tuple(dict.fromkeys(flat)))


@dataclass(frozen=True)
class Grammar(OutputSpec[str]):
    """Text in a Lark grammar (which has a `start` rule) or a GBNF grammar (`root ::=`)."""

    source: str

    def __post_init__(self) -> None:
        if not isinstance(self.source, str):
            raise ConstraintError("A grammar must be a string.")


@dataclass(frozen=True)
class Keyword:
    """How one keyword of a schema is enforced."""

    path: str
    name: str
    enforcement: Literal["masked", "validated", "ignored"]
    note: str = ""


class InvalidValueError(Exception):
    """A text is not a value of the constraint. The message is shown to the model."""


@dataclass(frozen=True, eq=False)
class Constraint(OutputSpec[T_co]):
    kind: Literal["json", "regex", "choice", "grammar"]
    grammar: str = field(repr=False)  # The mask, in llguidance's Lark dialect.
    wording: str = field(repr=False)  # Completes "The answer must give ...".
    parse: Callable[[str], T_co] = field(repr=False)  # Raises InvalidValueError.
    notation: str = "text"  # Completes "Reply as ...".
    # Choices, or a schema's enum strings, as they stand in the output (JSON strings quoted).
    literals: frozenset[bytes] = field(default=frozenset(), repr=False)
    # The keys that the object at a path of the output may require, in order.
    required_at: Callable[[Sequence[str | int]], list[str]] = field(
        default=lambda _: [], repr=False
    )
    keywords: tuple[Keyword, ...] = field(default=(), repr=False)
    root: Value | None = field(default=None, repr=False)  # For JSON: its shapes.
    source: str = field(default="", repr=False)  # As given; for a regex, in Rust's syntax.

    @property
    def is_json(self) -> bool:
        return self.kind == "json"

    @property
    def placeholders(self) -> dict[str, str]:
        """What an instruction may say about it."""
        return {"format": self.wording, "notation": self.notation}


class SelfCompiling(OutputSpec[T_co], ABC):
    """An output type that is built on the others, outside this package."""

    @abstractmethod
    def compile(self) -> Constraint[T_co]: ...
