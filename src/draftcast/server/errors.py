"""Failures, in each API's shape. Clients retry every 5xx, so only a failed engine gets one."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import Response
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from draftcast.errors import (
    ConstraintError,
    DraftcastError,
    InputError,
    ModelError,
    OutputError,
    PromptTooLongError,
    RefusalError,
)

_STATUSES: list[tuple[type[DraftcastError], int, str]] = [
    (ModelError, 424, "upstream_refused"),
    (PromptTooLongError, 400, "context_length_exceeded"),
    (ConstraintError, 400, "invalid_constraint"),
    (InputError, 400, "invalid_request"),
    (RefusalError, 422, "refused"),
    (OutputError, 422, "no_valid_output"),
    (DraftcastError, 503, "engine_failed"),
]
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "api_error",
}


class Failure(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ErrorBody(BaseModel):
    error: Failure


class AnthropicErrorBody(ErrorBody):
    type: Literal["error"]


def classify(error: DraftcastError) -> tuple[int, str, str]:
    """The status, code and message."""
    return next(
        (status, code, str(error)) for kind, status, code in _STATUSES if isinstance(error, kind)
    )


def error_body(status: int, code: str, message: str, param: str | None = None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def anthropic_error_body(
    status: int, code: str, message: str, param: str | None = None
) -> dict[str, Any]:
    error = error_body(status, code, message, param)["error"]
    if param == "thread":  # On this code the SDK sends the whole conversation instead.
        error["details"] = {"error_code": "thread_unsupported_request"}
    kind = _ANTHROPIC_TYPES.get(status, error["type"])
    return {"type": "error", "error": error | {"type": kind}}


class ErrorResponse(Response):
    """Takes its shape from the request that it is sent to."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status_code=status)
        self._failure, self._extra_headers = (status, code, message, param), headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_anthropic = scope["path"] == "/v1/messages" or "anthropic-version" in Headers(
            scope=scope
        )
        body = (anthropic_error_body if is_anthropic else error_body)(*self._failure)
        await json_response(body, self.status_code, self._extra_headers)(scope, receive, send)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # ASCII, since a request's JSON can spell half a surrogate pair and a message may quote it.
    return Response(json.dumps(body), status, headers, "application/json")
