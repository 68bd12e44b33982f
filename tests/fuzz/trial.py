"""Runs cases in a process of their own, which may crash or be stopped."""

import multiprocessing
import traceback
import warnings
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

import psutil

from draftcast import DraftcastError

MAX_SECONDS, MAX_MEGABYTES = 2.0, 500
_TICK, _LONGEST_WAIT = 0.05, 120

# `kind` is accepted, refused or finding. Findings with the same `name` count as one.
Outcome = namedtuple("Outcome", "kind name detail", defaults=["", ""])


def serve(pipe, run, folder):
    warnings.simplefilter("ignore")
    pipe.send("ready")
    while True:
        data = pipe.recv()
        try:
            for stage in run(data, folder):
                pipe.send(stage)
            pipe.send(Outcome("accepted"))
        except DraftcastError as error:
            pipe.send(Outcome("refused", detail=str(error)))
        except BaseException as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}:{frame.lineno}"
            # A worker's error arrives as the text of its traceback.
            inner = [line.strip() for line in str(error).splitlines() if "  File " in line]
            name = f"{type(error).__name__} at {inner[-1] if inner else place}"
            pipe.send(Outcome("finding", name, traceback.format_exc()))


class Trial:
    def __init__(self, run, folder):
        self._arguments, self._spent = (run, folder), 0.0
        self._root = None

    def seconds(self):
        """CPU time so far, with that of the product's worker processes."""
        return self._spent + self._usage()[0]

    def run(self, data):
        if not self._root:
            self._start()
        self._pipe.send(data)
        stage = "the start"
        while True:
            message = self._next(stage)
            if isinstance(message, Outcome):
                return message
            stage = message

    def stop(self):
        if not self._root:
            return
        self._spent = self.seconds()
        for process in self._tree():
            with suppress(psutil.Error):
                process.kill()
        self._process.join()
        self._pipe.close()
        self._root = None

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, *self._arguments))
        self._process.start()
        theirs.close()
        self._root = psutil.Process(self._process.pid)
        self._pipe.recv()

    def _next(self, stage):
        first, waited, fault = None, 0.0, None
        while not fault and not self._pipe.poll(_TICK):
            seconds, megabytes = self._usage()
            first, waited = first or seconds - _TICK, waited + _TICK
            if seconds - first > MAX_SECONDS:
                fault = f"More than {MAX_SECONDS} s of CPU time"
            elif megabytes > MAX_MEGABYTES:
                fault = f"More than {MAX_MEGABYTES} MB"
            elif waited > _LONGEST_WAIT:
                fault = "A hang"
        if not fault:
            with suppress(EOFError, OSError):
                return self._pipe.recv()
        self.stop()
        return Outcome("finding", f"{fault or 'A crash'} after {stage!r}")

    def _tree(self):
        with suppress(psutil.Error):
            return [self._root, *self._root.children(recursive=True)] if self._root else []
        return []

    def _usage(self):
        seconds = megabytes = 0
        for process in self._tree():
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
                megabytes = max(megabytes, process.memory_info().rss / 1e6)
        return seconds, megabytes
