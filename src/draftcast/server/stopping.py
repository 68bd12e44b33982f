"""A server that stops by a deadline, whatever its clients and its engine do."""

import asyncio
import os
import socket
import threading
from types import FrameType

import uvicorn
from fastapi import FastAPI

from draftcast.errors import EngineError

# Seconds past the grace: for the last replies to go out, and then for the process to end.
_LAST_WORDS, _LAST_RESORT = 2, 5


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, grace: int) -> None:
        config = uvicorn.Config(
            app, log_level="warning", ws="none", timeout_graceful_shutdown=grace + _LAST_WORDS
        )
        super().__init__(config)
        self._time_is_up: asyncio.Event = app.state.time_is_up
        self._grace = grace

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self.should_exit:
            # A thread that is stuck in native code can be neither cancelled nor joined.
            timer = threading.Timer(self._grace + _LAST_RESORT, _give_up)
            timer.daemon = True
            timer.start()
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(self._grace, self._time_is_up.set)
        await super().shutdown(sockets)


def _give_up() -> None:
    try:
        os.write(2, b"Error: Some work would not stop, so the server exits without it.\n")
    finally:
        os._exit(EngineError.exit_code)
