"""One generation without a constraint, ended by the caller's stop strings."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace

from draftcast.engines.protocol import Answering, Generation, Token
from draftcast.errors import InputError
from draftcast.files import whole_characters
from draftcast.messages import Messages
from draftcast.method.run import Run
from draftcast.record import Candidate, Field
from draftcast.tools.prompted import as_text
from draftcast.values.replies import find_answer


async def answer_freely(messages: Messages, run: Run) -> Candidate[str]:
    """Stopping here, not in the engine, makes it the same on all of them.

    A last message of the assistant's is the start of the reply, and the result is what follows.
    """
    begun = ""
    if messages[-1].role == "assistant":
        messages, begun = messages[:-1], as_text(messages[-1])
        if not messages:
            raise InputError("The assistant's message needs one before it, to reply to.")
    request = run.request(messages, Answering((begun.encode(),) if begun else ()))
    reply = _Reply(run.options["stop"])
    async with aclosing(run.stream(run.drafter, request)) as events:
        async for event in events:
            if isinstance(event, Token):
                reply.add(event)
                if reply.has_stopped:
                    return reply.candidate(truncated=False)
                run.preview.follow(reply.settled_text)
    assert isinstance(event, Generation)
    reply.end()
    return reply.candidate(truncated=event.finish != "stop" and not reply.has_stopped)


class _Reply:
    """The tokens of the answer: no thought, no marker, and nothing from a stop string on."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = [stop.encode() for stop in stops]
        self._head: list[Token] | None = []  # Until it is known where the answer starts.
        self._head_data = bytearray()
        self._tokens: list[Token] = []
        self._data = bytearray()
        self._settled = 0  # No stop string can start before this.
        self.has_stopped = False
        self._stop: str | None = None

    @property
    def settled_text(self) -> str:
        return whole_characters(self._data[: self._settled])

    def add(self, token: Token) -> None:
        if self._head is None:
            self._keep(token)
        else:
            self._head.append(token)
            self._head_data += token.data
            self._leave_head(is_whole=False)

    def end(self) -> None:
        self._leave_head(is_whole=True)

    def candidate(self, *, truncated: bool) -> Candidate[str]:
        text = whole_characters(self._data)
        fields, tokens = (Field((), text, text),), tuple(self._tokens)
        found = Candidate(value=text, text=text, fields=fields, tokens=tokens, truncated=truncated)
        return replace(found, stop=self._stop)

    def _leave_head(self, *, is_whole: bool) -> None:
        # The markers are ASCII, and in Latin-1 an offset counts bytes.
        found = find_answer(self._head_data.decode("latin-1"), is_whole=is_whole)
        if self._head and found:
            (start, ending), head, self._head = found, self._head, None
            self._stops += [ending.encode()] if ending else []
            for token in _between(head, start, len(self._head_data) + 1):
                self._keep(token)

    def _keep(self, token: Token) -> None:
        if token.is_set_apart or self.has_stopped:
            return
        self._tokens.append(token)
        self._data += token.data
        if found := [at for s in self._stops if (at := self._data.find(s, self._settled)) >= 0]:
            self._tokens = list(_between(self._tokens, 0, min(found)))
            self._stop = next(
                s for s in self._stops if self._data.startswith(s, min(found))
            ).decode()
            del self._data[min(found) :]
            self.has_stopped = True
        held_back = max(map(len, self._stops), default=1) - 1
        self._settled = max(self._settled, len(self._data) - held_back)


def _between(tokens: Sequence[Token], start: int, end: int) -> Iterator[Token]:
    """Those that hold these bytes of the text. One that holds more is cut."""
    at = 0
    for token in tokens:
        data = token.data[max(0, start - at) : max(0, end - at)]
        if data or start <= at < end:
            yield replace(token, data=data)
        at += len(token.data)
