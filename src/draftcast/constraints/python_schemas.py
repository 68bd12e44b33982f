"""The JSON Schema of a Python type."""

import itertools
import typing
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema
from typing_extensions import Doc

from draftcast.constraints.shapes import DATE_TIME_FORMAT, DECIMAL_FORMAT, TIME_FORMAT

# No Python field can have this name.
CLASS_KEY = "class"
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_ZONE = r"(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_DECIMAL = r"^-?\d{1,40}(\.\d{1,40})?$"
_DECIMAL_BOUNDS = {
    "ge": "at least {}",
    "gt": "above {}",
    "le": "at most {}",
    "lt": "below {}",
    "multiple_of": "a multiple of {}",
    "max_digits": "at most {} digits",
    "decimal_places": "at most {} decimal places",
}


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
        self.named_classes: dict[str, TypeAdapter[Any]] = {}  # By their value of `CLASS_KEY`.
        self.has_alias_paths = False
        self._classes: list[type] = []

    def generate(self, schema: CoreSchema, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        root = super().generate(schema, mode)
        found: list[Any] = [root]
        for part in found:
            found += (
                part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
            )
        for part in found:
            if isinstance(part, dict) and isinstance(part.get("anyOf"), list):
                self._name_classes(part["anyOf"], root.get("$defs", {}))
        return root

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        limits: Any = schema
        bounds = [
            form.format(limits[key]) for key, form in _DECIMAL_BOUNDS.items() if key in limits
        ]
        return super().decimal_schema(schema) | {"format": ", ".join([DECIMAL_FORMAT, *bounds])}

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
        self._classes.append(schema["cls"])
        return json_schema | {"x-class": len(self._classes) - 1}

    def _name_classes(self, branches: list[Any], definitions: dict[str, Any]) -> None:
        """Where the fields cannot tell a union's classes apart, the model writes the name."""
        names = [str(branch.get("$ref")).rpartition("/")[2] for branch in branches]
        classes = {n: definitions[n] for n in names if "x-class" in definitions.get(n, {})}
        if not any(_overlap(*pair) for pair in itertools.combinations(classes.values(), 2)):
            return
        for index, name in enumerate(names):
            if own := classes.get(name):
                self.named_classes[name] = TypeAdapter(self._classes[own["x-class"]])
                branches[index] = own | {
                    "properties": {CLASS_KEY: {"const": name}} | own["properties"],
                    "required": [CLASS_KEY, *own.get("required", [])],
                }


def notes(hint: Any) -> str:
    """The text in a type's `Annotated`, at any depth."""
    arguments = typing.get_args(hint)
    own = arguments[1:] if typing.get_origin(hint) is typing.Annotated else ()
    texts = [a.documentation if isinstance(a, Doc) else a for a in own if isinstance(a, str | Doc)]
    return " ".join(filter(None, [*texts, *map(notes, arguments)]))


def _overlap(first: JsonSchemaValue, second: JsonSchemaValue) -> bool:
    """Whether all that one class requires would do for the other too."""
    ours, theirs = dict(first["properties"]), dict(second["properties"])
    for key in ours.keys() & theirs.keys():
        labels = [
            p.get("enum") or [p["const"]]
            for p in (ours[key], theirs[key])
            if {"enum", "const"} & p.keys()
        ]
        is_required = key in first.get("required", []) and key in second.get("required", [])
        if is_required and len(labels) == 2 and not any(label in labels[1] for label in labels[0]):
            return False
    return {*first.get("required", []), *second.get("required", [])} <= ours.keys() & theirs.keys()


def _zone(constraint: str | int | None) -> str:
    """JSON Schema's date-time demands a zone, which the model would have to make up."""
    return {None: f"{_ZONE}?", "naive": ""}.get(constraint, _ZONE)  # type: ignore[arg-type]
