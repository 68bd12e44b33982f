"""Closed questions to the model about its own task, where an output leaves a doubt."""

import asyncio
from collections.abc import Hashable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from draftcast.constraints import Choice, Constraint, compile_constraint
from draftcast.constraints.places import Place
from draftcast.constraints.quoting import held_to
from draftcast.constraints.scanner import Path
from draftcast.documents.excerpt import is_passages
from draftcast.engines.protocol import Engine, Generation, Projecting, Sampling
from draftcast.errors import InputError
from draftcast.messages import Message, Messages, with_instruction
from draftcast.method.draft import Draft
from draftcast.method.output import Output
from draftcast.method.request_kinds import (
    EFFORT,
    FIT,
    NOTATION,
    PURPOSE,
    SPELLING,
    USE,
    is_sorting,
    to_sort,
)
from draftcast.method.run import Answer, Run
from draftcast.record import Field

T = TypeVar("T")
Purpose = Literal["extract", "answer", "invent"]

_BUDGET = 64
_YES_OR_NO = {"yes": True, "Yes": True, "no": False, "No": False}
_PURPOSES: dict[str, Purpose] = {"extract": "extract", "answer": "answer", "invent": "invent"}
# The least confidence for answers that a small model leans towards, and that would cost a right
# value: a question of knowledge passes for extraction, a field to reformat for one to copy, and a
# formula for code.
_EVEN, _LIKELY, _CLEARLY, _SURELY, _VERY_SURELY = 0.5, 0.75, 0.85, 0.9, 0.95
# Each part of each long document gets the same questions about its request.
_SORTED: WeakKeyDictionary[Engine, dict[Hashable, Field | None]] = WeakKeyDictionary()
_MOST_SORTED = 256


