"""Tasks in which the model may call tools."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from draftcast.constraints import Constraint
from draftcast.constraints.shapes import encode
from draftcast.messages import CallResult, Messages, with_system
from draftcast.method.draft import Draft
from draftcast.method.gate import CallGate, Gate
from draftcast.method.task import Task
from draftcast.prompts import Prompts, fill
from draftcast.tools import Toolset

_WORD = r"[a-z0-9]+|[^\W_]"  # Some scripts put no blank between their own words and a name.


def make_task(messages: Messages, constraint: Constraint[Any], prompts: Prompts) -> Task:
    if not isinstance(constraint, Toolset) or not constraint.offered:
        return Task(messages, constraint, prompts)
    draft, project = prompts.tool_draft, prompts.tool_project
    own = replace(prompts, draft=draft, brief_draft=draft, project=project)
    # Not after the user's text, as other instructions are: many requests share the tools.
    messages = with_system(messages, after=fill(prompts.tools, constraint))
    if constraint.spec.choice == "auto":
        return CallOrReply(messages, constraint, own, reply_prompts=prompts)
    return Task(messages, constraint, own)


@dataclass(frozen=True)
class CallOrReply(Task):
    constraint: Toolset
    reply_prompts: Prompts

    @property
    def can_be_gated(self) -> bool:
        """A model that has just been given a result is as sure of the same call as before."""
        return not any(isinstance(part, CallResult) for part in self.messages[-1].parts)

    def gate(self) -> Gate:
        return CallGate(self.constraint, self.messages[-1:])

    async def after(self, draft: Draft) -> Task:
        """Left to choose again, small models call after drafting an answer, and the reverse."""
        if draft.text is None or not (choice := self._choice_in(draft.text)):
            return self
        tools = await asyncio.to_thread(self.constraint.limited_to, choice)
        return Task(self.messages, tools, self.reply_prompts if choice == "none" else self.prompts)

    def _choice_in(self, draft: str) -> Literal["required", "none"] | None:
        names = self.constraint.offered
        if any(re.search(rf'"name":\s*{re.escape(encode(name))}', draft) for name in names):
            return "required"
        parts = (part for message in self.messages for part in message.parts)
        answered = {part.name for part in parts if isinstance(part, CallResult)}
        for name in names:
            if name in answered:  # An answer may well name the tool that it rests on.
                if f"{name}(" in draft:
                    return None
            elif _words(name.rpartition(".")[2]) in _words(draft):
                return None
        return "none"


def _words(text: str) -> str:
    return f" {' '.join(re.findall(_WORD, text.casefold()))} "
