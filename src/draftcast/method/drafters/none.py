"""No draft: plain constrained decoding."""

from draftcast.method.draft import Draft
from draftcast.method.drafters.drafter import Drafter
from draftcast.method.run import Run
from draftcast.method.task import Task


class NoDraft(Drafter):
    async def draft(self, task: Task, run: Run) -> Draft:
        return Draft(task.asking(task.prompts.constrained), None)