@dataclass(frozen=True)
class Questions:
    """Each answer is None where the model gives none of those on offer."""

    messages: Messages  # Without our instructions, which would suggest an answer.
    run: Run

    async def purpose(self, *, surely: bool = False) -> Purpose | None:
        return await self._choose(to_sort(PURPOSE, self.messages), _PURPOSES, _SURELY * surely)

    async def needs_steps(self, name: str, labels: Sequence[str]) -> bool | None:
        notes = {"Field": name, "Labels": ", ".join(labels)[:120]}
        addition = "".join(f"\n{key}: {note}" for key, note in notes.items() if note)
        asked = to_sort(EFFORT, self.messages, addition)
        return await self._choose(asked, {"steps": True, "direct": False})

    async def is_code(self, beginning: str) -> bool | None:
        asked = (*NOTATION, Message.of("user", f"Text: {' '.join(beginning.split())[:60]}"))
        return await self._choose(asked, {"code": True, "answer": False}, _VERY_SURELY)

    async def is_given(self, name: str) -> bool | None:
        return await self._whether(f"Does the text above give {name}?")

    async def is_stated(self, name: str) -> bool | None:
        return await self._whether(
            f"Does the text above say in so many words that this is so: {name}?"
        )

    async def applies(self, name: str, value: str) -> bool | None:
        return await self._whether(
            f"Going by the text above, is {value} right for {name}?", _SURELY
        )

    async def is_to_be_copied(self, name: str, *, surely: bool) -> bool | None:
        asked = to_sort(SPELLING, self.messages, f"\nField: {name}")
        return await self._choose(asked, {"copy": True, "change": False}, _VERY_SURELY * surely)

    async def fits(self, name: str, value: str) -> bool | None:
        """The text is left out: in it, the model would only repeat its mistake."""
        asked = (*FIT, Message.of("user", f"Field: {name}\nValue: {value}"))
        return await self._choose(asked, {"yes": True, "no": False}, _CLEARLY)

    async def helps(self, tool: str, description: str) -> bool | None:
        named = f"{tool} ({' '.join(description.split())[:200]})" if description else tool
        asked = to_sort(USE, self.messages, f"\nTool: {named}")
        return await self._choose(asked, {"yes": True, "no": False}, _SURELY)

    async def means(self, wanted: str, written: str) -> bool | None:
        return await self._whether(f"Here, does {wanted} mean exactly the same as {written}?")

    async def needs_a_tool(self, draft: Draft) -> bool | None:
        question = "Did you just say that you have to call a tool? Reply with one word: yes or no."
        return await self._choose(self._after(draft, question), _YES_OR_NO, _LIKELY)

    async def which(self, question: str, options: Mapping[str, T], draft: Draft) -> T | None:
        instruction = f"{question} Reply with only one of these: {'; '.join(options)}"
        return await self._choose(self._after(draft, instruction), options)

    async def number(self, name: str) -> Decimal | None:
        """What the text gives, to a model that knows of no bounds."""
        question = f"What does the text above give for {name}? Reply with only that number."
        asked = with_instruction(self.messages, question)
        reply = await self._reply(asked, compile_constraint(float))
        return Decimal(reply.text) if reply and type(reply.value) in (int, float) else None

    async def line_that_gives(self, name: str, lines: list[str], draft: Draft) -> str | None:
        """Asked in the attempt's own turn, which is still in the cache, and so as JSON."""
        question = (
            f'Reply with only this JSON: {{"line": the whole line of the text that gives {name}}}'
        )
        schema = {"type": "object", "properties": {"line": {"enum": lines}}, "required": ["line"]}
        constraint = await asyncio.to_thread(compile_constraint, schema)
        reply = await self._reply(with_instruction(draft.request, question), constraint)
        is_sure = reply and reply.value in lines and (reply.chance or 0.0) >= _EVEN
        return str(reply.value) if reply and is_sure else None

    async def words_that_give(self, name: str, text: str, draft: Draft) -> str | None:
        """The mask keeps the model to the text, where it would reword."""
        question = f'Reply with only this JSON: {{"words": the words of the text that give {name}}}'
        words = {"type": "string", "x-quote": True}
        schema = {"type": "object", "properties": {"words": words}, "required": ["words"]}
        constraint = await asyncio.to_thread(lambda: held_to(compile_constraint(schema), text))
        reply = await self._reply(with_instruction(draft.request, question), constraint)
        return reply.value.strip() if reply and isinstance(reply.value, str) else None

    def _after(self, draft: Draft, question: str) -> Messages:
        if draft.text is None:
            return with_instruction(self.messages, question)
        drafted = Message.of("assistant", draft.text, draft.state)
        return (*draft.request, drafted, Message.of("user", question))

    async def _whether(self, question: str, least: float = 0.0) -> bool | None:
        instruction = f"Do not answer yet. {question} Reply with one word: yes or no."
        return await self._choose(with_instruction(self.messages, instruction), _YES_OR_NO, least)

    async def _choose(
        self, messages: Messages, options: Mapping[str, T], least: float = 0.0
    ) -> T | None:
        reply = await self._reply(messages, compile_constraint(Choice(options)))
        return options.get(reply.text) if reply and (reply.chance or 1.0) >= least else None

    async def _reply(self, messages: Messages, constraint: Constraint[Any]) -> Field | None:
        """The drafter is asked, as it is the better model. Candidates share its answers."""
        key = (*(message.text for message in messages), constraint.source)
        if is_sorting(messages) and any(map(is_passages, self.messages[-1].parts)):
            known = _SORTED.setdefault(self.run.drafter, {})
            if (own := (self.run.options["cache_salt"], key)) in known:
                return known[own]
            reply = await self._once(key, messages, constraint)
            if len(known) > _MOST_SORTED:
                known.clear()
            known[own] = reply
            return reply
        return await self._once(key, messages, constraint)

    async def _once(
        self, key: tuple[str, ...], messages: Messages, constraint: Constraint[Any]
    ) -> Field | None:
        answer = self.run.answers.setdefault(key, Answer())
        async with answer.lock:
            if not answer.is_known:
                answer.reply, answer.is_known = await self._generate(messages, constraint), True
        return answer.reply

    async def _generate(self, messages: Messages, constraint: Constraint[Any]) -> Field | None:
        request = self.run.request(messages, Projecting(constraint, mend=not constraint.has_quotes))
        request = replace(request, max_tokens=_BUDGET, sampling=Sampling())
        if is_sorting(messages):  # All but the last message is our own text.
            request = replace(request, ends_in_excerpt=True, lasting=len(messages) - 1)
        for engine in dict.fromkeys([self.run.drafter, self.run.projector]):
            try:
                async with aclosing(self.run.stream(engine, request)) as events:
                    (reply,) = [event async for event in events if isinstance(event, Generation)]
            except InputError:
                continue  # It has no room, or it is an API that only drafts and takes no mask.
            is_forced = any(done.kind == "overridden" for done in reply.interventions)
            fields = Output(constraint, reply.tokens).fields
            return None if is_forced or reply.finish != "stop" else next(iter(fields), None)
        return None


def name_of(path: Path, place: Place) -> str:
    """A field, as a question speaks of it."""
    keys = [step for step in path if isinstance(step, str)]
    name = f"`{'.'.join(keys[-2:])}`" if keys else "the answer"
    return f"{name} ({place.description[:200]})" if place.description else name
