"""Prefixes that outlive the process, so that a one-off command does not read them again.

The files are a cache: any that is missing, stale or damaged costs only the reading.
"""

import hashlib
import tempfile
from array import array
from contextlib import suppress
from pathlib import Path

from draftcast.engines.embedded.cache import PrefixCache, Slot
from draftcast.engines.embedded.runtime import Runtime, Saving
from draftcast.files import cache_folder

VERSION = 1
_WORTH_A_FILE = 64  # Tokens.
_MOST_BYTES = 1 << 30
_MOST_SAVES = 16  # By one engine. Any more, and its rows do not share their prefixes.
_NO_FOLDER = OSError, RuntimeError  # The second is for a user without a home.


class SavedPrefixes:
    def __init__(self, runtime: Runtime, cache: PrefixCache) -> None:
        self._runtime = runtime if isinstance(runtime, Saving) and runtime.state_format else None
        self._cache = cache
        self._saves = 0

    def restore(self, slot: Slot, prefix: list[int]) -> bool:
        """Fills the slot from a file. Returns whether the prefix is to be saved once it is read."""
        if not self._runtime or len(prefix) - len(slot.tokens) < _WORTH_A_FILE:
            return False
        with suppress(*_NO_FOLDER):
            for path in _folder().glob(f"{self._name(prefix)}-*.bin"):
                if not path.stem.endswith(_digest(path)):  # It might abort the runtime.
                    path.unlink()
                elif self._cache.make_room(len(prefix)):
                    self._cache.trim(slot, 0)
                    if self._runtime.load(slot.sequence, path, prefix):
                        self._cache.extend(slot, prefix)
                        slot.proven = len(prefix)
                        path.touch()
                        break
        return len(slot.tokens) < len(prefix) and self._saves < _MOST_SAVES

    def save(self, slot: Slot) -> None:
        assert self._runtime
        self._saves += 1
        with suppress(*_NO_FOLDER):
            folder, name = _folder(), self._name(slot.tokens)
            folder.mkdir(0o700, parents=True, exist_ok=True)  # Examples may be private.
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                if self._runtime.save(slot.sequence, partial := Path(scratch, "-"), slot.tokens):
                    partial.replace(folder / f"{name}-{_digest(partial)}.bin")
            _prune(folder)

    def _name(self, prefix: list[int]) -> str:
        assert self._runtime
        key = self._runtime.state_format.encode() + array("i", prefix).tobytes()
        return f"v{VERSION}-{hashlib.sha256(key).hexdigest()}"


def _folder() -> Path:
    return cache_folder() / "prefixes"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _prune(folder: Path) -> None:
    """Keeps those that were used last."""
    files = [(path, path.stat()) for path in folder.glob("*.bin")]
    left = _MOST_BYTES
    for path, status in sorted(files, key=lambda file: -file[1].st_mtime):
        if status.st_size > left:
            path.unlink()
        else:
            left -= status.st_size
