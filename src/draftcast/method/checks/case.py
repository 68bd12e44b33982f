"""One field, with all that the checks need to know about it."""

from dataclasses import dataclass
from decimal import Decimal

from draftcast.constraints.places import Place
from draftcast.engines.protocol import Intervention
from draftcast.method.draft import Draft
from draftcast.method.questions import Questions
from draftcast.method.task import Task
from draftcast.record import Field
from draftcast.values.source import Source


@dataclass(frozen=True)
class Case:
    field: Field
    place: Place
    task: Task
    draft: Draft
    questions: Questions
    override: Intervention | None  # What the engine knows of the mask's hand in this value.
    rejected: Field | None  # What stood here in an attempt that validation refused.
    has_copies: bool  # Whether some value of this output stands in the input.
    is_last_try: bool

    @property
    def source(self) -> Source:
        return self.task.source

    @property
    def may_be_absent(self) -> bool:
        return self.place.is_nullable or self.place.is_optional

    @property
    def name(self) -> str:
        """For a question."""
        keys = [step for step in self.field.path if isinstance(step, str)]
        name = f"`{'.'.join(keys[-2:])}`" if keys else "the answer"
        return f"{name} ({self.place.description[:200]})" if self.place.description else name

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

    async def is_extraction(self, *, surely: bool = False) -> bool:
        return await self.questions.purpose(surely=surely) == "extract"
