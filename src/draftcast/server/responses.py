"""The reply of /v1/responses: a list of items, and the events that build it."""

import itertools
import time
from collections.abc import Iterator
from uuid import uuid4

from draftcast.errors import DraftcastError
from draftcast.server.errors import classify, error_body
from draftcast.server.fields import Json
from draftcast.server.responses_request import ResponsesRequest
from draftcast.server.work import Answer, Piece


class ResponsesWire:
    def __init__(self, request: ResponsesRequest, model: str) -> None:
        self._items: list[Json] = []
        self._numbers = itertools.count()
        self._has_begun = False
        self._sent = {True: "", False: ""}  # Of the draft, and of the content.
        self._open: bool | None = None  # Whether the item being written is the draft.
        self._head = {
            "id": f"resp_{uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "error": None,
            "incomplete_details": None,
            "instructions": request.instructions,
            "parallel_tool_calls": request.parallel_tool_calls is not False,
            "tool_choice": request.tool_choice or "auto",
            "tools": request.tools or [],
        }

    def whole(self, answers: list[Answer]) -> Json:
        list(self.answer(answers[0]))  # The events are not needed, but the items are.
        return self._response(answers[0])

    def piece(self, piece: Piece) -> Iterator[Json]:
        yield from self._begin()
        if self._open != piece.is_draft:
            yield from self._close_text()
            self._open = piece.is_draft
            kind: Json = {"type": "message", "role": "assistant"}
            kind = {"type": "reasoning", "summary": []} if piece.is_draft else kind
            yield self._add("rs" if piece.is_draft else "msg", kind | {"content": []})
            yield self._about_text("content_part.added", part=self._part(""))
        self._sent[piece.is_draft] += piece.text
        yield self._about_text(f"{self._part('')['type']}.delta", delta=piece.text, logprobs=[])

    def answer(self, answer: Answer) -> Iterator[Json]:
        yield from self._begin()
        if rest := (answer.draft or "")[len(self._sent[True]) :]:
            yield from self.piece(Piece(0, rest, is_draft=True))
        if answer.content is not None:
            yield from self.piece(
                Piece(0, answer.content[len(self._sent[False]) :], is_draft=False)
            )
        yield from self._close_text()
        for call in answer.calls:
            yield self._add(
                "fc",
                {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": ""},
            )
            yield self._about_item("function_call_arguments.delta", delta=call.arguments_json)
            yield self._about_item(
                "function_call_arguments.done", name=call.name, arguments=call.arguments_json
            )
            yield self._finish(arguments=call.arguments_json)

    def end(self, answers: list[Answer]) -> Iterator[Json]:
        response = self._response(answers[0])
        yield self._event(response["status"], response=response)

    def failure(self, error: DraftcastError) -> Iterator[Json]:
        body = error_body(*classify(error))
        failed = self._head | {"status": "failed", "output": [], "error": body["error"]}
        yield self._event("failed", response=failed)
        # The SDK raises only on an event with `error`.
        yield body["error"] | body | {"type": "error", "sequence_number": next(self._numbers)}

    def _response(self, answer: Answer) -> Json:
        usage = answer.usage
        written = usage.draft_tokens + usage.output_tokens
        return self._head | {
            "status": "incomplete" if answer.is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if answer.is_cut else None,
            "output": self._items,
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "input_tokens_details": {
                    "cached_tokens": usage.cached_tokens,
                    "cache_write_tokens": 0,
                },
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": usage.draft_tokens},
                "total_tokens": usage.prompt_tokens + written,
            },
            "draftcast": answer.report,
        }

    def _begin(self) -> Iterator[Json]:
        if not self._has_begun:
            self._has_begun = True
            for name in ("created", "in_progress"):
                yield self._event(
                    name, response=self._head | {"status": "in_progress", "output": []}
                )

    def _part(self, text: str) -> Json:
        kind: Json = {"type": "output_text", "annotations": []}
        return ({"type": "reasoning_text"} if self._open else kind) | {"text": text}

    def _close_text(self) -> Iterator[Json]:
        if self._open is not None:
            part = self._part(self._sent[self._open])
            yield self._about_text(f"{part['type']}.done", text=part["text"], logprobs=[])
            yield self._about_text("content_part.done", part=part)
            yield self._finish(content=[part])
            self._open = None

    def _add(self, prefix: str, item: Json) -> Json:
        self._items.append({"id": f"{prefix}_{uuid4().hex}", "status": "in_progress", **item})
        return self._event(
            "output_item.added", output_index=len(self._items) - 1, item=self._items[-1]
        )

    def _finish(self, **fields: object) -> Json:
        self._items[-1] = self._items[-1] | fields | {"status": "completed"}
        return self._event(
            "output_item.done", output_index=len(self._items) - 1, item=self._items[-1]
        )

    def _about_text(self, name: str, **fields: object) -> Json:
        return self._about_item(name, content_index=0, **fields)

    def _about_item(self, name: str, /, **fields: object) -> Json:
        return self._event(
            name, item_id=self._items[-1]["id"], output_index=len(self._items) - 1, **fields
        )

    def _event(self, name: str, /, **fields: object) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}
