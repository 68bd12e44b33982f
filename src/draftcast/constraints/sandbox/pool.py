"""Workers that start on demand, and are replaced when they are lost."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from draftcast.constraints.sandbox.budget import Budget, Limit
from draftcast.constraints.sandbox.process import Worker, WorkerLostError

T = TypeVar("T")

# Two outputs that fit in a worker alone, but not together, would else take turns to end it.
_MOST_LOST = 2


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: set[Worker] = set()
        self._reset()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def run(self, budget: Budget | Limit, function: Callable[..., T], *arguments: object) -> T:
        """`function(*arguments)` in a worker, or a `ConstraintError` if that costs too much."""
        budget = Budget.of(budget) if isinstance(budget, Limit) else budget
        with self._places:
            is_retry = False
            while True:
                with self._worker(must_be_new=is_retry) as worker:
                    try:
                        result: T = worker.run(budget, function, arguments)
                        return result
                    except WorkerLostError as loss:
                        budget.lost_workers += 1
                        # Only a worker that has done nothing else shows whose fault it is.
                        if worker.is_new or budget.lost_workers > _MOST_LOST:
                            raise loss.refusal from None
                is_retry = True

    def stop(self) -> None:
        """Later calls start new workers."""
        for worker in list(self._workers):
            worker.stop()

    @contextmanager
    def _worker(self, must_be_new: bool) -> Iterator[Worker]:
        with self._lock:
            self._workers = {worker for worker in self._workers if worker.is_alive}
            worker = self._idle.pop() if self._idle else None
            if worker and (must_be_new or worker not in self._workers):
                worker.stop()
                worker = None
            worker = worker or Worker()
            self._workers.add(worker)
        try:
            yield worker
        finally:
            worker.is_new = False
            if worker.is_alive:
                self._idle.append(worker)

    def _reset(self) -> None:
        """After a fork the workers are the parent's, and threads that held locks are gone."""
        for worker in self._workers:
            worker.disown()
        self._workers = set()
        self._idle: list[Worker] = []  # The latest used is taken first: it holds what is needed.
        self._lock = threading.Lock()
        self._places = threading.Semaphore(self._size)


# Masks have their own worker, so that no running output waits while a schema is tried out.
CHECKERS, MASKER = Pool(4), Pool(1)
