"""What users ask for, and the one form that all of it is compiled to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, Protocol, Self, TypeVar

from draftcast.constraints.places import Place, place_at
from draftcast.constraints.scanner import Path, pointer
from draftcast.constraints.shapes import Literals, String, Value, encode, reachable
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

    def __init__(self, message: str, paths: Sequence[Path] = ()) -> None:
        super().__init__(message)
        self.paths = paths  # Of the values at fault, as far as they are known.

    @classmethod
    def at(cls, problems: Sequence[tuple[Sequence[str | int], str]]) -> Self:
        first = (f"at {pointer(path) or '/'}: {cause}" for path, cause in problems[:3])
        return cls("; ".join(first), [tuple(path) for path, _ in problems])

    def below(self, *path: str | int) -> list[Path]:
        return [(*path, *own) for own in self.paths]


class Parser(Protocol[T_co]):
    def __call__(self, text: str, context: Any = None) -> T_co:
        """Raises `InvalidValueError`. `context` goes to Pydantic's validators."""


@dataclass(frozen=True, eq=False)
class Constraint(OutputSpec[T_co]):
    kind: Literal["json", "regex", "choice", "grammar"]
    grammar: str = field(repr=False)  # The mask, in llguidance's Lark dialect.
    wording: str = field(repr=False)  # Completes "The answer must give ...".
    parse: Parser[T_co] = field(repr=False)
    notation: str = "text"  # Completes "Reply as ...".
    # Choices, or a schema's enum strings, as they stand in the output (JSON strings quoted).
    literals: frozenset[bytes] = field(default=frozenset(), repr=False)
    keywords: tuple[Keyword, ...] = field(default=(), repr=False)
    root: Value | None = field(default=None, repr=False)  # For JSON: its shapes.
    source: str = field(default="", repr=False)  # As given; for a regex, in Rust's syntax.
    has_quotes: bool = field(default=False, repr=False)

    @property
    def is_json(self) -> bool:
        return self.kind == "json"

    def place(self, path: Path, output: Any = None) -> Place:
        """What may stand there. Bare text is one string."""
        return place_at(self.root or self._bare_text, path, output)

    @property
    def text_of(self) -> Callable[[Any], str]:
        """Gives a label as it stands in the output."""
        return encode if self.is_json else str

    @cached_property
    def has_labels(self) -> bool:
        """Whether some value is one of a fixed set."""
        places = (Place((value,)) for value in reachable(self.root or self._bare_text))
        return any(place.takes_only_labels and len(place.labels) > 1 for place in places) or any(
            self.literals
        )

    @cached_property
    def _bare_text(self) -> Value:
        labels = tuple(literal.decode() for literal in sorted(self.literals))
        pattern = String(patterns=(self.source,), hint=f"matching {self.source}")
        return Value("#", options=[Literals(labels) if labels else pattern])

    @property
    def placeholders(self) -> dict[str, str]:
        """What an instruction may say about it."""
        return {"format": self.wording, "notation": self.notation}


class SelfCompiling(OutputSpec[T_co], ABC):
    """An output type that is built on the others, outside this package."""

    @abstractmethod
    def compile(self) -> Constraint[T_co]: ...
