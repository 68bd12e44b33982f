"""One choice of a reply, in no API's shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from draftcast.errors import InputError
from draftcast.result import Result
from draftcast.server.fields import Json
from draftcast.server.logprobs import entries
from draftcast.tools import ToolCall, ToolReply
from draftcast.usage import Usage

_REPORTED = (
    "tax",
    "agreement",
    "confidence",
    "row_confidence",
    "review",
    "probabilities",
    "sources",
    "read",
    "interventions",
    "draft_truncated",
)


@dataclass(frozen=True)
class CallHead:
    """A tool call without its arguments. A client is told the id of the first equal head."""

    number: int
    name: str
    id: str = field(compare=False)


Part = Literal["draft", "content"] | CallHead


@dataclass(frozen=True)
class Piece:
    """More of a choice's draft, of its content, or of a call's arguments."""

    index: int
    text: str
    part: Part
    logprobs: list[Json] | None = None


@dataclass(frozen=True)
class Answer:
    index: int
    content: str | None
    draft: str | None
    usage: Usage
    is_cut: bool = False
    calls: tuple[ToolCall, ...] = ()
    report: Json = field(default_factory=dict)
    logprobs: list[Json] | None = None  # Of the content's tokens.
    stop: str | None = None  # The client's stop string that ended it.

    @property
    def parts(self) -> dict[Part, str]:
        """All of its text, in the order of writing."""
        parts: dict[Part, str | None] = {"draft": self.draft or None, "content": self.content}
        for number, call in enumerate(self.calls):
            parts[CallHead(number, call.name, call.id)] = call.arguments_json
        return {part: text for part, text in parts.items() if text is not None}


def read_answer(
    index: int, result: Result[Any], stops: Sequence[str], alternatives: int | None
) -> Answer:
    content: str | None = result.text.strip() if result.is_json else result.text
    calls: tuple[ToolCall, ...] = ()
    is_prose, rest = False, result.stop or ""
    if isinstance(reply := result.value, ToolReply):
        content, calls, is_prose = reply.reply_text, reply.calls, reply.reply == reply.reply_text
    if content and (found := [content.index(stop) for stop in stops if stop in content]):
        if not is_prose:
            raise InputError(
                "The valid output holds a `stop` string, and cannot be cut. Leave `stop` out."
            )
        content, rest = content[: min(found)], content[min(found) :]
    record = result.to_dict()
    has_logprobs = alternatives is not None and content is not None
    return Answer(
        index,
        content,
        result.draft,
        result.usage,
        result.truncated,
        calls,
        {name: record[name] for name in _REPORTED if name in record},
        entries(result.tokens, content or "", alternatives or 0) if has_logprobs else None,
        next(filter(rest.startswith, stops), None),
    )
