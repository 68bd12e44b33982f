"""The methods, each a plan made of drafting strategies."""

from dataclasses import dataclass

from draftcast.method.drafters import Brief, Drafter, Given, NoDraft, Shortlist, Worked
from draftcast.method.run import Run
from draftcast.method.task import Task
from draftcast.options import Method, Rule, Scorer


@dataclass(frozen=True)
class Plan:
    cheap: tuple[Drafter, ...]  # Tried in turn; an output of theirs must pass the gate.
    drafters: tuple[Drafter, ...]  # The first that answers the gate's doubt has the last word.
    repairs: int
    k: int
    select: Rule | Scorer


_STRATEGIES: dict[Method, tuple[tuple[Drafter, ...], tuple[Drafter, ...]]] = {
    "constrained": ((), (NoDraft(),)),
    "dccd": ((), (Worked(),)),
    "auto": ((Shortlist(),), (Brief(), Worked())),
}


def make_plan(task: Task, run: Run) -> Plan:
    options = run.options
    cheap, drafters = _STRATEGIES[options["method"]]
    if options["draft"] is not None:
        cheap, drafters = (), (Given(options["draft"]),)
    can_gate = (
        options["k"] == 1
        and options["reasoning_effort"] not in ("high", "xhigh")
        # A separate projector is there to restate a better model's draft, not to answer for it.
        and run.projector is run.drafter
        and not task.has_pictures  # Their reading is the draft.
        and task.can_be_gated(run)
    )
    cheap = cheap if can_gate else ()
    return Plan(cheap, drafters, options["repairs"], options["k"], options["select"])
