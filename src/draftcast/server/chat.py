"""The shapes of /v1/chat/completions."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from draftcast.server.answers import Answer, CallHead, Piece
from draftcast.server.choices import ChoicesRequest, ChoicesWire, reasoning
from draftcast.server.fields import Alternatives, AnyEffort, Calling, Count, Items, Json, only
from draftcast.server.work import Work
from draftcast.tools import ToolReply


class ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")  # Clients send our own replies back, whole.

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Items[Json] | None = None


class ChatRequest(ChoicesRequest, Calling):
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=10_000)]
    max_completion_tokens: Count | None = None
    reasoning_effort: AnyEffort | None = None
    logprobs: bool | None = None
    top_logprobs: Alternatives | None = None
    modalities: Annotated[Items[str] | None, only(["text"])] = None
    # Hints that only OpenAI's own models take.
    prediction: Json | None = None
    verbosity: str | None = None

    def work(self) -> Work:
        budget = self.max_completion_tokens or self.max_tokens
        return Work(
            self,
            [[dict(message) for message in self.messages]],
            self.constraint(self.response_format and self.response_format.output_type()),
            self.options(max_tokens=budget, reasoning_effort=self.reasoning_effort),
            self.n or 1,
            self.stops,
            self.top_logprobs or (0 if self.logprobs else None),
        )


class ChatWire(ChoicesWire):
    prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def __init__(self, request: ChatRequest, model: str) -> None:
        super().__init__(request, model)
        self._opened = 0
        self._calls: set[tuple[int, CallHead]] = set()  # Those that have been named, by choice.

    def piece(self, piece: Piece) -> Iterator[Json]:
        yield from self._open(piece.index)
        yield from super().piece(piece)

    def answer(self, answer: Answer) -> Iterator[Json]:
        yield from self._open(answer.index)
        yield from super().answer(answer)

    def _open(self, index: int) -> Iterator[Json]:
        """Choices open in order, whichever is ready first: clients append new ones to a list."""
        while self._opened <= index:
            yield self._chunk(self._opened, {"delta": {"role": "assistant"}})
            self._opened += 1

    def _said(self, answer: Answer) -> Json:
        message = ToolReply(answer.calls, reply_text=answer.content).message()
        return {"message": message | {"refusal": None, **reasoning(answer.draft)}}

    def _added(self, piece: Piece | None) -> Json:
        match piece:
            case Piece(index, text, CallHead() as head):
                call: Json = {"index": head.number, "function": {"arguments": text}}
                if (index, head) not in self._calls:
                    self._calls.add((index, head))
                    call |= {"id": head.id, "type": "function"}
                    call["function"]["name"] = head.name
                return {"delta": {"tool_calls": [call]}}
            case Piece(_, text, part):
                return {"delta": reasoning(text) if part == "draft" else {"content": text}}
        return {"delta": {}}

    def _logprobs(self, entries: list[Json]) -> Json:
        return {"content": entries, "refusal": None}
