"""What every drafting strategy does."""

from abc import ABC, abstractmethod

from draftcast.method.draft import Draft
from draftcast.method.gate import Doubt
from draftcast.method.run import Run
from draftcast.method.task import Task


class Drafter(ABC):
    """It keeps no state: one instance serves every call."""

    @abstractmethod
    async def draft(self, task: Task, run: Run) -> Draft: ...

    def answers(self, doubt: Doubt | None) -> bool:
        """Whether its draft can settle this doubt. None means that no attempt was made."""
        return True
