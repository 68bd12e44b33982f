"""Which of the caller's examples a row is shown, and what they tell of its fields."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from threading import Lock
from typing import Any

from rapidfuzz.distance import Prefix

from draftcast.constraints import Constraint
from draftcast.constraints.scanner import Path
from draftcast.engines.protocol import Token
from draftcast.errors import PromptTooLongError
from draftcast.examples import Examples, solved
from draftcast.messages import Message, Messages, Text, with_system
from draftcast.method.output import Output
from draftcast.record import Field
from draftcast.similarity import Embedder, load_embedder
from draftcast.values.locating import Locator
from draftcast.values.source import Source

# In characters. Fixed examples are read once, but slow every token a little. Similar ones are read
# for each row.
_FIXED, _SIMILAR = 5000, 600
_ALWAYS_FIXED, _MOST_SIMILAR = 4, 4
_TURN = 30  # What the template's markers cost an example, as characters.
_TELLING = 3  # Values of a field that show how it is filled.
_MOST_LOCATED = 100
_CACHED_POOLS = 32


@dataclass(frozen=True)
class Shot:
    messages: Messages
    output: str

    @property
    def text(self) -> str:
        return self.messages[-1].text

    @property
    def size(self) -> int:
        return sum(len(message.text) for message in self.messages) + len(self.output) + _TURN


@dataclass(frozen=True, eq=False)
class Pool:
    """All the examples of one output type. The instruction that they begin with is kept apart."""

    constraint: Constraint[Any] | None = None
    shots: tuple[Shot, ...] = ()
    instruction: str = ""
    room: float = math.inf  # Characters for all that one row is shown.
    _copies: dict[Path, bool | None] = field(default_factory=dict)
    _finds: dict[Path, list[bool]] = field(default_factory=dict)

    def own_text(self, conversation: Messages) -> str:
        return conversation[-1].text.removeprefix(self.instruction)

    def shown_in(self, messages: Messages, embedder: str) -> Messages:
        """As earlier turns. The instruction moves to the system message, and is read once."""
        if not self.shots:
            return messages
        shots, instruction = self._choose(self.own_text(messages), embedder), self.instruction
        if instruction and _first_words(messages).startswith(instruction):
            messages = with_system(_without(messages, instruction), after=instruction.strip())
        elif instruction:
            shots = [Shot((Message.of("user", instruction + s.text),), s.output) for s in shots]
        has_system = messages[0].role == "system"
        return (*messages[:has_system], *_turns(shots), *messages[has_system:])

    def fixed_turns(self, embedder: str) -> Messages:
        return _turns(self._split(embedder)[0])

    def _split(self, name: str) -> tuple[list[Shot], Embedder | None]:
        """Those that every row is shown, and what finds further ones for each."""
        fixed = self._fixed(_FIXED)
        embedder = load_embedder(name) if len(fixed) < len(self.shots) else None
        return self._fixed(_FIXED // 2) if embedder else fixed, embedder

    def _choose(self, text: str, name: str) -> list[Shot]:
        fixed, embedder = self._split(name)
        if not embedder:
            return fixed
        cosines = embedder.embed_set(self.texts) @ embedder.embed([text])[0]
        nearest = (self.shots[at] for at in (-cosines).argsort(kind="stable")[:_MOST_SIMILAR])
        # The likest comes last, next to the row.
        similar = _within(nearest, _SIMILAR, 1, self.room - sum(shot.size for shot in fixed))
        return fixed + [shot for shot in similar if shot not in fixed][::-1]

    def _fixed(self, budget: int) -> list[Shot]:
        return _within(self.shots, budget, _ALWAYS_FIXED * budget // _FIXED, self.room)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(shot.text for shot in self.shots)

    @cached_property
    def _values(self) -> dict[Path, list[tuple[Field, int]]]:
        values = defaultdict(list)
        for at, shot in enumerate(self.shots if self.constraint else ()):
            assert self.constraint
            for one in Output(self.constraint, [Token(shot.output.encode()), Token(b"")]).fields:
                values[_any_item(one.path)].append((one, at))
        return dict(values)

    def values(self, path: Path) -> list[tuple[Field, int]]:
        """What stands there, each with its example's place."""
        return self._values.get(_any_item(path), [])

    def is_copied(self, path: Path) -> bool | None:
        """Whether that field takes the input's own words. None if the examples do not tell."""
        if (key := _any_item(path)) not in self._copies:
            found = [
                " ".join(one.value.split()) in Source(self.texts[at]).joined
                for one, at in self.values(path)
                if isinstance(one.value, str) and one.value.strip()
            ]
            is_mostly = 10 * sum(found) >= 9 * len(found)
            self._copies[key] = None if is_mostly and len(found) < _TELLING else is_mostly
        return self._copies[key]

    def is_supplied(self, path: Path) -> bool:
        """Whether the examples have values there that their texts lack in any spelling."""
        found = self._located(path)
        return 10 * sum(found) < 9 * len(found)

    def is_written(self, path: Path) -> bool:
        """Whether they show that the field's value always stands in the text, in some spelling."""
        found = self._located(path)
        return len(found) >= _TELLING and all(found)

    def _located(self, path: Path) -> list[bool]:
        if (key := _any_item(path)) not in self._finds:
            given = (pair for pair in self.values(path) if pair[0].value not in (None, ""))
            self._finds[key] = [
                bool(Locator(self.texts[at]).locate(one.value))
                for one, at in islice(given, _MOST_LOCATED)
            ]
        return self._finds[key]


