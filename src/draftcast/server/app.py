"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, get_type_hints

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from starlette.exceptions import HTTPException

from draftcast.errors import DraftcastError
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.server.chat import ChatRequest, ChatWire
from draftcast.server.completions import CompletionRequest, CompletionWire
from draftcast.server.errors import (
    AnthropicErrorBody,
    ErrorBody,
    ErrorResponse,
    classify,
    json_response,
)
from draftcast.server.fields import Json
from draftcast.server.guard import Guard
from draftcast.server.health import Health
from draftcast.server.limits import Limits
from draftcast.server.messages import MessagesWire
from draftcast.server.messages_request import MessagesRequest
from draftcast.server.metrics import Metrics, Timing
from draftcast.server.mistakes import bad_fields, past_limits, refusal
from draftcast.server.responses import ResponsesWire
from draftcast.server.responses_request import ResponsesRequest
from draftcast.server.sending import Wire, WorkResponse
from draftcast.server.stored import Stored
from draftcast.server.work import Work, Worker

_CONSTRAINTS = ("response_format", "text", "output_config", "structured_outputs", "tools")
_ROUTES = (
    ". POST to /v1/chat/completions, /v1/responses, /v1/completions or /v1/messages; /openapi.json "
    "lists the other routes. Anthropic's Python SDK takes a base URL without /v1."
)


def create_app(
    generator: Generator,
    defaults: Options,
    limits: Limits,
    *,
    api_key: str | None = None,
    hosts: Collection[str] | None = (),
) -> FastAPI:
    """`hosts` are the Host headers allowed beside loopback's; None allows any."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A thread for each request, so that none waits for another's schema to compile.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * limits.queue))
        yield

    app = FastAPI(
        title="draftcast",
        version=version("draftcast"),
        docs_url=None,  # Those pages load scripts from elsewhere.
        redoc_url=None,
        strict_content_type=True,  # A web page may post anything but JSON without asking first.
        lifespan=lifespan,
    )
    time_is_up = app.state.time_is_up = asyncio.Event()
    metrics, engines = Metrics(), Health(generator.drafter, generator.projector)
    worker = Worker(generator, defaults, limits, metrics)
    model, stored = generator.drafter.profile.model, Stored(limits)
    entry = _entry(model)
    app.add_middleware(Guard, limits, api_key, hosts)
    app.add_middleware(Timing, metrics)
    for kind in (DraftcastError, HTTPException):
        app.add_exception_handler(kind, _refuse)

    @app.exception_handler(RequestValidationError)
    async def refuse_fields(request: Request, error: RequestValidationError) -> Response:
        if not isinstance(error.body, dict):
            return ErrorResponse(400, "invalid_request", _not_an_object(error))
        kind = get_type_hints(request.scope["endpoint"])["request"]
        errors = (found | {"loc": found["loc"][1:]} for found in error.errors())
        is_free = not any(map(error.body.get, _CONSTRAINTS))
        excess = past_limits(error.body, defaults, limits, is_free=is_free)
        return refusal(bad_fields(kind, errors, error.body) | excess)

    async def answer(work: Work, wire: Wire, raw: Request) -> Response:
        is_free = work.output_type is None
        if excess := past_limits(await raw.json(), defaults, limits, is_free=is_free):
            return refusal(excess)
        return WorkResponse(worker.run(work), wire, time_is_up, stream=bool(work.request.stream))

    @app.post("/v1/chat/completions", responses=_replies(ErrorBody))
    async def chat_completions(request: ChatRequest, raw: Request) -> Response:
        return await answer(request.work(), ChatWire(request, model), raw)

    @app.post("/v1/responses", responses=_replies(ErrorBody))
    async def responses(request: ResponsesRequest, raw: Request) -> Response:
        return await answer(request.work(stored), ResponsesWire(request, model, stored), raw)

    @app.post("/v1/completions", responses=_replies(ErrorBody))
    async def completions(request: CompletionRequest, raw: Request) -> Response:
        return await answer(request.work(), CompletionWire(request, model), raw)

    @app.post("/v1/messages", responses=_replies(AnthropicErrorBody))
    async def messages(request: MessagesRequest, raw: Request) -> Response:
        return await answer(request.work(), MessagesWire(request, model), raw)

    @app.get("/v1/models")
    async def models() -> Json:
        page = {"has_more": False, "first_id": model, "last_id": model}
        return {"object": "list", "data": [entry], **page}

    @app.get("/v1/models/{name:path}")
    async def one_model(name: str) -> Json:
        """The model that answers to this name. As in a request, any name will do."""
        return entry

    @app.get("/health", responses={503: {"model": ErrorBody}})
    async def health() -> Response:
        if await engines.is_well():
            return json_response({"status": "ok"})
        return ErrorResponse(503, "engine_failed", "The engine cannot serve; the log says why.")

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> bytes:
        return generate_latest(metrics.registry)

    return app


def _replies(error: type[ErrorBody]) -> dict[int | str, dict[str, Any]]:
    stream: Json = {"content": {"text/event-stream": {}}}
    return {200: stream, "4XX": {"model": error}, 503: {"model": error}}


def _entry(model: str) -> Json:
    """With OpenAI's fields and Anthropic's."""
    now = datetime.now(UTC)
    openai = {"object": "model", "created": int(now.timestamp()), "owned_by": "draftcast"}
    anthropic = {"type": "model", "created_at": now.isoformat(), "display_name": model}
    return {"id": model, **openai, **anthropic, "lifecycle": "active"}


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, DraftcastError):
        return ErrorResponse(*classify(error))
    assert isinstance(error, HTTPException)
    message = error.detail + _ROUTES * (error.status_code in (404, 405))
    return ErrorResponse(error.status_code, "invalid_request", message, None, error.headers)


def _not_an_object(error: RequestValidationError) -> str:
    message = "Send one JSON object, as application/json."
    match error.errors():
        case [{"type": "json_invalid", "loc": (_, position), "ctx": {"error": cause}}]:
            return f"{message} At character {position}: {cause}."
    return message
