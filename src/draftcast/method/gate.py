"""Decides whether an answer must be worked out in a draft.

A model is as sure of a wrong guess as of a right reading, so its confidence cannot tell. Two
things can: what it says when it is asked, and whether the values stand in the input.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import Array, Object
from draftcast.method.output import Output
from draftcast.method.questions import Questions, name_of
from draftcast.record import Field
from draftcast.values.numbers import NUMERAL, numbers_in
from draftcast.values.source import Source

_FIELDS_ASKED = 3  # In one output; each question costs about as much as a short answer.
_LABELS_SHOWN = 3  # Enough to tell a classification from a puzzle.
_DEEPEST = 3  # Objects around a lone answer. A schema may refer to itself.
_BEGINNING = 12  # Tokens of a long string after which it is judged.
_CALL = 0.75  # The least confidence for a tool call.


@dataclass(frozen=True)
class Doubt:
    reason: str
    needs_working: bool = True  # If not, reading the text once more will do.


@dataclass
class Gate:
    constraint: Constraint[Any]
    source: Source
    questions: Questions
    prior: Mapping[str, float] = field(default_factory=dict)  # As in `Draft`.
    has_evidence: bool = False  # Whether the input is passages that were chosen for the fields.
    _asked: set[Path] = field(default_factory=set)
    _open_tokens: int = 0

    async def before(self) -> Doubt | None:
        """A lone answer shows nothing by standing in the input, so its attempt need not be made."""
        path = self._lone_answer
        return None if path is None or self.prior else await self._ask(path)

    async def doubt(self, changed: list[Field], output: Output) -> Doubt | None:
        """Asked after each token, with the fields that it has changed."""
        for one in changed:
            self._open_tokens = 0 if one.is_whole else self._open_tokens + 1
            if not one.is_whole and self._open_tokens != _BEGINNING:
                continue
            value = one.value if one.is_whole else output.open_text.rpartition(" ")[0]
            if value in (None, "") or (self.source.holds(value) and not one.is_label):
                continue
            if one.is_label and self.has_evidence:
                continue  # Those quotes are its draft.
            if one.is_label and value in self._likest(one.path) and self.prior.get(value):
                continue  # The text resembles the label, so it was recognised and not deduced.
            if one.path == self._lone_answer and self._is_computed(one):
                return Doubt("the answer is a number that the input lacks")
            if doubt := await self._ask(one.path):
                return doubt
        return None

    async def after_fault(self, fault: str) -> Doubt:
        """Told to work on a mere reading, a model goes on to solve the task in the text."""
        return Doubt(fault, await self._ask(self._lone_answer or ()) is not None)

    async def _ask(self, path: Path) -> Doubt | None:
        keys = tuple(step for step in path if isinstance(step, str))
        if keys not in self._asked and len(self._asked) >= _FIELDS_ASKED:
            return None
        self._asked.add(keys)
        place = self.constraint.place(path)
        is_telling = place.description or path != self._lone_answer
        labels = self._likest(path)
        labels = [] if all(map(self.source.holds, labels)) else labels
        name = name_of(path, place) if is_telling else ""
        if await self.questions.needs_steps(name, labels) is False:
            return None
        return Doubt("the answer has to be worked out")

    def _likest(self, path: Path) -> list[str]:
        labels = [label for label in self.constraint.place(path).labels if isinstance(label, str)]
        known = set(labels)
        return ([label for label in self.prior if label in known] or labels)[:_LABELS_SHOWN]

    @cached_property
    def _lone_answer(self) -> Path | None:
        """Where the output's only value stands, if it has just one."""
        path: Path = ()
        for _ in range(_DEEPEST):
            place = self.constraint.place(path)
            objects = place.shapes_of(Object)
            if not objects and not place.shapes_of(Array):
                return path
            if len(place.shapes) > 1 or not objects or len(objects[0].properties) != 1:
                break
            path = (*path, *objects[0].properties)
        return None

    def _is_computed(self, one: Field) -> bool:
        return type(one.value) in (int, float) and not one.is_label and len(self.source.numbers) > 1


class GrammarGate(Gate):
    """A query or a command leaves the counting and comparing to whatever runs it.

    A request seldom says that its answer is one, but the attempt's beginning does.
    """

    _held: Doubt | None = None

    async def before(self) -> Doubt | None:
        self._held = await super().before()
        return None

    async def doubt(self, changed: list[Field], output: Output) -> Doubt | None:
        if not self._held or not (output.has_ended or len(output.tokens) >= _BEGINNING):
            return None
        held, self._held = self._held, None
        return None if await self.questions.is_code(output.text) else held


class CallGate(Gate):
    """Where the model may call a tool or reply, only an evident call stands without a draft.

    Under the mask small models call whatever they are asked, but waver over values that they have
    to invent. In a draft they often answer by themselves, or forget the second call.
    """

    _copies = False

    async def before(self) -> Doubt | None:
        return None

    async def doubt(self, changed: list[Field], output: Output) -> Doubt | None:
        for one in changed:
            if one.is_whole and one.path[2:3] == ("arguments",):
                self._copies |= self._is_copied(one.text.strip('"'))
            if one.path[:1] != ("calls",) or (one.chance or 0.0) < _CALL:
                return Doubt(f"the model is unsure of {one.pointer or 'the answer'}")
        if output.has_ended and not self._copies:
            return Doubt("the call takes nothing from the request")
        return None

    async def after_fault(self, fault: str) -> Doubt:
        return Doubt(fault)

    def _is_copied(self, text: str) -> bool:
        if numerals := NUMERAL.findall(text):
            return not any(self.source.numbers.isdisjoint(numbers_in(n)) for n in numerals)
        return len(text) > 1 and self.source.holds(text)
