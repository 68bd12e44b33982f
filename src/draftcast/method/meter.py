"""Runs requests, and counts their tokens whether or not they finish."""

from contextlib import aclosing

from draftcast.engines.protocol import Engine, Generation, Prefill, Request, Rewind
from draftcast.errors import EngineError
from draftcast.method.preview import Listener
from draftcast.result import Usage


class Meter:
    def __init__(self) -> None:
        self.usage = Usage()

    async def generate(self, engine: Engine, request: Request, listen: Listener) -> Generation:
        """A listener abandons the request by raising."""
        prefill, written = Prefill(0, 0), 0
        try:
            async with aclosing(engine.generate(request)) as stream:
                async for event in stream:
                    if isinstance(event, Generation):
                        written = event.written or written
                        return event
                    if isinstance(event, Prefill):
                        prefill = event
                    else:
                        written = event.keep if isinstance(event, Rewind) else written + 1
                        listen(event)
        finally:
            generated = (written, 0) if request.is_draft else (0, written)
            self.usage += Usage(prefill.prompt_tokens, prefill.cached_tokens, *generated)
        raise EngineError("The engine stopped without finishing its reply.")
