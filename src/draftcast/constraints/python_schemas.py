"""The JSON Schema of a Python type."""

import json
import typing
from contextlib import suppress
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema, to_jsonable_python
from typing_extensions import Doc

from draftcast.constraints import python_bounds
from draftcast.constraints.patterns import from_pydantic
from draftcast.constraints.shapes import (
    DATE_TIME_FORMAT,
    DECIMAL_FORMAT,
    TIME_FORMAT,
    TIMEDELTA_FORMAT,
    URL_FORMAT,
)

# No Python field can have this name.
CLASS_KEY = "class"
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_ZONE = r"(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_DECIMAL = r"^-?\d{1,40}(\.\d{1,40})?$"


class PlainSchemas(GenerateJsonSchema):
    """Pydantic's schemas, except where a mask made from them would change the value.

    Stored jobs know their type by this schema, so what is only for the model goes in the subclass.
    """

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # Pydantic reads a JSON number through a float, which loses digits.
        return {"type": "string", "format": DECIMAL_FORMAT, "pattern": _DECIMAL}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        pattern = f"^{_DATE}[T ]{_TIME}{_zone(schema.get('tz_constraint'))}$"
        return {"type": "string", "format": DATE_TIME_FORMAT, "pattern": pattern}

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        pattern = f"^{_TIME}{_zone(schema.get('tz_constraint'))}$"
        return {"type": "string", "format": TIME_FORMAT, "pattern": pattern}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        json_schema = super().dict_schema(schema)
        if schema.get("keys_schema", {}).get("type") == "int":
            json_schema["propertyNames"] = {"pattern": r"^-?\d{1,40}$"}
        return json_schema


class DescribedSchemas(PlainSchemas):
    """With all else that the type says: names of members and classes, bounds, `Annotated` text."""

    def __init__(self) -> None:
        super().__init__()
        self.classes: list[type] = []  # By their `x-class`.
        self.has_alias_paths = False
        self._shared: dict[str, Any] = {}

    def generate(self, schema: CoreSchema, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        root: Any = schema
        self._shared = {shared["ref"]: shared for shared in root.get("definitions", [])}
        return super().generate(schema, mode)

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        json_schema = own = super().generate_inner(schema)
        if "ref" in schema and "$ref" in json_schema:  # A type alias.
            own = self.get_schema_from_definitions(json_schema["$ref"]) or {}
        if schema["type"] == "function-after":
            python_bounds.translate(own, schema)
        elif schema["type"] in ("date", "time", "datetime", "timedelta"):
            python_bounds.tell(own, schema)
        return json_schema

    def field_title_should_be_set(self, schema: Any) -> bool:
        return True  # The title is all that names a field of a NamedTuple.

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        pattern = {"pattern": from_pydantic(schema["pattern"])} if "pattern" in schema else {}
        return super().str_schema(schema) | pattern

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        return super().url_schema(schema) | {"format": URL_FORMAT}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        bounds = python_bounds.in_words(schema)
        return super().decimal_schema(schema) | {"format": ", ".join([DECIMAL_FORMAT, *bounds])}

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        return {"type": "string", "format": TIMEDELTA_FORMAT}

    def set_schema(self, schema: core_schema.SetSchema) -> JsonSchemaValue:
        return super().set_schema(schema) | {"x-set": True}

    def frozenset_schema(self, schema: core_schema.FrozenSetSchema) -> JsonSchemaValue:
        return super().frozenset_schema(schema) | {"x-set": True}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        json_schema = super().dict_schema(schema)
        keys: Any = schema.get("keys_schema", {})
        keys = self._shared.get(keys.get("schema_ref", ""), keys)
        labels = to_jsonable_python(keys.get("members") or keys.get("expected") or [])
        if all(isinstance(label, str) for label in labels):
            return json_schema
        # A key is a string, which Pydantic converts only to a bool or for an enum of one type.
        names = [
            label if isinstance(label, str) else json.dumps(label)
            for label in labels
            if isinstance(label, str | bool) or keys.get("sub_type")
        ]
        if not names:
            raise TypeError(
                f"Pydantic reads no JSON key as {labels[0]!r}. Use an IntEnum or strings."
            )
        titles = [member.name for member in keys["members"]] if keys.get("sub_type") else []
        return json_schema | {"propertyNames": {"enum": names, "x-enum-varnames": titles}}

    def enum_schema(self, schema: core_schema.EnumSchema) -> JsonSchemaValue:
        names = [member.name for member in schema["members"]]
        return super().enum_schema(schema) | {"x-enum-varnames": names}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return self._described(super().model_schema(schema), schema)

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return self._described(super().dataclass_schema(schema), schema)

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return self._described(super().typed_dict_schema(schema), schema)

    def _described(self, json_schema: JsonSchemaValue, schema: Any) -> JsonSchemaValue:
        owner, inner, hints = schema.get("cls"), schema, {}
        with suppress(NameError, TypeError):
            hints = typing.get_type_hints(owner, include_extras=True)
        while "schema" in inner:
            inner = inner["schema"]
        fields = inner.get("fields", {})
        for name, field in (
            fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)
        ):
            key = self._get_alias_name(field, name)
            self.has_alias_paths |= key == name and isinstance(field.get("validation_alias"), list)
            declared = getattr(owner, "__pydantic_fields__", {}).get(name)
            hint = hints.get(name) or (declared and declared.rebuild_annotation())
            if (note := notes(hint)) and (
                member := json_schema.get("properties", {}).get(key)
            ) is not None:
                member["description"] = f"{member.get('description', '')} {note}".strip()
        if schema["type"] == "typed-dict" or "properties" not in json_schema:
            return json_schema
        self.classes.append(schema["cls"])
        return json_schema | {"x-class": len(self.classes) - 1}


def notes(hint: Any) -> str:
    """The text in a type's `Annotated`, at any depth."""
    arguments = typing.get_args(hint)
    own = arguments[1:] if typing.get_origin(hint) is typing.Annotated else ()
    texts = [a.documentation if isinstance(a, Doc) else a for a in own if isinstance(a, str | Doc)]
    return " ".join(filter(None, [*texts, *map(notes, arguments)]))


def _zone(constraint: str | int | None) -> str:
    """JSON Schema's date-time demands a zone, which the model would have to make up."""
    return {None: f"{_ZONE}?", "naive": ""}.get(constraint, _ZONE)  # type: ignore[arg-type]
