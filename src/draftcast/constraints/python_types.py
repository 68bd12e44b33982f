"""Python types, through Pydantic."""

import json
import typing
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import typing_extensions
from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, SchemaError, to_jsonable_python

from draftcast.constraints.constraint import Constraint, InvalidValueError
from draftcast.constraints.python_schemas import CLASS_KEY, DescribedSchemas, PlainSchemas, notes
from draftcast.constraints.python_unions import tell_classes_apart
from draftcast.constraints.scanner import Path
from draftcast.constraints.schema import compile_schema
from draftcast.errors import ConstraintError, InputError


def compile_type(output_type: Any) -> Constraint[Any]:
    try:
        is_adapter = isinstance(output_type, TypeAdapter)
        adapter = output_type if is_adapter else TypeAdapter(_for_pydantic(output_type, {}))
        plain = adapter.json_schema(schema_generator=PlainSchemas)
        source = json.dumps(plain, ensure_ascii=False, separators=(",", ":"), default=_as_json)
        generator = DescribedSchemas()
        described = json.dumps(generator.generate(adapter.core_schema), default=_as_json)
        schema = json.loads(described, parse_constant=str)  # A default may be inf or nan.
    except (
        PydanticUserError,
        PydanticUndefinedAnnotation,
        SchemaError,
        TypeError,
        NameError,
    ) as error:
        cause = str(error).splitlines()[0]
        raise ConstraintError(f"{output_type!r} cannot be an output type: {cause}") from error
    if note := notes(output_type):
        schema["description"] = f"{schema.get('description', '')} {note}".strip()
    named = tell_classes_apart(schema)
    classes: dict[str, TypeAdapter[Any]] = {
        name: TypeAdapter(generator.classes[at]) for name, at in named.items()
    }
    constraint = compile_schema(schema)
    # A field with an AliasPath stands in the schema under its name.
    options: dict[str, Any] = {"by_name": True} if generator.has_alias_paths else {}

    def parse(text: str, context: Any = None) -> Any:
        constraint.parse(text)
        path: Path = ()
        try:
            if not classes:
                return adapter.validate_json(text, context=context, **options)
            # Of a union's classes, Pydantic takes the first that fits, unless it gets an instance.
            holder, lax = [json.loads(text)], {"strict": False, "context": context, **options}
            for parent, key, path in _places(holder):  # noqa: B007  (An error needs the path.)
                members = parent[key]
                name = members.get(CLASS_KEY) if isinstance(members, dict) else None
                if isinstance(name, str) and name in classes:
                    del members[CLASS_KEY]
                    parent[key] = classes[name].validate_python(members, **lax)
            return adapter.validate_python(holder[0], **lax)
        except ValidationError as error:
            data = json.loads(text)
            problems = [(_path(path, found, data), found["msg"]) for found in error.errors()]
            raise InvalidValueError.at(problems) from error
        except (TypeError, AttributeError) as error:
            if context is None and "NoneType" in str(error):
                raise InputError(
                    f"A validator failed: {error}. If it reads `info.context`, give "
                    "`validation_context`."
                ) from error
            raise

    return replace(constraint, parse=parse, source=source)


def _as_json(value: Any) -> Any:
    """A Decimal may be the bound of a number."""
    return float(value) if isinstance(value, Decimal) else to_jsonable_python(value, fallback=str)


def _steps(value: Any) -> Iterable[Any]:
    return value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)


def _places(holder: list[Any]) -> list[tuple[Any, str | int, Path]]:
    """The parent, key and path of each part of the one value in `holder`, inner parts first."""
    places: list[tuple[Any, str | int, Path]] = [(holder, 0, ())]
    for parent, key, path in places:
        places += [(parent[key], step, (*path, step)) for step in _steps(parent[key])]
    return places[::-1]


def _path(base: Path, problem: ErrorDetails, data: Any) -> Path:
    """Pydantic's location also names the branches of unions, and such a name may be a key too."""
    location = (*base, *problem["loc"])
    found: dict[Path, Any] = {(): data}
    for step in location:
        found |= {(*at, step): value[step] for at, value in found.items() if step in _steps(value)}
    given = problem["input"]
    holding = [at for at, value in found.items() if type(value) is type(given) and value == given]
    path = max(reversed(holding or found), key=len)
    is_absent = problem["type"] == "missing" or not holding
    return (*path, location[-1]) if is_absent and path[-1:] != location[-1:] else path


def _for_pydantic(hint: Any, made: dict[type, Any]) -> Any:
    """Before Python 3.12, Pydantic takes a TypedDict only from typing_extensions."""
    if isinstance(hint, type) and hint in made:
        return made[hint]
    if typing.is_typeddict(hint) and type(hint).__module__ == "typing":
        twin = made[hint] = typing_extensions.TypedDict(hint.__name__, {})  # type: ignore[operator]
        twin.__doc__, twin.__required_keys__ = hint.__doc__, hint.__required_keys__
        hints = typing.get_type_hints(hint, localns={hint.__name__: hint}, include_extras=True)
        twin.__annotations__.update({key: _for_pydantic(h, made) for key, h in hints.items()})
        return twin
    given = typing.get_args(hint)
    arguments = tuple(_for_pydantic(argument, made) for argument in given)
    if all(new is old for new, old in zip(arguments, given, strict=True)):
        return hint
    origin = typing.get_origin(hint)
    origin = typing.Union if origin is type(int | str) else origin
    return origin[arguments[0] if len(arguments) == 1 else arguments]
