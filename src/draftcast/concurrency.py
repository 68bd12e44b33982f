"""Bounded concurrency, and the one bridge from blocking callers to async code."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from draftcast.errors import EngineError

T = TypeVar("T")
R = TypeVar("R")

# Finished items wait for a slow earlier one; this many times the concurrency may pile up.
_LOOKAHEAD = 8


async def map_in_order(
    function: Callable[[T], Awaitable[R]], items: Iterable[T], concurrency: int
) -> AsyncGenerator[R, None]:
    """Apply `function` to `concurrency` items at a time, reading `items` lazily."""
    gate = asyncio.Semaphore(concurrency)
    pending: deque[asyncio.Task[R]] = deque()

    async def run(item: T) -> R:
        async with gate:
            return await function(item)

    try:
        for item in items:
            pending.append(asyncio.create_task(run(item)))
            if len(pending) >= concurrency * _LOOKAHEAD:
                yield await pending.popleft()
        while pending:
            yield await pending.popleft()
    finally:
        await cancel_all(pending)


async def cancel_all(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel tasks and wait until they have released what they hold."""
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class Bridge:
    """An event loop in its own thread, so that blocking calls work inside a running loop too."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name="draftcast-loop", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.run_until_complete(cancel_all(asyncio.all_tasks(self._loop)))
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return _result(future)
        finally:
            future.cancel()  # After Ctrl-C the work must not go on unseen.

    def iterate(self, stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        """Run a stream in one task, which is cancelled when the iterator is closed."""
        items: queue.SimpleQueue[tuple[T] | None] = queue.SimpleQueue()
        future = self._pump(stream, items.put)
        try:
            while boxed := items.get():
                yield boxed[0]
            _result(future)
        finally:
            future.cancel()

    async def relay(self, stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """As `iterate`, for a caller on another loop."""
        loop = asyncio.get_running_loop()
        items: asyncio.Queue[tuple[T] | None] = asyncio.Queue()

        def put(boxed: tuple[T] | None) -> None:
            with suppress(RuntimeError):  # The caller's loop has closed: nobody is listening.
                loop.call_soon_threadsafe(items.put_nowait, boxed)

        future = self._pump(stream, put)
        try:
            while boxed := await items.get():
                yield boxed[0]
            _result(future)
        finally:
            future.cancel()

    def _pump(
        self, stream: AsyncGenerator[T, None], put: Callable[[tuple[T] | None], None]
    ) -> Future[None]:
        async def pump() -> None:
            async with aclosing(stream):
                async for item in stream:
                    put((item,))

        future = asyncio.run_coroutine_threadsafe(pump(), self._loop)
        future.add_done_callback(lambda _: put(None))
        return future

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        if threading.current_thread() is not self._thread:
            self._thread.join()


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    except CancelledError:
        raise EngineError("The generator was closed during the call.") from None
