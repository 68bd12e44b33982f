"""The shapes of /v1/chat/completions."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field

from draftcast.errors import DraftcastError, InputError
from draftcast.server.errors import classify, error_body
from draftcast.server.fields import Common, Count, Items, Json, SchemaFormat, Strict, only
from draftcast.server.work import Answer, Piece, Work
from draftcast.tools import ToolReply
from draftcast.usage import Usage

Stop = Annotated[str, Field(min_length=1, max_length=256)]


class ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")  # Clients send our own replies back, whole.

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Items[Json] | None = None


class ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: SchemaFormat | None = None

    def output_type(self) -> object:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise InputError(
                '`response_format.json_schema` goes with the type "json_schema", and only so.'
            )
        return None if self.type == "text" else (self.json_schema or SchemaFormat()).output_type()


class StreamOptions(Strict):
    include_usage: bool | None = None
    include_obfuscation: bool | None = None
    continuous_usage_stats: bool | None = None


class ChatRequest(Common):
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=10_000)]
    response_format: ResponseFormat | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    n: Count | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    stream_options: StreamOptions | None = None
    prediction: Json | None = None  # A hint for speed.
    frequency_penalty: Annotated[float | None, only(0)] = None
    presence_penalty: Annotated[float | None, only(0)] = None
    repetition_penalty: Annotated[float | None, only(1)] = None
    top_k: Annotated[int | None, only(0, -1)] = None
    min_p: Annotated[float | None, only(0)] = None
    logit_bias: Annotated[Json | None, only({})] = None
    logprobs: Annotated[bool | None, only(False)] = None
    modalities: Annotated[Items[str] | None, only(["text"])] = None
    reasoning_effort: Annotated[str | None, only()] = None
    verbosity: Annotated[str | None, only("medium")] = None

    def work(self) -> Work:
        return Work(
            self,
            [dict(message) for message in self.messages],
            self.constraint(self.response_format and self.response_format.output_type()),
            self.max_completion_tokens or self.max_tokens,
            self.n or 1,
            [self.stop] if isinstance(self.stop, str) else self.stop or [],
        )


class ChatWire:
    def __init__(self, request: ChatRequest, model: str) -> None:
        self._head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": model}
        self._wants_usage = bool(request.stream_options and request.stream_options.include_usage)
        self._opened = 0
        self._sent: Counter[tuple[int, bool]] = Counter()  # Characters of draft and of content.

    def whole(self, answers: list[Answer]) -> Json:
        choices = [
            {
                "index": answer.index,
                "message": ToolReply(answer.calls, reply_text=answer.content).message()
                | {"refusal": None, **_reasoning(answer.draft)},
                "logprobs": None,
                "finish_reason": _finish(answer),
                "draftcast": answer.report,
            }
            for answer in answers
        ]
        body = {"object": "chat.completion", "choices": choices, "usage": _usage(answers)}
        return self._head | body | {"draftcast": answers[0].report}

    def piece(self, piece: Piece) -> Iterator[Json]:
        self._sent[piece.index, piece.is_draft] += len(piece.text)
        yield from self._open(piece.index)
        yield self._chunk(
            piece.index, _reasoning(piece.text) if piece.is_draft else {"content": piece.text}
        )

    def answer(self, answer: Answer) -> Iterator[Json]:
        index = answer.index
        yield from self._open(index)
        for text, is_draft in ((answer.draft, True), (answer.content, False)):
            if rest := (text or "")[self._sent[index, is_draft] :]:
                yield from self.piece(Piece(index, rest, is_draft))
        for number, call in enumerate(ToolReply(answer.calls).message().get("tool_calls", [])):
            yield self._chunk(index, {"tool_calls": [{"index": number, **call}]})
        yield self._chunk(index, {}, _finish(answer)) | {"draftcast": answer.report}

    def end(self, answers: list[Answer]) -> Iterator[Json | str]:
        if self._wants_usage:
            yield self._chunk(0, {}) | {"choices": [], "usage": _usage(answers)}
        yield "[DONE]"

    def failure(self, error: DraftcastError) -> Iterator[Json]:
        yield error_body(*classify(error))

    def _open(self, index: int) -> Iterator[Json]:
        """Choices open in order, whichever is ready first: clients append new ones to a list."""
        while self._opened <= index:
            yield self._chunk(self._opened, {"role": "assistant"})
            self._opened += 1

    def _chunk(self, index: int, delta: Json, finish: str | None = None) -> Json:
        choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}
        chunk: Json = {**self._head, "object": "chat.completion.chunk", "choices": [choice]}
        return chunk | ({"usage": None} if self._wants_usage else {})


def _reasoning(draft: str | None) -> dict[str, Any]:
    """Clients read one name or the other."""
    return {} if draft is None else {"reasoning": draft, "reasoning_content": draft}


def _finish(answer: Answer) -> str:
    return "length" if answer.is_cut else "tool_calls" if answer.calls else "stop"


def _usage(answers: list[Answer]) -> Json:
    usage = sum((answer.usage for answer in answers), Usage())
    written = usage.draft_tokens + usage.output_tokens
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": written,
        "total_tokens": usage.prompt_tokens + written,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.draft_tokens},
    }
