"""Judges text against a schema. Every JSON output passes through here."""

import itertools
from functools import cache
from typing import Any

import jsonschema_rs

from draftcast.constraints.constraint import InvalidValueError
from draftcast.constraints.scanner import pointer
from draftcast.constraints.schema.dialect import Version
from draftcast.errors import ConstraintError
from draftcast.files import parse_json

CHECKED_FORMATS = frozenset(jsonschema_rs.known_formats(jsonschema_rs.Draft202012))


class Validator:
    def __init__(self, schema: dict[str, Any], version: Version) -> None:
        try:
            self._validator = jsonschema_rs.validator_for(
                schema,
                validate_formats=True,
                # A format is checked even if the schema's draft is older than the format.
                formats=_formats() if version.number < 2020 else None,
                offline=True,
            )
        except jsonschema_rs.ValidationError as error:
            where = pointer(error.instance_path)
            raise ConstraintError(
                f"The schema is invalid at #{where}: {error.message[:300]}"
            ) from error
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ConstraintError(f"The schema is invalid: {error}") from error

    def parse(self, text: str, context: object = None) -> Any:
        try:
            value = parse_json(text)
            errors = list(itertools.islice(self._validator.iter_errors(value), 3))
        except ValueError as error:
            raise InvalidValueError(f"it is not usable JSON: {error}") from error
        if errors:
            raise InvalidValueError.at([(e.instance_path, _short(e.message)) for e in errors])
        return value


@cache
def _formats() -> dict[str, Any]:
    return {
        name: jsonschema_rs.validator_for({"format": name}, validate_formats=True).is_valid
        for name in CHECKED_FORMATS
    }


def _short(message: str) -> str:
    """Messages begin with the offending value, which may be long, and end with the cause."""
    return message if len(message) <= 240 else f"{message[:100]} ... {message[-135:]}"
