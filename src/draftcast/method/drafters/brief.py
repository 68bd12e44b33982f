"""One sentence on what the text says. Told to work, a model would solve the task in the text."""

from draftcast.method.calculator import write_draft
from draftcast.method.draft import Draft
from draftcast.method.drafters.drafter import Drafter
from draftcast.method.gate import Doubt
from draftcast.method.run import Run
from draftcast.method.task import Task


class Brief(Drafter):
    async def draft(self, task: Task, run: Run) -> Draft:
        return await write_draft(task.asking(task.prompts.brief_draft), task.source, run)

    def answers(self, doubt: Doubt | None) -> bool:
        return doubt is not None and not doubt.needs_working
