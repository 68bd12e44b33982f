"""What passes between a worker and its parent, over unbuffered pipes.

A buffer has a lock and unwritten bytes, and a fork would copy both.
"""

import io
import pickle
from typing import IO, Any, NamedTuple

# Whatever Python's start-up hooks may print comes before this line.
GREETING = b"draftcast worker"
_HEADER = 8


class Key(NamedTuple):
    """Stands, as an argument, for an object that the worker holds."""

    number: int


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A worker cannot import the user's own kinds of string, such as a `StrEnum`."""
        return (str, (str.__str__(value),)) if isinstance(value, str) else NotImplemented


def send(pipe: IO[bytes], message: object) -> None:
    _Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
    data = buffer.getvalue()
    rest = memoryview(len(data).to_bytes(_HEADER) + data)
    while rest:
        rest = rest[pipe.write(rest) :]


def receive(pipe: IO[bytes]) -> Any:
    """Raises `EOFError` if the other side has gone."""
    return pickle.loads(_read(pipe, int.from_bytes(_read(pipe, _HEADER))))


def _read(pipe: IO[bytes], size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (part := pipe.read(min(size - len(data), 1 << 16))):
            raise EOFError
        data += part
    return data
