"""Works on a user's constraint or file in worker processes, within limits of CPU time and memory.

Native code can overflow its stack, or run for ever while it holds the GIL, and only a process can
be stopped then. Functions, arguments and results are pickled. It guards against cost and crashes,
and is no security boundary: only our own functions run there.
"""

from draftcast.constraints.sandbox.budget import Budget, Limit, shared_budget
from draftcast.constraints.sandbox.pool import CHECKERS, MASKER
from draftcast.constraints.sandbox.process import Resident

__all__ = ["CHECKERS", "MASKER", "Budget", "Limit", "Resident", "shared_budget"]
