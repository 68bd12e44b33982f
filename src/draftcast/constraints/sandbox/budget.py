"""How much CPU time some work may take. Wall time would refuse work on a busy machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from draftcast.errors import ConstraintError, InputError


@dataclass(frozen=True)
class Limit:
    work: str  # The subject of "... takes more than".
    seconds: float
    advice: str
    refill: float = 0.0  # Seconds that each further item earns, such as a token or a tool.

    def refusal(self, cause: str) -> InputError:
        return ConstraintError(f"The constraint is too complex: {self.work} {cause}. {self.advice}")

    def overrun(self) -> InputError:
        return self.refusal(f"takes more than {self.seconds:.3g} s of CPU time")


class Budget:
    """A token bucket of CPU seconds, so that many slow calls are refused as one long call is."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self.seconds = limit.seconds
        self.lost_workers = 0

    @staticmethod
    def of(limit: Limit) -> "Budget":
        """The shared one, refilled for one more item, if there is one; else a new one."""
        budget = _shared.get()
        if not budget or budget.limit is not limit:
            return Budget(limit)
        budget.refill()
        return budget

    def refill(self) -> None:
        self.seconds = min(self.limit.seconds, self.seconds + self.limit.refill)


_shared: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def shared_budget(limit: Limit) -> Iterator[None]:
    """All work under this limit within the block draws on one budget."""
    token = _shared.set(Budget.of(limit))
    try:
        yield
    finally:
        _shared.reset(token)
