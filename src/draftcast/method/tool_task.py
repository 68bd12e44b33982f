"""Tasks in which the model may call tools."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from draftcast.constraints import Constraint
from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import encode
from draftcast.messages import CallResult, Messages, with_system
from draftcast.method.draft import Draft
from draftcast.method.drafted_value import first_valid, json_values
from draftcast.method.gate import CallGate, Gate
from draftcast.method.questions import Questions
from draftcast.method.run import Run
from draftcast.method.shots import Pool
from draftcast.method.task import Task
from draftcast.options import Options
from draftcast.prompts import Prompts, after_input, fill
from draftcast.tools import Toolset
from draftcast.values.source import Source

_WORD = r"[a-z0-9]+|[^\W_]"  # Some scripts put no blank between their own words and a name.


def make_task(
    conversation: Messages, constraint: Constraint[Any], pool: Pool, options: Options
) -> Task:
    """It may take a while, as the examples are ranked."""
    prompts, context = options["prompts"], options["validation_context"]
    messages = pool.shown_in(conversation, options["embedder"])
    if not isinstance(constraint, Toolset) or not constraint.offered:
        return Task(conversation, messages, constraint, prompts, context, pool)
    draft, project = prompts.tool_draft, prompts.tool_project
    # The tools are what requests share. With one system message, the stages share the history too.
    attempt = after_input(prompts.constrained)
    drafts = dict.fromkeys(["draft", "long_draft", "brief_draft", "picture_draft"], draft)
    own = replace(prompts, constrained=attempt, project=project, **drafts)
    shown = with_system(messages, after=fill(prompts.tools, constraint))
    if constraint.spec.choice == "auto":
        return CallOrReply(
            conversation, shown, constraint, own, context, pool, reply_prompts=prompts
        )
    return CallTask(conversation, shown, constraint, own, context, pool)


class CallTask(Task):
    def is_argument(self, path: Path) -> bool:
        return path[:1] == ("calls",)

    def dispensable(self, path: Path) -> Path | None:
        """A later call may be waiting for the result of an earlier one."""
        return path[:2] if self.is_argument(path) and path[1:2] > (0,) else None

    def stated_in(self, draft: str, projected: str) -> list[str]:
        """A draft may restate a call, or correct it in a later one to the same tool.

        A correction shows in a projection which has only the later, since one that merely forgets
        a call keeps the first.
        """
        calls: list[Any] = []
        latest: list[Any] = []
        for own in _calls_in(draft):
            new = [call for call in own if call not in calls]
            names = [call["name"] for call in new]
            calls += new
            latest = [call for call in latest if call in own or call["name"] not in names] + new
        if not calls:
            return super().stated_in(draft, projected)
        made = next(_calls_in(projected), [])
        is_corrected = latest != calls and sorted(map(encode, made)) == sorted(map(encode, latest))
        return [encode({"calls": made if is_corrected else calls})]


@dataclass(frozen=True, kw_only=True)
class CallOrReply(CallTask):
    constraint: Toolset = field(kw_only=False)
    reply_prompts: Prompts

    def can_be_gated(self, run: Run) -> bool:
        """A model that has just been given a result is as sure of the same call as before."""
        has_result = any(isinstance(part, CallResult) for part in self.messages[-1].parts)
        return run.projector.profile.logprobs and not has_result

    def gate(self, draft: Draft, run: Run) -> Gate:
        questions = Questions(self.conversation, run)
        return CallGate(self.constraint, Source(self.messages[-1].text), questions)

    async def after(self, draft: Draft, run: Run) -> Task:
        """Left to choose again, small models call after drafting an answer, and the reverse."""
        if not draft.answer or not (choice := self._choice_in(draft.answer)):
            return self
        questions = Questions(self.conversation, run)
        if choice == "none" and await questions.needs_a_tool(draft):
            return self  # It asks for one in words of its own.
        if choice == "required" and await self._is_reflex(draft.answer, questions):
            choice = "none"
        return await self._limited_to(choice)

    async def fallback(self) -> Task:
        """A reply can ask for the argument."""
        return await self._limited_to("none")

    async def _limited_to(self, choice: Literal["required", "none"]) -> Task:
        tools = await asyncio.to_thread(self.constraint.limited_to, choice)
        kind, prompts = (Task, self.reply_prompts) if choice == "none" else (CallTask, self.prompts)
        return kind(self.conversation, self.messages, tools, prompts, self.context, self.pool)

    async def _is_reflex(self, draft: str, questions: Questions) -> bool:
        """A model begins a call to any tool on offer, and then has no arguments to give it.

        Made valid, that call would have invented ones. The model's word on a tool is not enough
        alone, as it misses how a step serves a larger task.
        """
        if sum(message.role != "system" for message in self.conversation) > 1:
            return False  # The question shows only the last message.
        stated = [encode({"calls": own}) for own in _calls_in(draft)]
        if await asyncio.to_thread(first_valid, stated, self.constraint, self.context):
            return False
        for name in self._called_in(draft):
            if await questions.helps(name, self.constraint.offered[name].description) is not False:
                return False
        return True

    def _called_in(self, draft: str) -> list[str]:
        names = self.constraint.offered
        return [name for name in names if re.search(rf'"name":\s*{re.escape(encode(name))}', draft)]

    def _choice_in(self, draft: str) -> Literal["required", "none"] | None:
        if self._called_in(draft):
            return "required"
        parts = (part for message in self.conversation for part in message.parts)
        answered = {part.name for part in parts if isinstance(part, CallResult)}
        for name in self.constraint.offered:
            if name in answered:  # An answer may well name the tool that it rests on.
                if f"{name}(" in draft:
                    return None
            elif _words(name.rpartition(".")[2]) in _words(draft):
                return None
        return "none"


def _calls_in(draft: str) -> Iterator[list[Any]]:
    """In groups that prose parts. Models write them in our form, or one by one, or as a list."""
    group: list[Any] = []
    end = 0
    for value, text, _ in json_values(draft):
        start = draft.index(text, end)
        if group and re.search(r"[^\W\d]", draft[end:start].replace("```json", "")):
            yield group
            group = []
        listed = value.get("calls", [value]) if isinstance(value, dict) else value
        if isinstance(listed, list):
            group += [call for call in listed if _is_call(call) and call not in group]
        end = start + len(text)
    if group:
        yield group


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"name", "arguments"}


def _words(text: str) -> str:
    return f" {' '.join(re.findall(_WORD, text.casefold()))} "
