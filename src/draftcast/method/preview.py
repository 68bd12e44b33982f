"""The provisional output that a stream shows."""

from collections.abc import Callable

from draftcast.events import Event, OutputText, Withdrawn


class Preview:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._shown = ""

    def follow(self, text: str) -> None:
        """Text that was taken back stays on show for as long as it may be written again."""
        if not self._shown.startswith(text):
            self.show(text, "the output was mended")

    def withdraw(self, reason: str) -> None:
        self.show("", reason)

    def show(self, text: str, reason: str) -> None:
        """Make the output read `text`, withdrawing it for `reason` if it reads otherwise."""
        if not text.startswith(self._shown):
            self._emit(Withdrawn(reason))
            self._shown = ""
        if text != self._shown:
            self._emit(OutputText(text[len(self._shown) :]))
            self._shown = text
