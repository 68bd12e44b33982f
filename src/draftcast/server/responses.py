"""The reply of /v1/responses: a list of items, and the events that build it."""

import itertools
import time
from collections.abc import Iterator
from uuid import uuid4

from draftcast.errors import DraftcastError
from draftcast.server.answers import Answer, CallHead, Part, Piece
from draftcast.server.errors import classify, error_body
from draftcast.server.fields import Json
from draftcast.server.responses_request import ResponsesRequest
from draftcast.server.stored import Stored


class ResponsesWire:
    def __init__(self, request: ResponsesRequest, model: str, stored: Stored) -> None:
        self._request, self._stored = request, stored
        self._items: list[Json] = []
        self._numbers = itertools.count()
        self._has_begun = False
        self._open: Part | None = None  # What the last item holds, while it is being written.
        self._texts: list[str] = []  # Of that item.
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
        (answer,) = answers
        for part, text in answer.parts.items():  # The events are not needed, but the items are.
            list(self.piece(Piece(0, text, part)))
        list(self.answer(answer))
        return self._response(answer)

    def piece(self, piece: Piece) -> Iterator[Json]:
        yield from self._begin()
        if self._open != piece.part:
            yield from self._close([])
            yield from self._add(piece.part)
        self._texts.append(piece.text)
        yield self._about_text("delta", delta=piece.text, logprobs=piece.logprobs or [])

    def answer(self, answer: Answer) -> Iterator[Json]:
        yield from self._begin()
        yield from self._close(answer.logprobs or [])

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
        if self._request.store is not False:
            self._stored.keep(self._items, self._request.cache_salt)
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

    def _add(self, part: Part) -> Iterator[Json]:
        self._open, self._texts = part, []
        item: Json
        match part:
            case "draft":
                prefix, item = "rs", {"type": "reasoning", "summary": [], "content": []}
            case "content":
                prefix, item = "msg", {"type": "message", "role": "assistant", "content": []}
            case CallHead(name=name, id=call_id):
                call = {"call_id": call_id, "name": name, "arguments": ""}
                prefix, item = "fc", {"type": "function_call", **call}
        self._items.append({"id": f"{prefix}_{uuid4().hex}", "status": "in_progress", **item})
        yield self._with_item("added")
        if not isinstance(part, CallHead):
            yield self._about_item("content_part.added", content_index=0, part=self._part("", []))

    def _close(self, logprobs: list[Json]) -> Iterator[Json]:
        if self._open is None:
            return
        text = "".join(self._texts)
        if isinstance(self._open, CallHead):
            filled: Json = {"arguments": text}
            yield self._about_text("done", name=self._open.name, **filled)
        else:
            filled = {"content": [part := self._part(text, logprobs)]}
            yield self._about_text("done", text=text, logprobs=logprobs)
            yield self._about_item("content_part.done", content_index=0, part=part)
        self._items[-1], self._open = self._items[-1] | filled | {"status": "completed"}, None
        yield self._with_item("done")

    def _part(self, text: str, logprobs: list[Json]) -> Json:
        if self._open == "draft":
            return {"type": "reasoning_text", "text": text}
        return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}

    def _with_item(self, step: str) -> Json:
        return self._event(
            f"output_item.{step}", output_index=len(self._items) - 1, item=self._items[-1]
        )

    def _about_text(self, step: str, /, **fields: object) -> Json:
        if isinstance(self._open, CallHead):
            return self._about_item(f"function_call_arguments.{step}", **fields)
        kind = self._part("", [])["type"]
        return self._about_item(f"{kind}.{step}", content_index=0, **fields)

    def _about_item(self, name: str, /, **fields: object) -> Json:
        return self._event(
            name, item_id=self._items[-1]["id"], output_index=len(self._items) - 1, **fields
        )

    def _event(self, name: str, /, **fields: object) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}
