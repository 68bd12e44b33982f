"""The reply of Anthropic's /v1/messages: a list of blocks, and the events that build it."""

import json
from collections.abc import Iterator
from uuid import uuid4

from draftcast.errors import DraftcastError
from draftcast.server.answers import Answer, CallHead, Part, Piece
from draftcast.server.errors import anthropic_error_body, classify
from draftcast.server.fields import Json
from draftcast.server.messages_request import MessagesRequest
from draftcast.usage import Usage


class MessagesWire:
    def __init__(self, request: MessagesRequest, model: str) -> None:
        name = f"msg_{uuid4().hex}"
        self._head = {"id": name, "type": "message", "role": "assistant", "model": model}
        self._hidden = None if request.shows_draft else "draft"
        self._has_begun = False
        self._open: Part | None = None  # What the last block holds.
        self._index = -1  # Of that block.

    def whole(self, answers: list[Answer]) -> Json:
        (answer,) = answers
        blocks = [_block(part, text) for part, text in answer.parts.items() if part != self._hidden]
        body = {"content": blocks, "usage": _usage(answer.usage), "draftcast": answer.report}
        return self._head | _ending(answer) | body

    def piece(self, piece: Piece) -> Iterator[Json]:
        yield from self._begin()
        if piece.part == self._hidden:
            yield {"type": "ping"}  # A silent stream would time out during a long draft.
            return
        if piece.part != self._open:
            yield from self._close()
            self._open, self._index = piece.part, self._index + 1
            yield self._about_block("start", content_block=_block(piece.part, ""))
        yield self._about_block("delta", delta=_delta(piece))

    def answer(self, answer: Answer) -> Iterator[Json]:
        yield from self._begin()
        yield from self._close()
        fields = {"delta": _ending(answer), "usage": _usage(answer.usage)}
        yield {"type": "message_delta", **fields, "draftcast": answer.report}

    def end(self, answers: list[Answer]) -> Iterator[Json]:
        yield {"type": "message_stop"}

    def failure(self, error: DraftcastError) -> Iterator[Json]:
        yield anthropic_error_body(*classify(error))

    def _begin(self) -> Iterator[Json]:
        if not self._has_begun:
            self._has_begun = True
            empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
            message = self._head | empty | {"usage": _usage(Usage())}
            yield {"type": "message_start", "message": message}

    def _close(self) -> Iterator[Json]:
        if self._open:
            yield self._about_block("stop")

    def _about_block(self, step: str, **fields: object) -> Json:
        return {"type": f"content_block_{step}", "index": self._index, **fields}


def _block(part: Part, text: str) -> Json:
    if isinstance(part, CallHead):
        arguments = json.loads(text or "{}")
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
    if part == "draft":
        return {"type": "thinking", "thinking": text, "signature": ""}
    return {"type": "text", "text": text}


def _delta(piece: Piece) -> Json:
    if isinstance(piece.part, CallHead):
        return {"type": "input_json_delta", "partial_json": piece.text}
    kind = "thinking" if piece.part == "draft" else "text"
    return {"type": f"{kind}_delta", kind: piece.text}


def _ending(answer: Answer) -> Json:
    reason = "tool_use" if answer.calls else "stop_sequence" if answer.stop else "end_turn"
    return {"stop_reason": "max_tokens" if answer.is_cut else reason, "stop_sequence": answer.stop}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.draft_tokens + usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.draft_tokens},
    }
