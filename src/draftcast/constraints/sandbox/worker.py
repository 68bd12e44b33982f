"""The loop of a worker process. It ends when its parent closes the pipe."""

import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from typing import IO, Any

from draftcast.constraints.sandbox.wire import GREETING, Key, receive, send
from draftcast.errors import DraftcastError

# Native parsers recurse, and the main thread's stack is 1 to 8 MB, depending on the system.
_STACK = 64 << 20
_ORPHAN_SECONDS = 3


def main() -> None:
    requests, replies = (os.fdopen(os.dup(n), mode, 0) for n, mode in enumerate(["rb", "wb"]))
    # Rust prints its panics, and whoever reads our parent's output must not wait for us.
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    replies.write(b"\n%s %d\n" % (GREETING, os.getpid()))
    threading.stack_size(_STACK)
    thread = threading.Thread(target=_serve, args=(requests, replies))
    thread.start()
    thread.join()
    os._exit(0)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    held: dict[int, Any] = {}
    while True:
        function, arguments, keep, dropped, seconds = receive(requests)
        _end_if_orphaned(seconds + _ORPHAN_SECONDS)
        for number in dropped:
            del held[number]
        try:
            result = function(*(held[a.number] if isinstance(a, Key) else a for a in arguments))
            if keep is not None:
                held[keep], result = result, None
            send(replies, (result, None, time.process_time()))
        except DraftcastError as error:
            send(replies, (None, error, time.process_time()))
        except RecursionError:
            send(replies, (None, RecursionError(), time.process_time()))
        except MemoryError:
            return  # To the parent, it is a crash like those of native code.
        except Exception:  # Rust's panics are no `Exception`, so they end the worker too.
            send(replies, (None, RuntimeError(traceback.format_exc()), time.process_time()))
        if sys.platform == "win32":
            faulthandler.cancel_dump_traceback_later()


def _end_if_orphaned(seconds: float) -> None:
    """A parent that was killed stops nothing. Neither of these timers needs the GIL."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(20 * seconds, exit=True, file=2)  # It counts wall time.
    else:
        signal.setitimer(signal.ITIMER_PROF, seconds)
