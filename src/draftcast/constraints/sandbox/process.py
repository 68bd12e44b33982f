"""One worker, as its parent sees it: calls, the objects that it holds, and its watchdog."""

import itertools
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

from draftcast.constraints.sandbox.budget import Budget, Limit
from draftcast.constraints.sandbox.wire import GREETING, Key, receive, send
from draftcast.errors import EngineError, InputError

MAX_MEGABYTES = 400
_TICK = 0.01
_IMPORTING = Limit("starting a worker process", 60, "Check the installation.")
# Not multiprocessing, which forks a threaded process or runs the user's script again. The two
# packages are left empty, because their `__init__`s take most of a second to import.
_BOOTSTRAP = """
import os, sys, types
root, *paths = sys.argv[1:]
sys.path[:0] = paths
for name in "draftcast", "draftcast.constraints":
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [os.path.join(root, *name.split("."))]
from draftcast.constraints.sandbox.worker import main
main()
"""
_numbers = itertools.count()


class Resident:
    """Stands, as an argument, for `function(*arguments)`.

    A worker makes it when it first needs it, and keeps it for as long as this object lives.
    """

    def __init__(self, limit: Limit, function: Callable[..., object], *arguments: object) -> None:
        self.limit, self.function, self.arguments = limit, function, arguments
        self.key = Key(next(_numbers))


class WorkerLostError(Exception):
    """It crashed or outgrew its memory, which may be the fault of earlier work."""

    def __init__(self, refusal: InputError) -> None:
        self.refusal = refusal


@dataclass
class _Call:
    deadline: float  # In the worker's CPU time.
    is_late: bool = False


class Worker:
    """Serves one thread at a time."""

    def __init__(self) -> None:
        self.is_new = True
        self._process = _spawn()
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._clock = 0.0
        self._modules: set[str] = set()
        self._held: dict[int, weakref.ref[Resident]] = {}
        self._dropped: list[int] = []
        self._call: _Call | None = None
        self._called = threading.Event()
        self._is_too_large = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, budget: Budget, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        if not self._modules:
            try:
                self._greet()
            except BaseException:  # After Ctrl-C, the rest of its greeting would never be found.
                self.stop()
                raise
        return self._run(budget, function, arguments, None)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._called.set()
        self.disown()

    def disown(self) -> None:
        """In a forked child, this leaves the worker to the parent."""
        self._requests.close()
        self._replies.close()
        self._process.poll()

    def _greet(self) -> None:
        import psutil  # While the worker starts, it costs no time.

        greeting = next((line for line in self._replies if line.startswith(GREETING)), None)
        if not greeting:
            raise EngineError(f"{sys.executable} could not run a worker process for constraints.")
        # On Windows, a virtual environment's Python only launches the real one.
        usage = psutil.Process(int(greeting.split()[-1]))
        name = "draftcast-watchdog"
        threading.Thread(target=self._watch, args=(usage,), name=name, daemon=True).start()
        self._modules.add(__name__)

    def _run(
        self,
        budget: Budget,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        keep: int | None,
    ) -> Any:
        if (module := function.__module__) not in self._modules:
            self._exchange(Budget(_IMPORTING), import_module, [module], next(_numbers))
            self._modules.add(module)
        keyed = [self._hold(a) if isinstance(a, Resident) else a for a in arguments]
        return self._exchange(budget, function, keyed, keep)

    def _hold(self, resident: Resident) -> Key:
        number, dropped = resident.key.number, self._dropped
        if number not in self._held:
            self._run(Budget.of(resident.limit), resident.function, resident.arguments, number)
            self._held[number] = weakref.ref(resident, lambda _: dropped.append(number))
        return resident.key

    def _exchange(
        self, budget: Budget, function: Callable[..., Any], arguments: list[Any], keep: int | None
    ) -> Any:
        if budget.seconds <= 0:
            raise budget.limit.overrun()
        # The garbage collector may append to this list at any moment.
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        for number in dropped:
            del self._held[number]
        call = self._call = _Call(self._clock + budget.seconds)
        self._called.set()
        try:
            send(self._requests, (function, arguments, keep, dropped, budget.seconds))
            result, error, self._clock = receive(self._replies)
        except (EOFError, OSError):
            self.stop()
            raise self._loss(call, budget) from None
        except BaseException:  # After Ctrl-C, its reply would be taken for the next call's.
            self.stop()
            raise
        finally:
            self._call = None
            budget.seconds = call.deadline - self._clock
        if isinstance(error, RecursionError):
            raise budget.limit.refusal("goes too many levels deep")
        if error:
            raise error
        return result

    def _loss(self, call: _Call, budget: Budget) -> Exception:
        if call.is_late:
            return budget.limit.overrun()
        too_large = f"takes more than {MAX_MEGABYTES} MB of memory"
        crashed = "crashed a worker process, as nesting that is too deep does"
        return WorkerLostError(budget.limit.refusal(too_large if self._is_too_large else crashed))

    def _watch(self, usage: Any) -> None:
        """From outside, since a thread of the worker would wait for the GIL."""
        import psutil

        with suppress(psutil.Error):
            while self.is_alive:
                self._called.wait()
                time.sleep(_TICK)
                self._called.clear()
                if call := self._call:
                    self._called.set()
                    times = usage.cpu_times()
                    self._clock = max(self._clock, times.user + times.system)
                    call.is_late = self._clock > call.deadline and call is self._call
                self._is_too_large |= usage.memory_info().rss > MAX_MEGABYTES * 10**6
                if self._is_too_large or (call and call.is_late):
                    usage.kill()
                    return


def _spawn() -> "subprocess.Popen[bytes]":
    # Modules in the current folder must not stand in for those that the parent has imported.
    paths = [Path(path).absolute() for path in sys.path if isinstance(path, str) and path]
    root = Path(__file__).absolute().parents[3]
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, root, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=root.anchor,  # Windows cannot remove a folder that a process is in.
            # Ctrl-C is the parent's to handle.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise EngineError(f"A worker process for constraints cannot start: {error}.") from error
