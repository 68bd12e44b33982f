"""One generation without a constraint, ended by the caller's stop strings."""

from collections.abc import Sequence

from draftcast.engines.protocol import Engine, Request, Rewind, Token
from draftcast.method.meter import Meter
from draftcast.method.preview import Preview
from draftcast.result import Candidate


class _StoppedError(Exception):
    pass


async def generate_freely(
    engine: Engine, request: Request, stops: Sequence[str], meter: Meter, preview: Preview
) -> Candidate[str]:
    """Stopping here, not in the engine, makes it the same on all of them."""
    encoded = [stop.encode() for stop in stops]
    held_back = max(map(len, encoded), default=1) - 1
    text, shown = bytearray(), 0

    def listen(event: Token | Rewind) -> None:
        nonlocal shown
        if isinstance(event, Token):
            text.extend(event.data)
            if found := [start for stop in encoded if (start := text.find(stop, shown)) >= 0]:
                raise _StoppedError(text[: min(found)].decode(errors="replace"))
            safe = max(shown, len(text) - held_back)
            preview.listen(Token(bytes(text[shown:safe])))
            shown = safe

    try:
        reply = await meter.generate(engine, request, listen)
    except _StoppedError as stopped:
        return Candidate(value=str(stopped), text=str(stopped))
    cut = reply.finish != "stop"
    return Candidate(value=reply.text, text=reply.text, tokens=reply.tokens, truncated=cut)