_pools: dict[object, Pool] = {}
_pools_lock = Lock()


def make_pool(
    examples: Examples, constraint: Constraint[Any] | None, context: Any, room: float = math.inf
) -> Pool:
    """Checked once for a job, not for each of its rows."""
    if not examples:
        return Pool()
    key = examples, constraint and (constraint.kind, constraint.source), room
    if pool := _pools.get(key):
        return pool
    shots = [
        Shot(tuple(m for m in messages if m.role != "system"), output)
        for messages, output in solved(examples, constraint, context)
    ]
    instruction = _common_paragraphs([_first_words(shot.messages) for shot in shots])
    own = (replace(shot, messages=_without(shot.messages, instruction)) for shot in shots)
    pool = Pool(constraint, tuple(own), instruction, room)
    if pool.shots and all(shot.size > room for shot in pool.shots):
        raise PromptTooLongError(
            f"Every example is longer than the {room:,.0f} characters that the context has room "
            "for. Shorten one to the passages that matter, or raise `context`."
        )
    with _pools_lock:
        _pools[key] = pool
        if len(_pools) > _CACHED_POOLS:
            del _pools[next(iter(_pools))]
    return pool


def _turns(shots: Iterable[Shot]) -> Messages:
    return tuple(m for s in shots for m in (*s.messages, Message.of("assistant", s.output)))


def _first_words(messages: Messages) -> str:
    """Of a conversation that is one plain message of the user's; else nothing."""
    match [message.parts for message in messages if message.role != "system"]:
        case [(Text(text),)]:
            return text
    return ""


def _common_paragraphs(texts: Sequence[str]) -> str:
    """What all of them begin with, in whole paragraphs. Each keeps some text of its own."""
    if len(set(texts)) < 2:
        return ""
    size = min(Prefix.similarity(texts[0], text.rstrip()) for text in texts)
    return "".join(texts[0][:size].rpartition("\n\n")[:2])


def _without(messages: Messages, start: str) -> Messages:
    return (
        (*messages[:-1], Message.of("user", messages[-1].text[len(start) :])) if start else messages
    )


def _within(shots: Iterable[Shot], budget: int, least: int, room: float) -> list[Shot]:
    taken: list[Shot] = []
    for shot in shots:
        if shot.size > room:
            continue
        budget, room = budget - shot.size, room - shot.size
        if budget < 0 and len(taken) >= least:
            break
        taken.append(shot)
    return taken


def _any_item(path: Path) -> Path:
    return tuple(0 if isinstance(step, int) else step for step in path)
