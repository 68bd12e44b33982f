"""Python types, through Pydantic."""

import json
import typing
from dataclasses import replace
from typing import Any

import typing_extensions
from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from draftcast.constraints.constraint import Constraint, InvalidValueError
from draftcast.constraints.python_schemas import CLASS_KEY, DescribedSchemas, PlainSchemas, notes
from draftcast.constraints.schema import compile_schema
from draftcast.errors import ConstraintError, InputError


def compile_type(output_type: Any) -> Constraint[Any]:
    try:
        is_adapter = isinstance(output_type, TypeAdapter)
        adapter = output_type if is_adapter else TypeAdapter(_for_pydantic(output_type, {}))
        plain = adapter.json_schema(schema_generator=PlainSchemas)
        generator = DescribedSchemas()
        schema = generator.generate(adapter.core_schema)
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
    constraint, classes = compile_schema(schema), generator.named_classes
    # A field with an AliasPath stands in the schema under its name.
    options: dict[str, Any] = {"by_name": True} if generator.has_alias_paths else {}

    def parse(text: str, context: Any = None) -> Any:
        constraint.parse(text)

        def build(members: dict[str, Any]) -> Any:
            if not isinstance(name := members.get(CLASS_KEY), str) or name not in classes:
                return members
            del members[CLASS_KEY]
            return classes[name].validate_python(members, strict=False, context=context, **options)

        try:
            if not classes:
                return adapter.validate_json(text, context=context, **options)
            # Of a union's classes, Pydantic takes the first that fits, unless it gets an instance.
            data = json.loads(text, object_hook=build)
            return adapter.validate_python(data, strict=False, context=context, **options)
        except ValidationError as error:
            problems = [(problem["loc"], problem["msg"]) for problem in error.errors()]
            raise InvalidValueError.at(problems) from error
        except (TypeError, AttributeError) as error:
            if context is None and "NoneType" in str(error):
                raise InputError(
                    f"A validator failed: {error}. If it reads `info.context`, give "
                    "`validation_context`."
                ) from error
            raise

    source = json.dumps(plain, ensure_ascii=False, separators=(",", ":"))
    return replace(constraint, parse=parse, source=source)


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
