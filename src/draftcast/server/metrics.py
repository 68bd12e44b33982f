"""Prometheus metrics. No label holds anything that a request chose."""

import time
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from draftcast.usage import Usage

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120, 300, 600)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "draftcast_requests", "POST requests.", ["status"], registry=registry
        )
        self.in_flight = Gauge(
            "draftcast_requests_in_flight", "Running or waiting.", registry=registry
        )
        self.seconds = Histogram(
            "draftcast_request_seconds",
            "Time to the reply's end.",
            buckets=_SECONDS,
            registry=registry,
        )
        self._tokens = Counter("draftcast_tokens", "Tokens.", ["kind"], registry=registry)
        self._outputs = Counter("draftcast_outputs", "Outputs.", ["outcome"], registry=registry)

    def count(self, outcome: str, usage: Usage) -> None:
        self._outputs.labels(outcome).inc()
        for name, tokens in asdict(usage).items():
            self._tokens.labels(name.removesuffix("_tokens")).inc(tokens)


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        status, start = "disconnected", time.monotonic()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self._metrics.in_flight.track_inprogress():
                return await self._app(scope, receive, note_status)
        except Exception:
            status = "500"
            raise
        finally:
            self._metrics.requests.labels(status).inc()
            self._metrics.seconds.observe(time.monotonic() - start)
