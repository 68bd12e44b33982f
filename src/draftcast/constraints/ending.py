"""The shortest way to end a text validly, for a model that has nothing more to say."""

import string
import time

from draftcast.constraints.matcher import Matcher

_MOST_POSITIONS = 10_000
_WIDTH = 48
_FEW = 64
# Of equally short endings, those come first that change a text's meaning least.
_PREFERRED = ("\n )]}\"';.+0" + string.punctuation + string.digits + string.ascii_letters).encode()
_ORDER = list(dict.fromkeys([*_PREFERRED, *range(255)]))


def shortest_ending(start: Matcher, text: bytes, seconds: float, of_string: bool) -> bytes | None:
    """By a breadth-first search over bytes. None if it finds none within its bounds.

    With `of_string`, only the JSON string that is open is ended.
    """
    deadline = time.process_time() + seconds
    frontier, visited = [(b"", start.after(text))], 0
    while frontier and visited < _MOST_POSITIONS:
        following: dict[bytes, tuple[bytes, Matcher]] = {}
        for ending, mask in frontier:
            for byte in _worth_trying(mask.allowed()):
                if time.process_time() > deadline:
                    return None
                visited += 1
                is_closed = of_string and byte == ord('"') and not (text + ending).endswith(b"\\")
                if (further := mask.after([byte])).is_complete() or is_closed:
                    return ending + bytes([byte])
                # Positions that allow the same next bytes are nearly always as far from an end.
                following.setdefault(
                    further.allowed() + further.forced(), (ending + bytes([byte]), further)
                )
        frontier = list(following.values())[:_WIDTH]
    return None


def _worth_trying(allowed: bytes) -> list[int]:
    """Where many bytes may follow, text is free there, and a printable one will do."""
    options = [byte for byte in _ORDER if allowed[byte]]
    return options if len(options) <= _FEW else [byte for byte in options if byte in _PREFERRED]
