"""Judges text against a schema. Every JSON output passes through here."""

import itertools
import json
from functools import cache
from typing import Any

import jsonschema_rs

from draftcast.constraints.scanner import pointer
from draftcast.errors import ConstraintError

CHECKED_FORMATS = frozenset(jsonschema_rs.known_formats(jsonschema_rs.Draft202012))


class Validator:
    def __init__(self, schema: str, version: int) -> None:
        try:
            self._validator = jsonschema_rs.validator_for(
                json.loads(schema),
                validate_formats=True,
                # A format is checked even if the schema's draft is older than the format.
                formats=_formats() if version < 2020 else None,
                offline=True,
            )
        except jsonschema_rs.ValidationError as error:
            where = pointer(error.instance_path)
            raise ConstraintError(
                f"The schema is invalid at #{where}: {error.message[:300]}"
            ) from error
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ConstraintError(f"The schema is invalid: {error}") from error

    def problems(self, text: str) -> list[tuple[list[str | int], str]]:
        """The first few, each with its path."""
        try:
            errors = itertools.islice(self._validator.iter_errors(json.loads(text)), 3)
            return [(error.instance_path, _short(error.message)) for error in errors]
        except (ValueError, RecursionError) as error:
            return [([], f"it is not usable JSON: {error}")]


@cache
def _formats() -> dict[str, Any]:
    return {
        name: jsonschema_rs.validator_for({"format": name}, validate_formats=True).is_valid
        for name in CHECKED_FORMATS
    }


def _short(message: str) -> str:
    """Messages begin with the offending value, which may be long, and end with the cause."""
    return message if len(message) <= 240 else f"{message[:100]} ... {message[-135:]}"
