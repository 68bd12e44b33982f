"""Copied words that are not the kind of thing that their field asks for.

A small model puts a value in the first field that might take it, as a time in `date`. Asked
whether it fits there, the model also says no to many a rare name. So a no counts only with a second
sign: an empty field that the value does fit, or the model's own doubt as it wrote.
"""

from draftcast.method.checks.case import Case
from draftcast.method.checks.verdicts import Absent, Move, Verdict
from draftcast.method.questions import name_of
from draftcast.record import Field

# In parameters. Smaller models answer poorly, and for larger ones no gain has been measured.
_SIZES = range(10**9, 5 * 10**9)
_MOST_FIELDS = 16
_LONGEST = 80  # Characters.
_DOUBTFUL = 0.8


async def miscast(case: Case) -> Verdict | None:
    field, text, questions = case.field, case.text, case.questions
    if not text or len(text) > _LONGEST or not case.may_be_absent or not _is_worth_asking(case):
        return None
    others = [one for one in case.fields if _could_take(one, case)]
    is_doubtful = bool(case.place.description) and (field.chance or 1.0) < _DOUBTFUL
    if not (others or is_doubtful) or await questions.fits(case.name, text) is not False:
        return None
    verdict = Absent(f"the model doubts that {field.text} belongs there") if is_doubtful else None
    for other in others:
        name = name_of(other.path, case.task.constraint.place(other.path))
        if await questions.fits(name, text):
            verdict = Move(
                f"the model says that {field.text} belongs in {other.pointer}", other.path
            )
            break
    return verdict if verdict and await case.is_extraction() else None


def _is_worth_asking(case: Case) -> bool:
    """Examples show what belongs where, and in a list or a long document it would cost too much."""
    task, path = case.task, case.field.path
    is_small = (case.questions.run.drafter.profile.parameters or 0) in _SIZES
    is_form = len(case.fields) <= _MOST_FIELDS and all(isinstance(step, str) for step in path)
    is_alone = not task.pool.shots and not task.has_passages
    return is_small and is_form and is_alone and task.source.holds(case.field.value)


def _could_take(other: Field, case: Case) -> bool:
    field = case.field
    is_beside = other.path != field.path and other.path[:-1] == field.path[:-1]
    is_free = is_beside and other.value in (None, field.value)
    return is_free and case.task.constraint.place(other.path).takes_any_text
