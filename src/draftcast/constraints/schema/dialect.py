"""The forms in which schemas come: wrappers, drafts and OpenAPI's `nullable`."""

from dataclasses import dataclass
from typing import Any

import jsonschema_rs
from referencing import Specification, jsonschema

from draftcast.constraints.scanner import pointer
from draftcast.errors import ConstraintError

SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "dependencies")
TYPE_NAMES = ["object", "array", "string", "number", "integer", "boolean", "null"]
_WRAPPED = ("schema", "parameters", "input_schema", "inputSchema")
_ENVELOPE = {"name", "title", "description", "strict", "type", "annotations", "cache_control"}
_DATA = ("const", "enum", "default", "examples", "example")


@dataclass(frozen=True)
class Version:
    """What JSON Schema calls a draft."""

    number: int
    uri: str
    specification: Specification[Any]


_VERSIONS = {
    "2020-12": Version(
        2020, "https://json-schema.org/draft/2020-12/schema", jsonschema.DRAFT202012
    ),
    "2019-09": Version(
        2019, "https://json-schema.org/draft/2019-09/schema", jsonschema.DRAFT201909
    ),
    "draft-07": Version(7, "http://json-schema.org/draft-07/schema#", jsonschema.DRAFT7),
    "draft-06": Version(6, "http://json-schema.org/draft-06/schema#", jsonschema.DRAFT6),
    "draft-04": Version(4, "http://json-schema.org/draft-04/schema#", jsonschema.DRAFT4),
}


def unwrap(schema: Any) -> Any:
    """Take the schema out of an API's wrappers, which as schemas would allow anything."""
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "json_schema" and "json_schema" in schema:
        return unwrap(schema["json_schema"])
    if schema.get("type") == "function" and "function" in schema:
        return unwrap(schema["function"])
    inner = next((schema[key] for key in _WRAPPED if key in schema), None)
    is_wrapper = schema.get("type") in (None, "json_schema", "function", "custom")
    if not (is_wrapper and schema.keys() <= {*_ENVELOPE, *_WRAPPED} and isinstance(inner, dict)):
        return schema
    return {key: schema[key] for key in ("description",) if schema.get(key)} | inner


def read_dialect(schema: Any) -> tuple[dict[str, Any], Version]:
    """The schema with its draft spelt out: the one it declares, else the newest that it fits."""
    if isinstance(schema, bool):
        schema = {} if schema else {"not": {}}
    if not isinstance(schema, dict):
        raise ConstraintError("A schema must be a JSON object.")
    declared = str(schema.get("$schema"))
    versions = [version for name, version in _VERSIONS.items() if name in declared]
    if not versions and "draft-0" in declared:
        raise ConstraintError(f"The schema's draft, {declared}, is older than draft 4.")
    errors = []
    for version in versions or _VERSIONS.values():
        candidate = schema | {"$schema": version.uri}
        try:
            jsonschema_rs.meta.validate(candidate)
        except jsonschema_rs.ValidationError as error:
            errors.append(error)
        else:
            for subschema in _subschemas(candidate):
                _expand_nullable(subschema)
            return candidate, version
    first = errors[0]
    # The meta-schema's own complaint about a type names only an anyOf.
    is_type = first.instance_path[-1:] == ["type"] and "anyOf" in first.message
    cause = (
        f"{first.instance!r} is not a type. The types are: {', '.join(TYPE_NAMES)}."
        if is_type
        else first.message
    )
    raise ConstraintError(
        f"The schema is invalid at #{pointer(first.instance_path)}: {cause[:300]}"
    )


def drop_inner_ids(schema: dict[str, Any]) -> None:
    """Make every `#/...` reference start from the root.

    An inner `id` moves the base of the references below it, but many schemas use it as a label.
    """
    for subschema in _subschemas(schema)[1:]:
        for keyword in ("id", "$id"):
            if isinstance(subschema.get(keyword), str) and not subschema[keyword].startswith("#"):
                del subschema[keyword]
        if "$schema" in subschema:
            del subschema["$schema"]


def allow_repeats_in_sets(schema: dict[str, Any]) -> None:
    """For validation only: Pydantic removes a repeat from a Python set."""
    for subschema in _subschemas(schema):
        if subschema.get("x-set") is True:
            subschema.pop("uniqueItems", None)


def _subschemas(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The root first. Unknown keys are entered too: OpenAPI keeps schemas under `components`."""
    found = [schema]
    for subschema in found:
        for key, value in subschema.items():
            if key in (*SCHEMA_MAPS, "$defs", "definitions") and isinstance(value, dict):
                value = list(value.values())
            if key not in _DATA:
                children = value if isinstance(value, list) else [value]
                found += [child for child in children if isinstance(child, dict)]
    return found


def _expand_nullable(schema: dict[str, Any]) -> None:
    if schema.get("nullable") is not True:
        return
    if "type" in schema:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        schema["type"] = types + ["null"] * ("null" not in types)
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"].append(None)
    combinators = ("$ref", "allOf", "anyOf", "oneOf", "not", "const")
    if moved := {key: schema.pop(key) for key in combinators if key in schema}:
        schema["anyOf"] = [moved, {"type": "null"}]
