"""A request to Anthropic's /v1/messages, read as a conversation."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from draftcast.errors import InputError
from draftcast.server.fields import (
    AnyEffort,
    Common,
    Count,
    Items,
    Json,
    SchemaFormat,
    Stops,
    Strict,
    ToolChoice,
    only,
    with_tools,
)
from draftcast.server.work import Work


class Turn(BaseModel):
    role: Literal["user", "assistant", "system"]
    content: str | Items[Json]


class OutputFormat(SchemaFormat):
    type: Literal["json_schema"]


class OutputConfig(Strict):
    format: OutputFormat | None = None
    effort: AnyEffort | None = None


class Thinking(Strict):
    type: Literal["enabled", "adaptive", "between_tools", "disabled"]
    budget_tokens: Count | None = None
    display: str | None = None


class ToolUse(Strict):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool | None = None

    def choice(self) -> ToolChoice:
        if self.type == "tool":
            return {"type": "function", "name": self.name}
        return "required" if self.type == "any" else self.type


class MessagesRequest(Common):
    messages: Annotated[list[Turn], Field(min_length=1, max_length=10_000)]
    system: str | Items[Json] | None = None
    max_tokens: Count | None = None
    stop_sequences: Stops | None = None
    tools: Items[Json] | None = None
    tool_choice: ToolUse | None = None
    output_config: OutputConfig | None = None
    output_format: OutputFormat | None = None  # Some clients send `output_config.format` so.
    thinking: Thinking | None = None
    thread: Annotated[Json | None, only()] = None  # No conversation is stored here.
    # These say nothing about the answer.
    cache_control: Json | None = None
    diagnostics: Json | None = None
    inference_geo: str | None = None
    speed: str | None = None

    @property
    def shows_draft(self) -> bool:
        """Only if asked: most programs take the first block of a reply for its text."""
        thinking = self.thinking
        return bool(thinking and thinking.type != "disabled" and thinking.display != "omitted")

    def work(self) -> Work:
        messages: list[Json] = [{"role": "system", "content": self.system}] if self.system else []
        for number, turn in enumerate(self.messages, 1):
            messages += _messages(turn, number)
        config, use = self.output_config or OutputConfig(), self.tool_choice or ToolUse()
        form, thinking = config.format or self.output_format, self.thinking
        response = self.response_type(form and form.output_type())
        tools = [
            tool | {"type": "function"} if tool.get("type") in (None, "custom") else tool
            for tool in self.tools or []
        ]
        return Work(
            self,
            [messages],
            with_tools(response, tools, use.choice(), not use.disable_parallel_tool_use),
            self.options(
                max_tokens=self.max_tokens,
                draft_tokens=thinking and thinking.budget_tokens,
                reasoning_effort="none"
                if thinking and thinking.type == "disabled"
                else config.effort,
            ),
            stop=self.stop_sequences or (),
        )


def _messages(turn: Turn, number: int) -> Iterator[Json]:
    """As OpenAI's, where each result is a message of its own."""
    if isinstance(turn.content, str):
        yield dict(turn)
        return
    texts, calls, has_results = [], [], False
    for block in turn.content:
        match block.get("type"), turn.role:
            case ("text", _) | ("image" | "document", "user"):
                texts.append(block)
            case "tool_use", "assistant":
                function = {"name": block.get("name"), "arguments": block.get("input")}
                calls.append({"id": block.get("id"), "function": function})
            case "tool_result", "user":
                has_results = True
                yield _result(block)
            case "thinking" | "redacted_thinking", "assistant":
                pass  # An earlier draft has done its job.
            case _:
                raise InputError(
                    f"Message {number} has a block that this server does not take. It takes text, "
                    "the user's image, document and tool_result, and the assistant's tool_use "
                    "and thinking."
                )
    if texts or not has_results:
        yield {"role": turn.role, "content": texts, "tool_calls": calls}


def _result(block: Json) -> Json:
    content = block.get("content") or []
    parts = content if isinstance(content, list) else [{"text": content}]
    failure = [{"text": "The call failed."}] if block.get("is_error") else []
    return {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": failure + parts}
