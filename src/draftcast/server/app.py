"""The routes."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from starlette.exceptions import HTTPException

from draftcast.errors import DraftcastError
from draftcast.generator import Generator
from draftcast.options import Options
from draftcast.server.chat import ChatRequest, ChatWire
from draftcast.server.errors import ErrorBody, classify, error_response, json_response
from draftcast.server.fields import Json
from draftcast.server.guard import Guard
from draftcast.server.health import Health
from draftcast.server.limits import Limits
from draftcast.server.metrics import Metrics, Timing
from draftcast.server.mistakes import bad_fields, past_limits, refusal
from draftcast.server.responses import ResponsesWire
from draftcast.server.responses_request import ResponsesRequest
from draftcast.server.sending import Wire, WorkResponse
from draftcast.server.work import Worker

_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {}}},
    "4XX": {"model": ErrorBody},
    503: {"model": ErrorBody},
}
_CONSTRAINTS = ("response_format", "text", "structured_outputs", "tools")
_ROUTES = ". POST to /v1/chat/completions or /v1/responses; /openapi.json lists the other routes."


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
    model, started = generator.drafter.profile.model, int(time.time())
    app.add_middleware(Guard, limits, api_key, hosts)
    app.add_middleware(Timing, metrics)
    for kind in (DraftcastError, HTTPException):
        app.add_exception_handler(kind, _refuse)

    @app.exception_handler(RequestValidationError)
    async def refuse_fields(request: Request, error: RequestValidationError) -> Response:
        if not isinstance(error.body, dict):
            return error_response(400, "invalid_request", _not_an_object(error))
        kind = ResponsesRequest if request.url.path.endswith("/responses") else ChatRequest
        errors = (found | {"loc": found["loc"][1:]} for found in error.errors())
        is_free = not any(map(error.body.get, _CONSTRAINTS))
        excess = past_limits(error.body, defaults, limits, is_free=is_free)
        return refusal(bad_fields(kind, errors, error.body) | excess)

    def answer(request: ChatRequest | ResponsesRequest, wire: Wire, body: Json) -> Response:
        work = request.work()
        if excess := past_limits(body, defaults, limits, is_free=work.output_type is None):
            return refusal(excess)
        return WorkResponse(worker.run(work), wire, time_is_up, stream=bool(request.stream))

    @app.post("/v1/chat/completions", responses=_REPLIES)
    async def chat_completions(request: ChatRequest, raw: Request) -> Response:
        return answer(request, ChatWire(request, model), await raw.json())

    @app.post("/v1/responses", responses=_REPLIES)
    async def responses(request: ResponsesRequest, raw: Request) -> Response:
        return answer(request, ResponsesWire(request, model), await raw.json())

    @app.get("/v1/models")
    async def models() -> Json:
        entry = {"id": model, "object": "model", "created": started, "owned_by": "draftcast"}
        return {"object": "list", "data": [entry]}

    @app.get("/health", responses={503: {"model": ErrorBody}})
    async def health() -> Response:
        if await engines.is_well():
            return json_response({"status": "ok"})
        return error_response(503, "engine_failed", "The engine cannot serve; the log says why.")

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> bytes:
        return generate_latest(metrics.registry)

    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, DraftcastError):
        return error_response(*classify(error))
    assert isinstance(error, HTTPException)
    message = error.detail + _ROUTES * (error.status_code in (404, 405))
    return error_response(error.status_code, "invalid_request", message, None, error.headers)


def _not_an_object(error: RequestValidationError) -> str:
    message = "Send one JSON object, as application/json."
    match error.errors():
        case [{"type": "json_invalid", "loc": (_, position), "ctx": {"error": cause}}]:
            return f"{message} At character {position}: {cause}."
    return message
