"""Judges whether a valid value is also the one that the input and the draft give.

A value that stands in the input mostly costs nothing to check. For any other, the model may be
asked a question. Only overrides need the model's own favourites, so the rest work on every engine.
"""

from draftcast.method.checks import absence, copies, kinds, lines, overrides
from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Verdict

_CHECKS = (
    overrides.laundered,
    absence.placeholder,
    copies.misspelt,
    copies.reformatted,
    copies.reworded,
    lines.misread,
    copies.ambiguous,
    copies.lost,
    overrides.bent,
    copies.misplaced,
    absence.unstated,
    absence.unwritten,
    absence.filled_in,
    absence.invented,
    kinds.miscast,
)


async def judge(case: Case) -> Verdict | None:
    """The first finding about a field. None lets it stand."""
    if verdict := await overrides.misfiled(case):
        return verdict
    if case.override:
        return await overrides.overridden(case, case.override)
    if len(case.place.labels) == 1 == len(case.place.shapes):
        return None  # A constant.
    for check in _CHECKS if case.task.is_in_writing else ():
        if verdict := await check(case):
            return verdict
    return None
