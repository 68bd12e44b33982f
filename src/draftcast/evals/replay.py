"""Replays each reply that a model has finished, so that methods share drafts and attempts.

A stream that was closed early is not kept: asked again, a model need not begin in the same way, so
a reader who wanted more of it could not be served.
"""

import hashlib
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import astuple, replace
from typing import Any

from draftcast.constraints import Constraint
from draftcast.documents.excerpt import excerpts
from draftcast.engines.protocol import (
    Drafting,
    Engine,
    EngineEvent,
    Generation,
    Intervention,
    Prefill,
    Projecting,
    Request,
    Rewind,
    Sampling,
    Token,
)
from draftcast.generator import Generator
from draftcast.journal import Journal
from draftcast.messages import Message
from draftcast.tools.prompted import as_text

# Engine states kept, so that a replayed draft is still continued from the cache.
_LIVE_STATES = 1024
# Raise this when the decoder comes to mend differently, so that old outputs are not replayed.
_MENDING = 4


class Recordings:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # Kept as text: parsed, a long run's tokens would fill memory.
        self._entries = {entry["key"]: json.dumps(entry) for entry in journal.entries()}
        self._states: dict[str, object] = {}

    def replay(self, key: str, budget: int) -> list[EngineEvent] | None:
        if key not in self._entries:
            return None
        entry = json.loads(self._entries[key])
        events: list[EngineEvent] = [Prefill(*entry["prefill"])]
        tokens: list[Token] = []
        for item in entry["events"]:
            if isinstance(item, int):
                events.append(Rewind(item))
                del tokens[item:]
            else:
                tokens.append(_token(item))
                events.append(tokens[-1])
        # A reply that ended by itself serves any budget that it fits in.
        if budget != entry["budget"] and (entry["finish"] != "stop" or len(tokens) > budget):
            return None
        interventions = tuple(_unpack(*done) for done in entry["interventions"])
        return [
            *events,
            Generation(
                entry["text"],
                tuple(tokens),
                entry["finish"],
                interventions,
                self._states.get(key),
                entry.get("written"),
            ),
        ]

    def record(self, key: str, request: Request, events: list[EngineEvent]) -> None:
        generation = events[-1]
        assert isinstance(generation, Generation)
        *_, prefill = [Prefill(0, 0), *(event for event in events if isinstance(event, Prefill))]
        steps = [event for event in events if isinstance(event, Token | Rewind)]
        entry = {
            "key": key,
            "budget": request.max_tokens,
            "prefill": astuple(prefill),
            "events": [_pack(step) for step in steps],
            "text": generation.text,
            "finish": generation.finish,
            "written": generation.written,
            "interventions": [astuple(done) for done in generation.interventions],
        }
        self._journal.append(entry)
        self._entries[key] = json.dumps(entry)
        self._states[key] = generation.state
        if len(self._states) > _LIVE_STATES:
            del self._states[next(iter(self._states))]


def _unpack(kind: Any, detail: str, path: Any = None, wanted: str | None = None) -> Intervention:
    return Intervention(kind, detail, None if path is None else tuple(path), wanted)


def _pack(event: Token | Rewind) -> Any:
    if isinstance(event, Rewind):
        return event.keep
    favourite = None if event.favourite is None else event.favourite.decode("latin-1")
    packed = [event.data.decode("latin-1"), event.logprob, event.log_mass, favourite]
    others = [(data.decode("latin-1"), logprob) for data, logprob in event.alternatives]
    rare = [event.labels, others, event.is_set_apart]
    return [*packed, *rare] if any(rare) else packed


def _token(packed: Any) -> Token:
    """What a token lacks is left off its end, and a bare string is its bytes."""
    parts: list[Any] = [packed] if isinstance(packed, str) else packed
    data, logprob, log_mass, favourite, labels, others, is_apart = parts + [None] * (7 - len(parts))
    return Token(
        data.encode("latin-1"),
        logprob,
        log_mass,
        None if favourite is None else favourite.encode("latin-1"),
        is_set_apart=bool(is_apart),
        alternatives=tuple((text.encode("latin-1"), own) for text, own in others or ()),
        labels=labels,
    )


def run_name(engine: Engine) -> str:
    """One model gives other answers on another engine."""
    profile = engine.profile
    return profile.model + f" on {profile.engine}" * (profile.engine != "llama.cpp")


def replaying(models: Generator, recordings: Recordings, *, by_name: bool = True) -> Generator:
    """Replies go `by_name` of their model where the caller holds each name to its weights."""
    engines = [
        ReplayingEngine(engine, recordings, "" if by_name else engine.profile.identity)
        for engine in dict.fromkeys([models.drafter, models.projector])
    ]
    return Generator(engines[0], projector=engines[-1])


class ReplayingEngine:
    def __init__(self, engine: Engine, recordings: Recordings, weights: str = "") -> None:
        self._engine, self._recordings, self._weights = engine, recordings, weights
        self.profile = engine.profile

    async def generate(self, request: Request) -> AsyncGenerator[EngineEvent, None]:
        key = self._key(request)
        if events := self._recordings.replay(key, request.max_tokens):
            for event in events:
                yield event
            return
        events = []
        async with aclosing(self._engine.generate(request)) as stream:
            async for event in stream:
                events.append(event)
                if isinstance(event, Generation):
                    self._recordings.record(key, request, events)
                yield event

    def _key(self, request: Request) -> str:
        stage, sampling = request.stage, request.sampling
        parts: list[object] = [
            run_name(self) + self._weights,
            [(m.role, as_text(m), *_pictures(m)) for m in request.messages],
            [stage.constraint.grammar, stage.mend and _MENDING, stage.close_at_limit]
            if isinstance(stage, Projecting)
            else None,
            sampling.temperature and [sampling.temperature, sampling.seed],
            *["scored"] * (request.needs_tax and self.profile.tax == "on request"),
        ]
        if (shaping := replace(sampling, temperature=0.0, seed=None)) != Sampling():
            parts.append(astuple(shaping))
        if request.effort or request.template_options:
            parts.append([request.effort, request.template_options])
        if isinstance(stage, Drafting) and stage.begun:
            parts.append(b"".join(stage.begun).hex())
        if isinstance(stage, Projecting) and stage.prior:
            parts.append({label: round(nats, 1) for label, nats in stage.prior.items()})
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]

    async def prepare(self, constraint: Constraint[Any]) -> None:
        await self._engine.prepare(constraint)

    async def check_health(self) -> None:
        await self._engine.check_health()

    def close(self) -> None:
        """The engine is its owner's to close."""


def _pictures(message: Message) -> list[str]:
    return [part.document.digest for part in excerpts((message,)) if part.picture]
