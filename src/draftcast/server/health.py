"""Whether the engines can serve. Anyone may ask, so asking must cost the engines little."""

import asyncio
import logging
import time

from draftcast.engines.protocol import Engine
from draftcast.errors import DraftcastError

_FRESH_SECONDS = 1.0
_logger = logging.getLogger("draftcast.server")


class Health:
    def __init__(self, *engines: Engine) -> None:
        self._engines = list(dict.fromkeys(engines))
        self._lock = asyncio.Lock()
        self._is_well = True
        self._fresh_until = 0.0

    async def is_well(self) -> bool:
        async with self._lock:
            if time.monotonic() >= self._fresh_until:
                self._is_well = await self._check()
                self._fresh_until = time.monotonic() + _FRESH_SECONDS
            return self._is_well

    async def _check(self) -> bool:
        try:
            for engine in self._engines:
                await engine.check_health()
        except DraftcastError as error:
            if self._is_well:  # The cause may name the upstream, so it is for the log alone.
                _logger.error("The engine cannot serve. %s", error)
            return False
        return True
