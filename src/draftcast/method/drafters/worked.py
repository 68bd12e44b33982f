"""The paper's draft: the model works the answer out, step by step."""

from draftcast.constraints.shapes import Number, Object
from draftcast.method.calculator import write_draft
from draftcast.method.draft import Draft
from draftcast.method.drafters.drafter import Drafter
from draftcast.method.run import Run
from draftcast.method.task import Task
from draftcast.prompts import INPUT, Prompts

_LONG = 1000  # Characters.
_MERE_NAMES = ("answer", "result", "value", "output")  # Unlike `cents`, they ask for nothing.


class Worked(Drafter):
    async def draft(self, task: Task, run: Run) -> Draft:
        prompts = task.prompts
        # A caller who replaces only `draft` means it for every input.
        has_long = prompts.draft == Prompts.draft or prompts.long_draft != Prompts.long_draft
        template = prompts.long_draft if has_long and task.size > _LONG else prompts.draft
        template = prompts.picture_draft if task.has_pictures else template
        if template in (Prompts.draft, Prompts.long_draft) and _type_says_nothing(task):
            template = template.rpartition(INPUT)[2]  # Talk of a format only distracts.
        return await write_draft(task.asking(template), task.source, run)


def _type_says_nothing(task: Task) -> bool:
    """A bare number, or one of the options that the question lists."""
    place = task.constraint.place(())
    match place.shapes:
        case [Object(properties)] if len(properties) == 1 and not place.description:
            (key,) = properties
            place = task.constraint.place((key,)) if key.casefold() in _MERE_NAMES else place
    is_number = place.shapes in ([Number(integer=True)], [Number(integer=False)])
    is_listed = place.takes_only_labels and all(
        isinstance(label, str) and task.source.holds(label) for label in place.labels
    )
    return not place.description and (is_number or is_listed)
