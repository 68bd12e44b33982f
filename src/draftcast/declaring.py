"""How an option is declared. The library, the command, the server and `eval` all read this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, create_model

from draftcast.errors import InputError


@dataclass(frozen=True)
class Option:
    """Stands last in the `Annotated` type of a TypedDict's key, after any bounds."""

    help: str
    default: Any = None
    # plan: how candidates are made and chosen, which `eval` and `explain` decide for themselves.
    # call: about one prompt. python: it has no flag.
    scope: Literal["shared", "plan", "call", "python"] = "shared"
    flags: tuple[str, ...] = ()  # Where they are not just the name.
    metavar: str | None = None
    shown_default: str | None = None
    plain_type: Any = None  # What a flag or JSON can hold, where that is less than Python can.
    is_served: bool = False  # Whether a request's `draftcast` object may set it.
    changes_answers: bool = True


@dataclass(frozen=True)
class Declaration:
    option: Option
    annotation: Any  # With its bounds.

    @property
    def plain_type(self) -> Any:
        return self.option.plain_type or get_args(self.annotation)[0]


@cache
def declarations(options: type) -> dict[str, Declaration]:
    hints = get_type_hints(options, include_extras=True)
    return {name: Declaration(hint.__metadata__[-1], hint) for name, hint in hints.items()}


@cache
def _validator(options: type) -> TypeAdapter[Any]:
    fields: Any = {n: (d.annotation, d.option.default) for n, d in declarations(options).items()}
    config = ConfigDict(extra="forbid", strict=True, arbitrary_types_allowed=True)
    return TypeAdapter(create_model(options.__name__, __config__=config, **fields))


def completed(options: type, given: Mapping[str, Any]) -> Any:
    """`given`, checked, with every other option at its default."""
    try:
        return dict(_validator(options).validate_python(dict(given)))
    except ValidationError as error:
        problem = error.errors()[0]
        name, cause = problem["loc"][0], problem["msg"]
        if problem["type"] == "extra_forbidden":
            raise InputError(f"There is no option `{name}`.") from None
        raise InputError(f"Bad option `{name}`: {cause}.") from None
