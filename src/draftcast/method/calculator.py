"""Writes a draft, and supplies the true result wherever it gets a calculation wrong."""

import re
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from draftcast.engines.protocol import Drafting, Generation, Intervention, Request, Token
from draftcast.errors import InputError
from draftcast.events import DraftText
from draftcast.files import whole_characters
from draftcast.messages import Messages
from draftcast.method.draft import Draft
from draftcast.method.run import Run
from draftcast.values.equations import EQUALS, Slip, slips
from draftcast.values.replies import CLOSING
from draftcast.values.source import Source

_INSTRUCTION_TOKENS = 64
_MOST_CORRECTIONS = 16  # Each is a new request.
# No equation goes on past one of these.
_PAUSE = re.compile(r"\n|[.,;] (?=[^\W\d_])|。")
_SIGN_OR_ITS_START = re.compile(rf"{EQUALS.pattern}|\\[a-z]*\Z")


async def write_draft(messages: Messages, source: Source, run: Run) -> Draft:
    """At a false result the request is given up, and another goes on from the true one."""
    is_shared = run.projector is run.drafter
    stage = Drafting(_INSTRUCTION_TOKENS + run.options["max_tokens"] if is_shared else 0)
    request = run.request(messages, stage)
    page = _Page(source, run, run.options["mend"] and run.drafter.profile.can_continue)
    try:
        generation = await _fill(page, request, stage)
    except InputError:
        if not page.corrections:
            raise
        # A server may refuse to go on from a reply, or the context have no room for the correction.
        page = _Page(source, run, is_checked=False, shown=page.shown)
        generation = await _fill(page, request, stage)
    page.show(page.text)
    return Draft(
        messages,
        page.text,
        generation.state,
        is_generated=True,
        is_truncated=generation.finish != "stop",
        set_apart=page.set_apart,
        logprobs=tuple(page.logprobs),
        interventions=tuple(page.corrections),
    )


async def _fill(page: "_Page", request: Request, stage: Drafting) -> Generation:
    while True:
        begun = tuple(page.pieces)
        left = max(1, request.max_tokens - len(begun))
        going_on = replace(request, stage=replace(stage, begun=begun), max_tokens=left)
        async with aclosing(page.run.stream(page.run.drafter, going_on)) as events:
            async for event in events:
                if isinstance(event, Token) and not page.add(event):
                    break
        if isinstance(event, Generation):
            return event


@dataclass
class _Page:
    """The draft so far. An equation is shown only once it has been checked."""

    source: Source
    run: Run
    is_checked: bool
    shown: int = 0  # Characters.
    set_apart: int = 0  # As in `Draft`.
    pieces: list[bytes] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    corrections: list[Intervention] = field(default_factory=list)
    _data: bytearray = field(default_factory=bytearray)
    _corrected: int = 0  # Where the last correction ends.

    @property
    def text(self) -> str:
        return whole_characters(self._data)

    def add(self, token: Token) -> bool:
        """Whether the model may go on from what it has written."""
        self.pieces += [token.data] if token.data else []
        self._data += token.data
        self.logprobs += [] if token.logprob is None else [token.logprob]
        self.is_checked &= not token.is_set_apart
        text = self.text
        self.set_apart = len(text) if token.is_set_apart else self.set_apart
        if not self.is_checked or len(self.corrections) == _MOST_CORRECTIONS:
            self.show(text)
            return True
        start = max(self.shown, self._corrected)
        pauses = [pause.end() for pause in _PAUSE.finditer(text, max(0, start - 2))]
        whole = max(pauses, default=0) if token.data else len(text)
        if slip := next(filter(self._is_own, slips(text[:whole], start)), None):
            self._correct(text, slip)
            return False
        pending = _SIGN_OR_ITS_START.search(text, max(whole, start))
        self.show(text[: pending.start()] if pending else text)
        return True

    def _is_own(self, slip: Slip) -> bool:
        """The input may hold a false sum, for the model to quote or to check."""
        return not self.source.holds_quantity(slip.written.replace("\\", ""))

    def _correct(self, text: str, slip: Slip) -> None:
        kept, size = len(text[: slip.start].encode()), len(self._data)
        while size > kept:
            size -= len(self.pieces.pop())
        # The model must close its thought itself: in this piece, the marker would be mere text.
        ending, *closed = CLOSING.split(slip.ending)
        ending = ending or "." * bool(closed)
        self.pieces.append(bytes(self._data[size:kept]) + (slip.true + ending).encode())
        self._data[size:] = self.pieces[-1]
        detail = f"the draft's {slip.written} was corrected to {slip.true}"
        self.corrections.append(Intervention("calculated", detail))
        self._corrected = len(self.text)

    def show(self, text: str) -> None:
        if len(text) > self.shown:
            self.run.emit(DraftText(text[self.shown :], self.run.index))
            self.shown = len(text)
