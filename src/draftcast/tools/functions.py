"""One tool, from a Python function or an OpenAI definition."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired, get_type_hints

from pydantic import ConfigDict, with_config
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from draftcast.constraints.limits import check_text
from draftcast.constraints.python_types import compile_type
from draftcast.constraints.schema import compile_schema
from draftcast.constraints.shapes import Object, Value
from draftcast.errors import ConstraintError

_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


@dataclass(frozen=True)
class Function:
    name: str
    description: str
    arguments: Value
    parse: Callable[[str], dict[str, Any]]
    source: str


def read_function(tool: object) -> Function:
    name: Any
    if isinstance(tool, Mapping):
        definition = tool.get("function", tool)  # Chat nests it; Responses does not.
        if tool.get("type", "function") != "function" or not isinstance(definition, Mapping):
            raise ConstraintError("Only tools of the type `function` are supported.")
        name, description = definition.get("name"), definition.get("description") or ""
    else:
        name, description = getattr(tool, "__name__", None), inspect.getdoc(tool) or ""
    if not name or not isinstance(name, str) or not isinstance(description, str):
        raise ConstraintError("Each tool needs a name, and its description must be text.")
    check_text(name + description, "tool")
    try:
        if not isinstance(tool, Mapping):
            constraint = compile_type(_parameters(tool))
        elif "input_schema" in definition:
            raise ConstraintError("Its schema must be under `parameters`, not `input_schema`.")
        elif isinstance(schema := definition.get("parameters") or _NO_PARAMETERS, Mapping):
            constraint = compile_schema(schema)
        else:
            raise ConstraintError("Its `parameters` must be a JSON Schema.")
    except ConstraintError as error:
        raise ConstraintError(f"The tool {name!r} cannot be used. {error}") from error
    assert constraint.root
    arguments = Value("#", options=[s for s in constraint.root.options if isinstance(s, Object)])
    if not arguments.options:
        raise ConstraintError(f"The parameters of the tool {name!r} must be an object.")
    return Function(name, description.strip(), arguments, constraint.parse, constraint.source)


def _parameters(function: Any) -> Any:
    """A type for the keyword arguments. Validating the function itself would call it."""
    try:
        parameters = inspect.signature(function).parameters
        hints = get_type_hints(function, include_extras=True)
    except (TypeError, ValueError, NameError) as error:
        raise ConstraintError(f"Its signature cannot be read: {error}.") from error
    fields: dict[str, Any] = {}
    for name, parameter in parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        hint, is_required = hints.get(name, Any), parameter.default is parameter.empty
        if isinstance(parameter.default, FieldInfo):
            hint, is_required = Annotated[hint, parameter.default], parameter.default.is_required()
        fields[name] = hint if is_required else NotRequired[hint]
    return with_config(ConfigDict(extra="forbid"))(TypedDict("Arguments", fields))  # type: ignore[operator]
