"""The paper's draft: the model works the answer out, step by step."""

from draftcast.method.draft import Draft
from draftcast.method.drafters.drafter import Drafter
from draftcast.method.run import Run
from draftcast.method.task import Task


class Worked(Drafter):
    async def draft(self, task: Task, run: Run) -> Draft:
        return await run.write_draft(task.asking(task.prompts.draft))
