"""Reads the text and JSON that users and models give us, and writes files whole."""

import codecs
import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import simplejson
from charset_normalizer import from_bytes

from draftcast.errors import InputError

WINDOWS_1252 = "cp1252"
# By preference. Left to choose freely, the detector reads "5 €" as Baltic and "½" as "Â½".
_UNICODE = ["utf_8", "utf_32", "utf_16"]
_MOST_CHAOS = 0.5  # Above it, what decodes as Windows-1252 is really in another alphabet.


def find_encoding(
    data: bytes, name: object, remedy: str = "save it as UTF-8", declared: str | None = None
) -> str:
    names = [*_UNICODE, declared or WINDOWS_1252]
    matches = from_bytes(data, cp_isolation=names, threshold=math.inf, preemptive_behaviour=False)
    found = min(matches, key=lambda match: names.index(match.encoding), default=None)
    if (
        found is None
        or (found.encoding == WINDOWS_1252 and (found.chaos > _MOST_CHAOS or _is_mixed(data)))
        or _is_binary(str(found)[:1000])
    ):
        raise InputError(
            f"{name} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. If it "
            f"is other text, {remedy}. If it is a PDF, an image or another document, give it "
            "with --file."
        )
    return found.encoding


def _is_mixed(data: bytes) -> bool:
    """UTF-8 with a few stray bytes. As Windows-1252, all its other accents would be garbled."""
    text = data.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd")


def _is_binary(start: str) -> bool:
    """Documents may decode too. A stray NUL, as fixed-width exports leave, does not count."""
    return start.startswith("%PDF-") or start.count("\0") > max(2, len(start) / 10)


def read_bytes(path: Path, size: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(
    source: Path | BinaryIO, limit: int, name: object = None, declared: str | None = None
) -> str:
    name, most = name or (source if isinstance(source, Path) else "Standard input"), 4 * (limit + 2)
    data = read_bytes(source, most) if isinstance(source, Path) else source.read(most)
    if (
        len(data) == most
        or len(text := data.decode(find_encoding(data, name, declared=declared))) > limit
    ):
        raise InputError(f"{name} is longer than the limit of {limit:,} characters.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def hidden_beside(path: Path, purpose: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{purpose}")


@contextmanager
def replacing(path: Path, like: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, with the permissions of `like`."""
    partial = hidden_beside(path, "partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("w+b") as file:
            shutil.copymode(like, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path.resolve())
    finally:
        partial.unlink(missing_ok=True)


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


def parse_json(text: str, number: Callable[[str], Any] | None = None) -> Any:
    """Raises ValueError, also for what `json` would let through: repeated keys, infinities.

    `number` reads all numbers but integers, and may take `NaN` and the infinities.
    """
    number = number or _finite
    try:
        return json.loads(
            text, object_pairs_hook=_unique_keys, parse_float=number, parse_constant=number
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def exact_number(text: str) -> float | Decimal:
    """A float, unless that would lose digits."""
    number = float(text)
    if repr(number) == text:
        return number
    try:
        return number if Decimal(repr(number)) == Decimal(text) else Decimal(text)
    except ArithmeticError:
        raise ValueError(f"{text[:40]} is out of range") from None


def dump_json(value: Any) -> str:
    """A `Decimal` is written as a number, with all its digits."""
    return simplejson.dumps(value, ensure_ascii=False, allow_nan=True, namedtuple_as_object=False)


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
