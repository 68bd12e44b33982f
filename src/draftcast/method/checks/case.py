"""One field, with all that the checks need to know about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from draftcast.constraints.places import Place
from draftcast.engines.protocol import Intervention
from draftcast.method.draft import Draft
from draftcast.method.questions import Questions, name_of
from draftcast.method.task import Task
from draftcast.record import Field
from draftcast.values.source import Source


@dataclass(frozen=True)
class Case:
    field: Field
    place: Place
    fields: Sequence[Field]  # All of the output's.
    task: Task
    draft: Draft
    questions: Questions
    override: Intervention | None  # What the engine knows of the mask's hand in this value.
    rejected: Field | None  # What stood here in an attempt that validation refused.
    bent: Field | None  # The whole value of an optional key around it that the mask chose.
    has_copies: bool  # Whether some value of this output stands in the input.
    is_last_try: bool

    @property
    def source(self) -> Source:
        return self.task.source

    @property
    def with_draft(self) -> Source:
        return Source(f"{self.source.text}\n{self.draft.text}") if self.draft.text else self.source

    @property
    def may_be_absent(self) -> bool:
        return self.place.is_nullable or self.place.is_optional

    @property
    def name(self) -> str:
        return name_of(self.field.path, self.place)

    @property
    def text(self) -> str | None:
        """The value, if it is a string of the model's own wording."""
        value = self.field.value
        return value if isinstance(value, str) and not self.field.is_label else None

    @property
    def number(self) -> Decimal | None:
        """The value without its sign, if it is a number of the model's own."""
        is_number = type(self.field.value) in (int, float) and not self.field.is_label
        return Decimal(self.field.text).copy_abs() if is_number else None

    def draws_on_input(self, text: str) -> bool:
        return any(map(self.source.holds, re.findall(r"[^\W\d_]{3,}|\d+", text)))

    async def is_extraction(self, *, surely: bool = False) -> bool:
        return await self.questions.purpose(surely=surely) == "extract"

    @property
    def is_shown_as_copy(self) -> bool | None:
        """What the caller's examples say, if they say anything."""
        return self.task.pool.is_copied(self.field.path)

    async def is_to_be_copied(self, *, surely: bool, from_input: bool) -> bool:
        """With `from_input`, the request as a whole must also be one to extract."""
        if (shown := self.is_shown_as_copy) is not None:
            return shown
        is_copy = await self.questions.is_to_be_copied(self.name, surely=surely)
        return bool(is_copy) and (not from_input or await self.is_extraction(surely=surely))
