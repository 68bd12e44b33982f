"""One tool, from a Python function or an OpenAI definition."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired, get_type_hints

from pydantic import ConfigDict, with_config
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from draftcast.constraints.constraint import Parser
from draftcast.constraints.limits import check_text
from draftcast.constraints.python_types import compile_type
from draftcast.constraints.schema import compile_schema
from draftcast.constraints.shapes import Object, Value
from draftcast.errors import ConstraintError

_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}
# OpenAI's, MCP's, Anthropic's and Gemini's.
_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema", "parametersJsonSchema")
_OTHER_KEYS = ("type", "name", "title", "description", "strict", "annotations", "cache_control")
_OBJECT_KEYWORDS = {"type", "properties", "$ref", "allOf", "anyOf", "oneOf", "additionalProperties"}


@dataclass(frozen=True)
class Function:
    name: str
    description: str
    arguments: Value
    parse: Parser[dict[str, Any]]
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
        is_definition = isinstance(tool, Mapping)
        constraint = (
            compile_schema(_schema(definition))
            if is_definition
            else compile_type(_parameters(tool))
        )
    except ConstraintError as error:
        raise ConstraintError(f"The tool {name!r} cannot be used. {error}") from error
    assert constraint.root
    arguments = Value("#", options=[s for s in constraint.root.options if isinstance(s, Object)])
    if not arguments.options:
        raise ConstraintError(f"The parameters of the tool {name!r} must be an object.")
    return Function(name, description.strip(), arguments, constraint.parse, constraint.source)


def _schema(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    given = [definition[key] for key in _SCHEMA_KEYS if definition.get(key)]
    unknown = definition.keys() - {*_SCHEMA_KEYS, *_OTHER_KEYS}
    if unknown and not given and not any(key in definition for key in _SCHEMA_KEYS):
        raise ConstraintError(
            f"It has `{min(map(str, unknown))}`, and no schema under `parameters`."
        )
    if len(given) > 1:
        raise ConstraintError(f"It may have only one of {', '.join(_SCHEMA_KEYS)}.")
    schema = given[0] if given else _NO_PARAMETERS
    # A bare map of names is a schema without keywords, and would let any arguments through.
    if not isinstance(schema, Mapping) or not schema.keys() & _OBJECT_KEYWORDS:
        raise ConstraintError("Its parameters must be a JSON Schema, with `type` and `properties`.")
    return schema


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
