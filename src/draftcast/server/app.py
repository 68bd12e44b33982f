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
from draftcast.server.errors import ErrorBody, classify, error_response
from draftcast.server.fields import Json
from draftcast.server.guard import Guard
from draftcast.server.limits import Limits
from draftcast.server.metrics import Metrics, Timing
from draftcast.server.responses import ResponsesWire
from draftcast.server.responses_request import ResponsesRequest
from draftcast.server.sending import WorkResponse
from draftcast.server.work import Worker

_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {}}},
    "4XX": {"model": ErrorBody},
    503: {"model": ErrorBody},
}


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
    metrics = Metrics()
    worker = Worker(generator, defaults, limits, metrics)
    model, started = generator.drafter.profile.model, int(time.time())
    app.add_middleware(Guard, limits, api_key, hosts)
    app.add_middleware(Timing, metrics)
    for kind in (DraftcastError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)

    @app.post("/v1/chat/completions", responses=_REPLIES)
    async def chat_completions(request: ChatRequest) -> Response:
        return WorkResponse(
            worker.run(request.work()), ChatWire(request, model), stream=bool(request.stream)
        )

    @app.post("/v1/responses", responses=_REPLIES)
    async def responses(request: ResponsesRequest) -> Response:
        return WorkResponse(
            worker.run(request.work()), ResponsesWire(request, model), stream=bool(request.stream)
        )

    @app.get("/v1/models")
    async def models() -> Json:
        entry = {"id": model, "object": "model", "created": started, "owned_by": "draftcast"}
        return {"object": "list", "data": [entry]}

    @app.get("/health")
    async def health() -> Json:
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> bytes:
        return generate_latest(metrics.registry)

    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, DraftcastError):
        return error_response(*classify(error))
    if isinstance(error, HTTPException):
        return error_response(
            error.status_code, "invalid_request", error.detail, None, error.headers
        )
    assert isinstance(error, RequestValidationError)
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"][1:]))
    if not name or problem["type"] == "json_invalid":
        return error_response(400, "invalid_request", "Send one JSON object, as application/json.")
    cause = problem["msg"].removeprefix("Value error, ")
    cause = "this server does not know it" if problem["type"] == "extra_forbidden" else cause
    return error_response(400, "invalid_request", f"Bad field `{name}`: {cause}.", name)
