"""Gets the documents' text, and for a model that takes them, their pictures."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from draftcast.documents.excerpt import Excerpt
from draftcast.errors import InputError
from draftcast.events import Progress
from draftcast.method.run import Run
from draftcast.method.sight import sees

T = TypeVar("T")

_MOST_PICTURES = 8
_SHOWN_PIXELS = 2_000_000
_SLOW_WORK = threading.Semaphore(2)


class _CancelledError(Exception):
    pass


async def opened(files: list[Excerpt], run: Run) -> list[Excerpt]:
    found = []
    for file in files:
        await in_thread(file.document.contents, f"Opening {file.name}", run)
        found.append(file.whole())
    contents = [file.document.contents() for file in found]
    photos = [at for at, c in enumerate(contents) if c.kind == "picture" and len(c.pages) == 1]
    is_wanted = 0 < len(photos) <= _MOST_PICTURES and not run.options["ocr"]
    for at in photos if is_wanted and await sees(run.drafter, run.options["cache_salt"]) else ():
        picture = await asyncio.to_thread(found[at].document.picture, 1, _SHOWN_PIXELS)
        found[at] = replace(found[at], text="", picture=picture)
    for file in found:
        check_has_text(file)
    return found


def check_has_text(file: Excerpt) -> None:
    """Shown nothing, a model would make an answer up."""
    if not file.picture and not file.text.strip():
        is_scan = any(page.is_scan for page in file.document.contents().pages)
        cause = "OCR finds no text in it" if is_scan else "It has no text"
        raise InputError(f"Cannot read {file.name}. {cause}.")


async def in_thread(work: Callable[[Callable[[int, int], None]], T], doing: str, run: Run) -> T:
    """Reports the work's progress, and stops it at its next report if the call is cancelled."""
    loop, is_cancelled = asyncio.get_running_loop(), threading.Event()

    def report(done: int, total: int) -> None:
        if is_cancelled.is_set():
            raise _CancelledError
        loop.call_soon_threadsafe(run.emit, Progress(doing, done, total))

    # Waiting in a thread would take all the threads from the calls that are decoding.
    while not _SLOW_WORK.acquire(blocking=False):
        await asyncio.sleep(0.02)
    try:
        return await asyncio.to_thread(work, report)
    finally:
        is_cancelled.set()
        _SLOW_WORK.release()
