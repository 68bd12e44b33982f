"""What a stream has sent of one choice. No API can take text back."""

from collections.abc import Callable
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.shapes import encode
from draftcast.errors import OutputError
from draftcast.events import DraftText, Event, OutputText, PartialValue, Withdrawn
from draftcast.server.answers import Answer, CallHead, Part, Piece
from draftcast.server.fields import Json
from draftcast.tools import ToolCall, Toolset


class Flow:
    """After a withdrawal it waits for an output that begins with what was sent."""

    def __init__(
        self, index: int, constraint: Constraint[Any] | None, send: Callable[[Piece], None]
    ) -> None:
        self._index, self._constraint, self._send = index, constraint, send
        self._drafted = 0  # Characters.
        self._sent: dict[Part, str] = {}
        self._output, self._reason = "", "it was corrected"

    @property
    def has_output(self) -> bool:
        return bool(self._sent)

    def take(self, event: Event, *, shows_output: bool) -> None:
        match event:
            case DraftText(text):
                self._draft(text)
            case Withdrawn(reason):
                self._output, self._reason = "", reason
            case OutputText(text) if shows_output:
                self._output += text
                self._extend({part: text for part, text in self._written(event).items() if text})

    def finish(self, answer: Answer) -> None:
        parts = answer.parts
        self._draft(parts.pop("draft", "")[self._drafted :])
        if not self._extend(parts, answer.logprobs):
            advice = " Without `draftcast.partial`, only the valid output is sent."
            raise OutputError(
                f"The output sent so far was withdrawn: {self._reason}."
                + advice * bool(self._constraint)
            )

    def _draft(self, text: str) -> None:
        if text:
            self._drafted += len(text)
            self._send(Piece(self._index, text, "draft"))

    def _extend(self, parts: dict[Part, str], logprobs: list[Json] | None = None) -> bool:
        if not all(parts.get(part, "").startswith(sent) for part, sent in self._sent.items()):
            return False
        for part, text in parts.items():
            if text != (sent := self._sent.get(part)):
                own = logprobs if part == "content" else None
                self._send(Piece(self._index, text[len(sent or "") :], part, own))
        self._sent = parts
        return True

    def _written(self, event: OutputText) -> dict[Part, str]:
        constraint = self._constraint
        if not isinstance(constraint, Toolset):
            is_json = constraint and constraint.is_json
            return {"content": _unclosed(self._output) if is_json else self._output}
        match event.value if isinstance(event, PartialValue) else None:
            # Only the first: clients run a call once the next begins, and it is not valid yet.
            case {"calls": [{"name": str(name), "arguments": arguments}, *_]}:
                return {CallHead(0, name, ToolCall(name, {}).id): _unclosed(encode(arguments))}
            case {"reply": str(reply)} if constraint.spec.response is None:
                return {"content": reply}
            case {"reply": reply}:
                return {"content": _unclosed(encode(reply))}
        return {}


def _unclosed(text: str) -> str:
    """JSON that cannot pass for a whole value. Its end waits for validation."""
    text = text.lstrip()
    return text.rstrip('"]} \t\r\n') if text.startswith(("{", "[", '"')) else ""
