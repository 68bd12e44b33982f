"""A request to /v1/responses, read as a conversation."""

from typing import Annotated, Literal

from draftcast.errors import InputError
from draftcast.server.fields import (
    Alternatives,
    AnyEffort,
    Calling,
    Count,
    Items,
    Json,
    SchemaFormat,
    Strict,
    only,
)
from draftcast.server.stored import Stored
from draftcast.server.work import Work


class TextFormat(SchemaFormat):
    type: Literal["text", "json_object", "json_schema"]


class Text(Strict):
    format: TextFormat | None = None
    verbosity: str | None = None  # A hint that only OpenAI's own models take.


class Reasoning(Strict):
    effort: AnyEffort | None = None
    mode: Annotated[str | None, only("standard")] = None
    # A draft is sent whole, and is never read again.
    summary: str | None = None
    generate_summary: str | None = None
    context: str | None = None


class ResponsesRequest(Calling):
    input: str | Items[Json]
    instructions: str | None = None
    text: Text | None = None
    max_output_tokens: Count | None = None
    reasoning: Reasoning | None = None
    include: Items[str] | None = None
    top_logprobs: Alternatives | None = None
    stream_options: Json | None = None
    max_tool_calls: int | None = None  # It counts built-in tools, and there are none.
    truncation: Literal["auto", "disabled"] | None = None  # Either way, too long is an error.
    # No conversation is stored here.
    previous_response_id: Annotated[str | None, only()] = None
    conversation: Annotated[str | Json | None, only()] = None
    background: Annotated[bool | None, only(False)] = None

    def work(self, stored: Stored) -> Work:
        items: list[Json] = (
            [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        )
        messages = [{"role": "system", "content": self.instructions}] if self.instructions else []
        form, effort = self.text and self.text.format, self.reasoning and self.reasoning.effort
        has_logprobs = self.top_logprobs or "message.output_text.logprobs" in (self.include or ())
        return Work(
            self,
            [messages + _messages(stored.resolved(items, self.cache_salt))],
            self.constraint(form.output_type() if form and form.type != "text" else None),
            self.options(max_tokens=self.max_output_tokens, reasoning_effort=effort),
            alternatives=(self.top_logprobs or 0) if has_logprobs else None,
        )


def _messages(items: list[Json]) -> list[Json]:
    messages: list[Json] = []
    for number, item in enumerate(items, 1):
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item.get("role"), "content": item.get("content")})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                call = {"id": item.get("call_id"), "function": item}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append(
                    {
                        "role": "tool",
                        "tool_call_id": item.get("call_id"),
                        "content": item.get("output"),
                    }
                )
            case "reasoning":
                pass  # An earlier draft has done its job.
            case _:
                raise InputError(
                    f"Item {number} of `input` is of a type that this server does not take. The "
                    "types are: message, function_call, function_call_output, reasoning, "
                    "item_reference."
                )
    return messages
