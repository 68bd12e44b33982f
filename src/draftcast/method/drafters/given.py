"""The caller's own draft."""

from dataclasses import dataclass

from draftcast.method.draft import Draft
from draftcast.method.drafters.drafter import Drafter
from draftcast.method.run import Run
from draftcast.method.task import Task


@dataclass(frozen=True)
class Given(Drafter):
    text: str

    async def draft(self, task: Task, run: Run) -> Draft:
        return Draft(task.asking(task.prompts.draft), self.text)
