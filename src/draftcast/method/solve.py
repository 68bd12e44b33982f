"""Draft-Conditioned Constrained Decoding: draft, project, select."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from draftcast.constraints.scanner import Path
from draftcast.method.confidence import appraised
from draftcast.method.draft import Draft
from draftcast.method.plan import Plan
from draftcast.method.projection import Projection, project, repair
from draftcast.method.run import Run
from draftcast.method.sampling import best_of
from draftcast.method.task import Task
from draftcast.record import Candidate
from draftcast.result import Result


async def solve(task: Task, plan: Plan, run: Run) -> Result[Any]:
    """Make up to K candidates, and select one."""
    return await best_of(plan.k, plan.select, partial(candidate, task, plan), run)


async def candidate(task: Task, plan: Plan, run: Run) -> Candidate[Any]:
    """Try the plan's cheap drafts first. The gate lets an output stand, or says what it doubts."""
    doubt, attempt = None, {}
    for drafter in plan.cheap:
        draft = await drafter.draft(task, run)
        gate = task.gate(draft, run)
        if doubt := await gate.before():
            break
        projection = await project(task, draft, run, gate)
        if not (doubt := projection.doubt):
            return await _finished(projection, {}, run)
        attempt = {one.path: one.text for one in projection.candidate.fields if one.is_whole}
        run.preview.withdraw(doubt.reason)

    drafter = next(drafter for drafter in plan.drafters if drafter.answers(doubt))
    draft = await drafter.draft(task, run)
    projection = await _repaired(await task.after(draft, run), draft, plan, run)
    if projection.lacks_value and (other := await task.fallback()):
        run.preview.withdraw("a required value is missing")
        projection = await _repaired(other, draft, plan, run)
    return await _finished(projection, attempt, run)


async def _repaired(task: Task, draft: Draft, plan: Plan, run: Run) -> Projection:
    if task.has_pictures and draft.text is not None:
        task = replace(task, seen=draft.answer)
    projection = await project(task, draft, run)
    for _ in range(plan.repairs):
        if not projection.complaint:
            break
        projection = await repair(projection, run)
    return projection


async def _finished(
    projection: Projection, attempt: Mapping[Path, str], run: Run
) -> Candidate[Any]:
    made, task, draft = projection.result(), projection.task, projection.draft
    return await asyncio.to_thread(appraised, made, task, draft, attempt, run.options)
