"""One generation without a constraint, ended by the caller's stop strings."""

from contextlib import aclosing
from dataclasses import replace

from draftcast.engines.protocol import Answering, Generation, Token
from draftcast.files import whole_characters
from draftcast.messages import Messages
from draftcast.method.run import Run
from draftcast.record import Candidate, Field

_THINK = b"<think>"


async def answer_freely(messages: Messages, run: Run) -> Candidate[str]:
    """Stopping here, not in the engine, makes it the same on all of them."""
    stops = [stop.encode() for stop in run.options["stop"]]
    held_back = max(map(len, stops), default=1) - 1
    written, shown = bytearray(), 0
    async with aclosing(run.stream(run.drafter, run.request(messages, Answering()))) as events:
        async for event in events:
            if isinstance(event, Token):
                written += event.data
                data = b"" if _THINK.startswith(written) else _after_thought(written)
                if found := [start for stop in stops if (start := data.find(stop, shown)) >= 0]:
                    return _candidate(data[: min(found)].decode(errors="replace"))
                shown = max(shown, len(data) - held_back)
                run.preview.follow(whole_characters(data[:shown]))
    assert isinstance(event, Generation)
    text = _after_thought(event.text.encode()).decode()
    return replace(_candidate(text), tokens=event.tokens, truncated=event.finish != "stop")


def _after_thought(data: bytes | bytearray) -> bytes | bytearray:
    """A thinking model's reasoning is no part of its reply."""
    return data.partition(b"</think>")[2].lstrip() if data.startswith(_THINK) else data


def _candidate(text: str) -> Candidate[str]:
    return Candidate(value=text, text=text, fields=(Field((), text, text),))
