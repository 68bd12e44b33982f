"""Tools, earlier calls and their results, in the form that a template knows."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from draftcast.engines.embedded.chat.families import Family
from draftcast.engines.embedded.chat.template import Markup, Template, Turn
from draftcast.messages import Call, CallResult, Message, Part
from draftcast.tools.prompted import as_text


def declared(tool: Mapping[str, Any]) -> dict[str, Any]:
    """With the keys that OpenAI lets a caller leave out, and templates do not."""
    function = dict(tool.get("function", tool))
    function.setdefault("description", "")
    function.setdefault("parameters", {"type": "object", "properties": {}})
    return {"type": "function", "function": function}


class Calls:
    def __init__(self, template: Template, family: Family) -> None:
        self._template, self._markers = template, family.call_markers
        tool, first, second = (f"f{uuid.uuid4().hex}" for _ in range(3))
        question, tools = {"role": "user", "content": "?"}, [declared({"name": tool})]
        self.reads_tools = template.shows([question], [tool], tools=tools)

        def shows(*values: str) -> bool:
            calls = [_entry(Call(tool, {"value": value}), n) for n, value in enumerate(values)]
            made = {"role": "assistant", "content": "", "tool_calls": calls}
            results = [_result(call, "!") for call in calls]
            return template.shows([question, made, *results], values, tools=tools)

        self._shows_calls = shows(first)
        self._takes_several = not self._shows_calls or shows(first, second)

    def turns(self, messages: Sequence[Message]) -> list[Turn]:
        """A result whose call is not in the message before it stays in the user's words."""
        turns: list[Turn] = []
        numbers, left = count(), [list(message.parts) for message in messages]
        for message, parts, following in zip(messages, left, [*left[1:], []], strict=True):
            calls = [_entry(part, next(numbers)) for part in parts if isinstance(part, Call)]
            text = as_text(
                Message(message.role, tuple(p for p in parts if not isinstance(p, Call)))
            )
            if not calls:
                turns += [{"role": message.role, "content": text}] if parts else []
                continue
            for group in [calls] if self._takes_several else [[call] for call in calls]:
                turns += [self._calling(text, group), *_take_results(group, following)]
                text = ""
        return turns

    def _calling(self, text: str, calls: list[dict[str, Any]]) -> Turn:
        if self._shows_calls:
            return {"role": "assistant", "content": text, "tool_calls": calls}
        escape, (opening, closing) = self._template.escape, self._markers
        listed = json.dumps([call["function"] for call in calls], ensure_ascii=False)
        content = Markup(escape(text) + opening + escape(listed) + closing)
        return {"role": "assistant", "content": content}


def joined_to_results(turns: Sequence[Turn]) -> list[Turn]:
    """For templates that let only the assistant speak after a tool."""
    joined: list[Turn] = []
    for turn in turns:
        if turn["role"] == "user" and joined and joined[-1]["role"] == "tool":
            joined[-1] = {**joined[-1], "content": f"{joined[-1]['content']}\n\n{turn['content']}"}
        else:
            joined.append(turn)
    return joined


def _entry(call: Call, number: int) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": f"call{number:05}", "type": "function", "function": function}  # Mistral wants 9.


def _result(call: Mapping[str, Any], text: str) -> Turn:
    name = call["function"]["name"]
    return {"role": "tool", "tool_call_id": call["id"], "name": name, "content": text}


def _take_results(calls: Sequence[Mapping[str, Any]], parts: list[Part]) -> Iterator[Turn]:
    for call in calls:
        name = call["function"]["name"]
        if found := next((p for p in parts if isinstance(p, CallResult) and p.name == name), None):
            parts.remove(found)
            yield _result(call, found.text)
