"""Keeps llama.cpp's log off stderr, and lets a caller read the lines that its own call wrote."""

import ctypes
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import llama_cpp

_ERROR = 4  # GGML_LOG_LEVEL_ERROR
_logger = logging.getLogger("draftcast.llamacpp")
_local = threading.local()


def _receive(level: int, text: bytes, _: object) -> None:
    line = text.decode(errors="replace").strip()
    _logger.debug("%s", line)
    if listener := getattr(_local, "listener", None):
        listener(level, line)


_callback = llama_cpp.llama_log_callback(_receive)  # C keeps only a pointer to this.
llama_cpp.llama_log_set(_callback, ctypes.c_void_p())


@contextmanager
def listening(on_line: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """Collect the errors that llama.cpp logs on this thread."""
    errors: list[str] = []
    other = on_line or (lambda _: None)
    _local.listener = lambda level, line: (errors.append if level == _ERROR else other)(line)
    try:
        yield errors
    finally:
        _local.listener = None
