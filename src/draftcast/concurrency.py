"""Bounded concurrency, and the one bridge from blocking callers to async code."""

import asyncio
import os
import queue
import threading
from collections import Counter, deque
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
from contextlib import aclosing, contextmanager, suppress
from contextvars import Context, ContextVar
from typing import Any, TypeVar

import anyio
import psutil
from anyio.from_thread import BlockingPortal

from draftcast.errors import EngineError, InputError

T = TypeVar("T")
R = TypeVar("R")

# Finished items wait for a slow earlier one; this many times the concurrency may pile up.
_LOOKAHEAD = 8
_CLOSED = "The generator was closed during the call."
# A loop takes three file descriptors. Past this many, calls share one that answers in time.
_OWN_LOOPS, _PATIENCE = 32, 1.0
_DEEPEST = 8
_depth = ContextVar("depth", default=0)  # How many blocking calls the running code is inside.


def physical_cores() -> int:
    """Hyper-threads slow a model down, and so do more threads than this process may run."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(filter(None, [psutil.cpu_count(logical=False), usable]), default=1)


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


class Process:
    """The process that made something. A fork copies an object, but not its threads."""

    def __init__(self) -> None:
        self._id = os.getpid()

    @property
    def is_current(self) -> bool:
        return os.getpid() == self._id

    def check(self) -> None:
        if not self.is_current:
            raise InputError(
                "This generator or engine was made before the process forked, and its threads "
                "stayed in the parent. Make a new one in the child, or share one between threads."
            )


class Bridge:
    """An event loop in its own thread, so that blocking calls work inside a running loop too."""

    def __init__(self) -> None:
        self._process = Process()
        # Not `start_blocking_portal`, whose clean-up would wait for ever in a forked child.
        opened: Future[BlockingPortal] = Future()
        self._thread = threading.Thread(
            target=_serve, args=(opened,), name="draftcast-loop", daemon=True
        )
        self._thread.start()
        self._portal = opened.result()
        self._loop = self._portal.call(asyncio.get_running_loop)

    def answers(self) -> bool:
        """If not, some caller's code is holding the loop up."""
        answered = threading.Event()
        self._loop.call_soon_threadsafe(answered.set)
        return answered.wait(_PATIENCE)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        with self._running(coroutine) as future:
            return _result(future)

    async def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """As `run`, for a caller on another loop."""
        done: asyncio.Queue[Future[T]] = asyncio.Queue()
        with self._running(coroutine) as future:
            future.add_done_callback(from_any_thread(done))
            return _result(await done.get())

    def iterate(self, stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        """Run a stream in one task, which is cancelled when the iterator is closed."""
        items: queue.SimpleQueue[tuple[T] | None] = queue.SimpleQueue()
        with self._running(_pump(stream, items.put)) as future:
            future.add_done_callback(lambda _: items.put(None))
            while boxed := items.get():
                yield boxed[0]
                self._process.check()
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
            self._process.check()
            future = self._portal.start_task_soon(_cancelled_once, coroutine, _depth.get() + 1)
        except RuntimeError:
            coroutine.close()
            raise EngineError(_CLOSED) from None
        except InputError:
            coroutine.close()
            raise
        try:
            yield future
        finally:
            if self._process.is_current:
                future.cancel()  # After Ctrl-C the work must not go on unseen.

    def close(self, last: Callable[[], Awaitable[None]] | None = None) -> None:
        """Await `last` on the loop, and cancel all else."""
        if not self._process.is_current:
            return
        # The loop may be waiting for this very thread: in a validator, or the garbage collector.
        if _depth.get() or threading.current_thread() is self._thread:
            threading.Thread(target=Context().run, args=(self.close, last)).start()
            return
        with suppress(RuntimeError):  # It has stopped already.
            if last:
                self._portal.call(last)
            self._portal.call(self._portal.stop, True)
        self._thread.join()


class Bridges:
    """For calls that run their caller's code. A validator or scorer stops the loop that it is
    on, and may itself wait for another call, so each call gets a loop to itself.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()  # The garbage collector may end a stream while it is held.
        self._calls: Counter[Bridge] = Counter()
        self._is_closed = False

    @contextmanager
    def borrow(self) -> Iterator[Bridge]:
        if _depth.get() >= _DEEPEST:
            # Not an InputError, which Pydantic would take for a bad value, to be repaired.
            raise RecursionError(f"Validators or scorers have nested {_DEEPEST} calls.")
        with self._lock:
            if self._is_closed:
                raise EngineError(_CLOSED)
            bridge = min(self._calls, key=self._calls.__getitem__, default=None)
            if not bridge or (self._calls[bridge] and not self._must_share(bridge)):
                bridge = Bridge()
            self._calls[bridge] += 1
        try:
            yield bridge
        finally:
            with self._lock:
                self._calls[bridge] -= 1

    def _must_share(self, bridge: Bridge) -> bool:
        return len(self._calls) >= _OWN_LOOPS and not _depth.get() and bridge.answers()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for bridge in list(self._calls):
            bridge.close()


def _serve(opened: Future[BlockingPortal]) -> None:
    async def serve() -> None:
        async with BlockingPortal() as portal:
            opened.set_result(portal)
            await portal.sleep_until_stopped()

    try:
        anyio.run(serve)
    except OSError as error:  # A loop needs file descriptors.
        opened.set_exception(error)


def from_any_thread(items: asyncio.Queue[T]) -> Callable[[T], None]:
    """Puts into a queue of the running loop."""
    loop = asyncio.get_running_loop()

    def put(item: T) -> None:
        with suppress(RuntimeError):  # The loop has closed: nobody is listening.
            loop.call_soon_threadsafe(items.put_nowait, item)

    return put


async def _cancelled_once(coroutine: Coroutine[Any, Any, T], depth: int) -> T:
    """anyio cancels a task again at each await, which would cut its clean-up short."""
    _depth.set(depth)
    task = asyncio.create_task(coroutine)
    try:
        return await asyncio.shield(task)
    finally:
        with anyio.CancelScope(shield=True):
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
