"""The provisional output that a stream shows."""

from collections.abc import Callable
from contextlib import suppress

from pydantic_core import from_json

from draftcast.events import Event, OutputText, PartialValue, Withdrawn

# The text is parsed again once it has grown by this share, so all the parsing takes linear time.
_GROWTH = 1 / 256
_NOTHING = object()


class Preview:
    def __init__(self, emit: Callable[[Event], None], *, is_json: bool = False) -> None:
        self._emit, self._is_json = emit, is_json
        self._shown, self._parsed, self._value = "", 0, _NOTHING

    def follow(self, text: str) -> None:
        """Text that was taken back stays on show for as long as it may be written again."""
        if not self._shown.startswith(text):
            self.show(text, "the output was mended", _GROWTH)

    def withdraw(self, reason: str) -> None:
        self.show("", reason)

    def show(self, text: str, reason: str, growth: float = 0) -> None:
        """Make the output read `text`, withdrawing it for `reason` if it reads otherwise."""
        if not text.startswith(self._shown):
            self._emit(Withdrawn(reason))
            self._shown, self._parsed, self._value = "", 0, _NOTHING
        added, self._shown, before = text[len(self._shown) :], text, self._value
        if self._is_json and len(text) > self._parsed * (1 + growth):
            self._parsed = len(text)
            with suppress(ValueError):  # No value has begun, or a server ignores the constraint.
                self._value = from_json(text, allow_partial="trailing-strings")
        if self._value is not before and self._value != before:
            self._emit(PartialValue(added, self._value))
        elif added:
            self._emit(OutputText(added))
