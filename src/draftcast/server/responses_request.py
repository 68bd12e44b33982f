"""A request to /v1/responses, read as a conversation."""

from typing import Annotated, Literal

from draftcast.errors import InputError
from draftcast.server.fields import Common, Count, Items, Json, SchemaFormat, Strict, only
from draftcast.server.work import Work


class TextFormat(SchemaFormat):
    type: Literal["text", "json_object", "json_schema"]


class Text(Strict):
    format: TextFormat | None = None
    verbosity: Annotated[str | None, only("medium")] = None


class Reasoning(Strict):
    effort: Annotated[str | None, only()] = None
    summary: str | None = None


class ResponsesRequest(Common):
    input: str | Items[Json]
    instructions: str | None = None
    text: Text | None = None
    max_output_tokens: Count | None = None
    reasoning: Reasoning | None = None
    include: Items[Literal["reasoning.encrypted_content"]] | None = None
    stream_options: Json | None = None
    truncation: Annotated[str | None, only("disabled")] = None
    # Nothing is stored here.
    previous_response_id: Annotated[str | None, only()] = None
    conversation: Annotated[str | Json | None, only()] = None
    background: Annotated[bool | None, only(False)] = None

    def work(self) -> Work:
        items: list[Json] = (
            [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        )
        messages = [{"role": "system", "content": self.instructions}] if self.instructions else []
        form = self.text and self.text.format
        return Work(
            self,
            messages + _messages(items),
            self.constraint(form.output_type() if form and form.type != "text" else None),
            self.max_output_tokens,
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
                    "types are: message, function_call, function_call_output, reasoning."
                )
    return messages
