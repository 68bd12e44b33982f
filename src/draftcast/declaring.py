"""How an option is declared and checked, for the library, the command, the server and `eval`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any, Literal, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, create_model

from draftcast.errors import InputError

_MOST_READ, _MOST_SHOWN = 100, 20  # Of the mistakes in one call.
_LONGEST_NAME = 80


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
        names = list(declarations(options))
        sentences = [
            f"Bad option `{path}`: {cause}."
            if cause
            else f"There is no option `{path}`. {advice(path, names)}"
            for path, cause in causes(error.errors(), given).items()
        ]
        raise InputError(listed(sentences)) from None


def causes(errors: Iterable[Any], data: object) -> dict[str, str | None]:
    """What Pydantic found wrong with `data`, for each dotted path. None is an unknown name."""
    found: dict[str, list[str]] = defaultdict(list)
    for error in islice(errors, _MOST_READ):
        path: list[str | int] = []
        place = data
        for step in error["loc"]:  # The other steps name the branches of unions.
            is_missing = error["type"] == "missing" and step == error["loc"][-1]
            if isinstance(place, Mapping) and (step in place or is_missing):
                path, place = [*path, step], place.get(step)
            elif isinstance(place, list | tuple) and isinstance(step, int):
                path, place = [*path, step], place[step]
        said = found[".".join(str(step)[:_LONGEST_NAME] for step in path)]
        is_internal = error["type"] == "is_instance_of" and said
        if error["type"] != "extra_forbidden" and not is_internal:
            said.append(_cause(error))
    # Where a union's branch got as far as a part of the value, the other branches are noise.
    parents = {path[:end] for path in found for end, dot in enumerate(path) if dot == "."}
    return {
        path: ", or ".join(dict.fromkeys(said)).replace(", or it should be", ", or") or None
        for path, said in found.items()
        if path not in parents
    }


def _cause(error: Mapping[str, Any]) -> str:
    if error["type"] == "missing":
        return "it is required"
    message: str = error["msg"].removeprefix("Value error, ")
    return re.sub(r"^\w+(?= should )", "it", message)


def advice(unknown: str, names: Sequence[str]) -> str:
    if close := get_close_matches(unknown, names, 1, 0.7):
        return f"Did you mean `{close[0]}`?"
    return f"The names are: {', '.join(names)}."


def listed(sentences: Sequence[str]) -> str:
    return " ".join(sentences[:_MOST_SHOWN]) + " There are more." * (len(sentences) > _MOST_SHOWN)
