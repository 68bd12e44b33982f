"""Tells a client of all the bad fields of its request at once."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from fastapi import Response
from pydantic import BaseModel

from draftcast.declaring import advice, causes, listed
from draftcast.options import Options, read_options
from draftcast.server.errors import ErrorResponse
from draftcast.server.limits import Limits


def bad_fields(model: type[BaseModel], errors: Iterable[Any], body: object) -> dict[str, str]:
    """The cause for each field that `model` has refused."""
    return {
        path: f"{cause}." if cause else f"this server does not know it. {_advice(model, path)}"
        for path, cause in causes(errors, body).items()
    }


def past_limits(
    body: Mapping[str, Any], defaults: Options, limits: Limits, *, is_free: bool
) -> dict[str, str]:
    """`body` need not be valid. Free text has one candidate, whatever `k` is."""
    found = {}
    if _count(body, "draftcast.draft_tokens") > limits.tokens:
        found["draftcast.draft_tokens"] = (
            f"a token budget may be {limits.tokens} at most (the server's --max-budget)."
        )
    n, k = _count(body, "n") or 1, _count(body, "draftcast.k")
    prompts = len(given) if isinstance(given := body.get("prompt"), list) else 1
    if prompts * n * (1 if is_free else k or read_options(defaults)["k"]) > limits.candidates:
        path = "prompt" if prompts > 1 else "n" if n > 1 else "draftcast.k"
        product = "the number of prompts times " * (prompts > 1) + "`n` times `k`"
        found[path] = f"{product} may be {limits.candidates} at most (the server's --max-k)."
    return found


def refusal(found: Mapping[str, str]) -> Response:
    message = listed([f"Bad field `{path}`: {cause}" for path, cause in found.items()])
    return ErrorResponse(400, "invalid_request", message, next(iter(found)))


def _count(value: object, path: str) -> int:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value if isinstance(value, int) else 0


def _advice(model: type[BaseModel], path: str) -> str:
    name, _, rest = path.partition(".")
    field = model.model_fields.get(name)
    if field and (inner := next(_models(field.annotation), None)):
        return _advice(inner, rest)
    return advice(path, [field.alias or name for name, field in model.model_fields.items()])


def _models(annotation: object) -> Iterator[type[BaseModel]]:
    return (a for a in get_args(annotation) if isinstance(a, type) and issubclass(a, BaseModel))
