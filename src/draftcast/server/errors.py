"""Failures in OpenAI's shape. Clients retry every 5xx, so only a failed engine gets one."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from draftcast.errors import (
    ConstraintError,
    DraftcastError,
    InputError,
    ModelError,
    OutputError,
    PromptTooLongError,
)

_STATUSES: list[tuple[type[DraftcastError], int, str]] = [
    (ModelError, 424, "upstream_refused"),
    (PromptTooLongError, 400, "context_length_exceeded"),
    (ConstraintError, 400, "invalid_constraint"),
    (InputError, 400, "invalid_request"),
    (OutputError, 422, "no_valid_output"),
    (DraftcastError, 503, "engine_failed"),
]


class Failure(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ErrorBody(BaseModel):
    error: Failure


def classify(error: DraftcastError) -> tuple[int, str, str]:
    """The status, code and message."""
    return next(
        (status, code, str(error)) for kind, status, code in _STATUSES if isinstance(error, kind)
    )


def error_body(status: int, code: str, message: str, param: str | None = None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def error_response(
    status: int,
    code: str,
    message: str,
    param: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    return json_response(error_body(status, code, message, param), status, headers)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # ASCII, since a request's JSON can spell half a surrogate pair and a message may quote it.
    return Response(json.dumps(body), status, headers, "application/json")
