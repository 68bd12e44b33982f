"""Reads the text and JSON that users and models give us, and knows where downloads go."""

import codecs
import io
import json
import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from draftcast.errors import InputError


@contextmanager
def decoded(file: BinaryIO, name: object) -> Iterator[TextIO]:
    """A buffered file as Unicode text: UTF-8, or whichever UTF its byte-order mark names."""
    with io.TextIOWrapper(
        file, json.detect_encoding(cast(io.BufferedReader, file).peek(4))
    ) as text:
        try:
            yield text
        except UnicodeDecodeError as error:
            raise InputError(f"{name} is not Unicode text. Save it as UTF-8.") from error


def open_text(path: Path) -> AbstractContextManager[TextIO]:
    try:
        return decoded(path.open("rb"), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(source: Path | BinaryIO, limit: int) -> str:
    name = source if isinstance(source, Path) else "Standard input"
    with open_text(source) if isinstance(source, Path) else decoded(source, name) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{name} is longer than the limit of {limit:,} characters.")
    return text


def check_unicode(text: str, what: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The {what} is not valid Unicode, at character {error.start}.") from error


def whole_characters(data: bytes | bytearray) -> str:
    """The text of UTF-8 that is still being written, less any half character at its end."""
    return codecs.getincrementaldecoder("utf-8")("replace").decode(data)


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("DRAFTCAST_CACHE") or home / "draftcast")


def parse_json(text: str) -> Any:
    """Raises ValueError, also for what `json` would let through: repeated keys, infinities."""
    try:
        return json.loads(
            text, object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} appears twice")
        members[key] = value
    return members


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number
