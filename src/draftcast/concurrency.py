"""Bounded concurrency, and the one bridge from blocking callers to async code."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
)
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, aclosing, contextmanager, suppress
from typing import Any, TypeVar

from anyio import CancelScope
from anyio.from_thread import start_blocking_portal

from draftcast.errors import EngineError

T = TypeVar("T")
R = TypeVar("R")

# Finished items wait for a slow earlier one; this many times the concurrency may pile up.
_LOOKAHEAD = 8
_CLOSED = "The generator was closed during the call."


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
        self._resources = ExitStack()
        self._portal = self._resources.enter_context(start_blocking_portal(name="draftcast-loop"))
        self._thread = self._portal.call(threading.current_thread)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        with self._running(coroutine) as future:
            return _result(future)

    def iterate(self, stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        """Run a stream in one task, which is cancelled when the iterator is closed."""
        items: queue.SimpleQueue[tuple[T] | None] = queue.SimpleQueue()
        with self._running(_pump(stream, items.put)) as future:
            future.add_done_callback(lambda _: items.put(None))
            while boxed := items.get():
                yield boxed[0]
            _result(future)

    async def relay(self, stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """As `iterate`, for a caller on another loop."""
        items: asyncio.Queue[tuple[T] | None] = asyncio.Queue()
        put = from_any_thread(items)
        with self._running(_pump(stream, put)) as future:
            future.add_done_callback(lambda _: put(None))
            while boxed := await items.get():
                yield boxed[0]
            _result(future)

    @contextmanager
    def _running(self, coroutine: Coroutine[Any, Any, T]) -> Iterator[Future[T]]:
        try:
            future = self._portal.start_task_soon(_cancelled_once, coroutine)
        except RuntimeError:
            coroutine.close()
            raise EngineError(_CLOSED) from None
        try:
            yield future
        finally:
            future.cancel()  # After Ctrl-C the work must not go on unseen.

    def close(self) -> None:
        if threading.current_thread() is self._thread:  # The garbage collector runs anywhere.
            threading.Thread(target=self.close).start()
            return
        with self._resources, suppress(RuntimeError):  # It has stopped already.
            self._portal.call(self._portal.stop, True)


def from_any_thread(items: asyncio.Queue[T]) -> Callable[[T], None]:
    """Puts into a queue of the running loop."""
    loop = asyncio.get_running_loop()

    def put(item: T) -> None:
        with suppress(RuntimeError):  # The loop has closed: nobody is listening.
            loop.call_soon_threadsafe(items.put_nowait, item)

    return put


async def _cancelled_once(coroutine: Coroutine[Any, Any, T]) -> T:
    """anyio cancels a task again at each await, which would cut its clean-up short."""
    task = asyncio.create_task(coroutine)
    try:
        return await asyncio.shield(task)
    finally:
        with CancelScope(shield=True):
            await cancel_all([task])


async def _pump(stream: AsyncGenerator[T, None], put: Callable[[tuple[T]], None]) -> None:
    async with aclosing(stream):
        async for item in stream:
            put((item,))


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    except CancelledError:
        raise EngineError(_CLOSED) from None
