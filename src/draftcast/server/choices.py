"""What /v1/chat/completions and /v1/completions share: a reply is a list of choices."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal
from uuid import uuid4

from draftcast.errors import DraftcastError, InputError
from draftcast.server.answers import Answer, Piece
from draftcast.server.errors import classify, error_body
from draftcast.server.fields import Common, Count, Json, SchemaFormat, Stop, Stops, Strict, only
from draftcast.usage import Usage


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


class ChoicesRequest(Common):
    response_format: ResponseFormat | None = None
    max_tokens: Count | None = None
    n: Count | None = None
    stop: Stop | Stops | None = None
    stream_options: StreamOptions | None = None
    logit_bias: Annotated[Json | None, only({})] = None

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []


class ChoicesWire(ABC):
    prefix: ClassVar[str]  # Of the id.
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(self, request: ChoicesRequest, model: str) -> None:
        name = f"{self.prefix}-{uuid4().hex}"
        self._head = {"id": name, "created": int(time.time()), "model": model}
        self._wants_usage = bool(request.stream_options and request.stream_options.include_usage)

    @abstractmethod
    def _said(self, answer: Answer) -> Json:
        """The fields of a choice that hold all of its text."""

    @abstractmethod
    def _added(self, piece: Piece | None) -> Json:
        """The fields of a streamed choice that hold this text, or none."""

    @abstractmethod
    def _logprobs(self, entries: list[Json]) -> Json: ...

    def whole(self, answers: list[Answer]) -> Json:
        choices = [
            {"index": a.index, **self._said(a), **self._scores(a.logprobs), **self._ending(a)}
            | {"draftcast": a.report}
            for a in answers
        ]
        body = {"object": self.whole_object, "choices": choices, "usage": _usage(answers)}
        return self._head | body | {"draftcast": answers[0].report}

    def piece(self, piece: Piece) -> Iterator[Json]:
        yield self._chunk(piece.index, self._added(piece) | self._scores(piece.logprobs))

    def answer(self, answer: Answer) -> Iterator[Json]:
        last = self._chunk(answer.index, self._added(None) | self._ending(answer))
        yield last | {"draftcast": answer.report}

    def end(self, answers: list[Answer]) -> Iterator[Json | str]:
        if self._wants_usage:
            yield self._chunk(0, {}) | {"choices": [], "usage": _usage(answers)}
        yield "[DONE]"

    def failure(self, error: DraftcastError) -> Iterator[Json]:
        yield error_body(*classify(error))

    def _ending(self, answer: Answer) -> Json:
        finish = "length" if answer.is_cut else "tool_calls" if answer.calls else "stop"
        return {"finish_reason": finish}

    def _scores(self, entries: list[Json] | None) -> Json:
        return {"logprobs": None if entries is None else self._logprobs(entries)}

    def _chunk(self, index: int, fields: Json) -> Json:
        choice = {"index": index, "logprobs": None, "finish_reason": None, **fields}
        chunk: Json = {**self._head, "object": self.chunk_object, "choices": [choice]}
        return chunk | ({"usage": None} if self._wants_usage else {})


def reasoning(draft: str | None) -> Json:
    """Clients read one name or the other."""
    return {} if draft is None else {"reasoning": draft, "reasoning_content": draft}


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
