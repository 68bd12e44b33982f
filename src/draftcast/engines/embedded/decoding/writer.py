"""The output so far, with the mask and the scanner kept in step with it."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import numpy as np

from draftcast.constraints import Mask, Scanner
from draftcast.constraints.scanner import Path
from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.runtime import Logits
from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.engines.protocol import Intervention, InterventionKind, Rewind, Token

R = TypeVar("R")
Steps = Generator[list[int], Logits, R]


class OutOfRoomError(Exception):
    """The context is full."""


class Writer:
    def __init__(
        self,
        vocabulary: Vocabulary,
        mask: Mask | None,
        is_json: bool,
        room: int,
        alternatives: int = 0,
    ) -> None:
        self.vocabulary = vocabulary
        self.mask = mask
        self.scanner = Scanner() if is_json else None
        self.ids: list[int] = []  # Without the end token, which the model never reads.
        self.tokens: list[Token] = []
        self.text = bytearray()
        self._room = room
        self._alternatives = alternatives
        self._step: Step | None = None
        self._steps: dict[int, Step] = {}  # Earlier ones, by how many tokens they follow.
        self._kept = 0
        self._notes: list[tuple[int, Intervention]] = []
        self._published = self._standing = 0

    @property
    def done(self) -> bool:
        return len(self.tokens) > len(self.ids)

    @property
    def interventions(self) -> tuple[Intervention, ...]:
        return tuple(intervention for _, intervention in self._notes)

    def note(
        self,
        kind: InterventionKind,
        detail: str,
        path: Path | None = None,
        wanted: str | None = None,
    ) -> None:
        """Record an intervention here. It is forgotten if the text before it is taken back."""
        self._notes.append((len(self.text), Intervention(kind, detail, path, wanted)))

    def take_notes(self, offset: int) -> list[Intervention]:
        """Remove and return the interventions from this offset on."""
        taken = [note for at, note in self._notes if at >= offset]
        self._notes = [(at, note) for at, note in self._notes if at < offset]
        return taken

    def look(self) -> Steps[Step]:
        if self._step is None:
            logits = yield from self._ask(self.ids)
            allowed = None
            if self.mask:
                bits, may_end = self.mask.step()
                allowed = np.unpackbits(
                    np.frombuffer(bits, np.uint8),
                    count=len(self.vocabulary.pieces),
                    bitorder="little",
                ).view(np.bool_)
                allowed[list(self.vocabulary.end)] = may_end
            self._step = Step(logits, allowed, self.vocabulary)
            if self._kept:
                self._steps[len(self.ids)] = self._step
        return self._step

    def peek(self, tokens: list[int]) -> Steps[int]:
        """What the model would write after these further tokens, without the mask."""
        return (yield from self.unmasked(self.ids + tokens)).favourite

    def unmasked(self, ids: list[int]) -> Steps[Step]:
        return Step((yield from self._ask(ids)), None, self.vocabulary)

    def seen(self, ids: list[int]) -> Step | None:
        """The step after these tokens, if the output has gone that way and it is still kept."""
        return self._steps.get(len(ids)) if ids == self.ids[: len(ids)] else None

    def keep_steps(self, count: int) -> None:
        """Only the latest few: each is as large as the vocabulary."""
        self._kept = count
        self._steps = {at: step for at, step in self._steps.items() if at >= len(self.ids) - count}

    def token_at(self, offset: int) -> tuple[int, int]:
        """Which token holds this byte of the text, and where that token starts."""
        count, start = len(self.ids), len(self.text)
        while start > offset:
            count -= 1
            start -= len(self.tokens[count].data)
        return count, start

    def _ask(self, ids: list[int]) -> Steps[Logits]:
        if len(ids) > self._room:
            raise OutOfRoomError
        return (yield ids)

    def put(self, step: Step, token: int, *, is_drawn: bool = False) -> None:
        """A drawn token overrules no favourite that could have been drawn in its place."""
        wanted = token if is_drawn and step.allows(step.favourite) else step.favourite
        data, favourite = self.vocabulary.data(token), self.vocabulary.data(wanted)
        others = step.likeliest(self._alternatives) if self._alternatives else []
        logprob, *theirs = step.logprobs([token, *others])
        listed = tuple(zip(map(self.vocabulary.data, others), theirs, strict=True))
        self.append(token, Token(data, logprob, step.log_mass, favourite, alternatives=listed))

    def append(self, token: int, record: Token) -> None:
        self._step = None
        self.tokens.append(record)
        if token not in self.vocabulary.end:
            self.ids.append(token)
            self.text += record.data
            if self.mask:
                self.mask.consume([token])
            if self.scanner:
                self.scanner.feed(record.data)

    def rewind(self, count: int) -> None:
        if count >= len(self.tokens):
            return
        del self.ids[count:], self.tokens[count:]
        self.text = bytearray().join(token.data for token in self.tokens)
        self.mask = self.mask and self.mask.at(self.ids)
        self.scanner = self.scanner and Scanner(self.text)
        self._notes = [note for note in self._notes if note[0] <= len(self.text)]
        self._step = None
        self._steps = {at: step for at, step in self._steps.items() if at <= count}
        self._standing = min(self._standing, count)

    def write(self, tokens: Sequence[int]) -> Steps[None]:
        """Write allowed tokens. Each still takes a step, so that the tax covers it."""
        for token in tokens:
            self.put((yield from self.look()), token)

    def replace(self, offset: int, data: bytes, then: Sequence[bytes] = ()) -> Steps[bool]:
        """Put `data` in place of the text from `offset` on, if the mask allows it.

        If `then` is given, the mask must also allow one of those after it; b"" is the end.
        """
        assert self.mask
        count, start = self.token_at(offset)
        tokens = self.vocabulary.tokenise(bytes(self.text[start:offset]) + data)
        mask = self.mask if count == len(self.ids) else self.mask.at(self.ids[:count])
        if tokens is None or not mask.accepts(tokens):
            return False
        if then:
            mask = mask.at(self.ids[:count] + tokens)
            endings = (self.vocabulary.spell(ending) for ending in then)
            if not any(mask.accepts(e) if e else mask.complete for e in endings if e is not None):
                return False
        self.rewind(count)
        yield from self.write(tokens)
        return True

    def add(self, data: bytes) -> Steps[bool]:
        return self.replace(len(self.text), data)

    def publish(self, deliver: Callable[[Token | Rewind], None]) -> None:
        """Tell the listener what has changed since the last time."""
        if self._standing < self._published:
            deliver(Rewind(self._standing))
        for token in self.tokens[self._standing :]:
            deliver(token)
        self._published = self._standing = len(self.tokens)
