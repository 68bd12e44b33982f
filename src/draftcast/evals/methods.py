"""The methods under comparison. Each is a configuration of the public API."""

import itertools
import math
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from draftcast.constraints import InvalidValueError, compile_constraint
from draftcast.errors import ConstraintError, InputError, ModelError, OutputError
from draftcast.evals.problem import Problem, Verdict
from draftcast.evals.reading import read_reply
from draftcast.examples import in_writing
from draftcast.generator import Generator
from draftcast.messages import with_instruction
from draftcast.options import Options, read_options
from draftcast.prompts import Prompts, after_input, fill
from draftcast.result import Result
from draftcast.tools import Toolset
from draftcast.tools.prompted import as_text
from draftcast.usage import Usage

# In the order in which they run, so that each finds what it can reuse.
NAMES = ("prompted", "few-shot", "constrained", "dccd", "draft", "auto", "mass", "vote")
_UNDERLYING: dict[str, Literal["constrained", "auto"]] = {
    "constrained": "constrained",
    "auto": "auto",
}
_UNMASKED = ("prompted", "few-shot")
_SHOTS = 3
_DETAILS = ("confidence", "row_confidence", "review", "probabilities", "sources")


@dataclass(frozen=True)
class Contender:
    """A method under comparison, such as `dccd` or `vote@5`."""

    name: str
    k: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([\w-]+)(?:@([1-9]\d?))?", text.strip())
        if not found or found[1] not in NAMES:
            raise InputError(f"There is no method {text!r}. The methods are: {', '.join(NAMES)}.")
        method = cls(found[1], int(found[2] or 1))
        if (method.k > 1) != (method.name in ("mass", "vote")) and method.name != "constrained":
            raise InputError(
                "mass and vote need a K above 1, as in vote@5; only constrained may have one too."
            )
        read_options({"k": method.k})
        return method

    def __str__(self) -> str:
        return self.name if self.k == 1 else f"{self.name}@{self.k}"

    @property
    def order(self) -> tuple[int, int]:
        return NAMES.index(self.name), -self.k


def _options(method: Contender, given: Options) -> Options:
    options = read_options(given)
    if method.name in (*_UNMASKED, "constrained"):
        options["max_tokens"] += options["draft_tokens"]  # The same total.
    if method.name not in _UNMASKED:
        options["method"] = _UNDERLYING.get(method.name, "dccd")
        options["select"], options["k"] = "mass" if method.name == "mass" else "vote", method.k
    return options


async def check(
    generator: Generator, method: Contender, problems: Sequence[Problem], options: Options
) -> None:
    """Raise what every row would raise. A type that only some rows have is their own affair."""
    first = problems[0].output_type
    try:
        await generator.acheck(
            None if method.name in _UNMASKED else first, **_options(method, options)
        )
    except ConstraintError:
        if all(problem.output_type == first for problem in problems):
            raise


def is_input_error(record: dict[str, Any]) -> bool:
    """Whether the row could not be asked. A failure of the model's has its last attempt."""
    return "error" in record and "text" not in record


async def answer(
    generator: Generator, method: Contender, problems: Sequence[Problem], row: int, options: Options
) -> dict[str, Any]:
    """One row's outcome. It is right only if it is valid."""
    problem, options = problems[row], _options(method, options)
    constraint = compile_constraint(problem.output_type)
    try:
        if method.name in _UNMASKED:
            shots = _examples(problems, row) if method.name == "few-shot" else []
            result = read_reply(
                await generator.agenerate(_turns(shots, problem, options["prompts"]), **options),
                constraint,
            )
        else:
            result = await generator.agenerate(problem.prompt, constraint, **options)
    except OutputError as error:
        failure = {
            "error": str(error),
            "text": error.text,
            "draft": error.draft,
            "draft_truncated": error.draft_truncated,
            "usage": asdict(error.usage or Usage()),
        }
        return _with_draft({"valid": False, "right": False} | failure, method, problem)
    except ModelError:
        raise
    except InputError as error:
        return {
            "valid": False,
            "right": False,
            "error": str(error),
            "draft": None,
            "usage": asdict(Usage()),
        }
    verdict: Verdict = problem.judge(result.json_value)
    confidences = [
        c for name, c in result.confidence.items() if name.startswith(problem.answer_field)
    ]
    outcome = {
        "valid": True,
        **asdict(verdict),
        "text": result.text,
        "draft": result.draft,
        "tax": result.tax,
        "confidence": math.prod(confidences) if confidences else None,
        "agreement": result.agreement,
        "interventions": [done.kind for done in result.interventions],
        "usage": asdict(result.usage),
        "draft_truncated": result.draft_truncated,
        "details": {name: getattr(result, name) for name in _DETAILS},
        "signs": {one.pointer: one.signs for one in result.fields if one.signs},
    }
    return _with_draft(outcome, method, problem)


def _with_draft(outcome: dict[str, Any], method: Contender, problem: Problem) -> dict[str, Any]:
    if outcome["draft"] is not None and problem.judge_draft:
        outcome["draft_right"] = problem.judge_draft(outcome["draft"])
    if method.name != "draft":
        return outcome
    usage = outcome["usage"] | {"output_tokens": 0}
    return {
        "valid": None,
        "right": outcome.get("draft_right", False),
        "draft": outcome["draft"],
        "usage": usage,
    }


def _examples(problems: Sequence[Problem], row: int) -> list[Problem]:
    """The file's last rows that have a valid reference answer and do not give this one's away."""
    problem = problems[row]
    fit = (
        other
        for other in reversed(problems)
        if other.prompt != problem.prompt
        and (other.group is None or other.group != problem.group)
        and _system(other) == _system(problem)
        and gold_value(other)
    )
    return list(itertools.islice(fit, _SHOTS))


def _system(problem: Problem) -> list[str] | None:
    """A conversation has room for one, and it may hold what the row is about.

    None if a document cannot be read, so that its row is no example for the others.
    """
    with suppress(InputError):
        return [message.text for message in in_writing(problem.prompt) if message.role == "system"]
    return None


def gold_value(problem: Problem) -> Result[Any] | None:
    """The reference answer as a result, if it is valid under the problem's own constraint."""
    if problem.gold is not None:
        constraint, text = compile_constraint(problem.output_type), problem.gold.strip()
        with suppress(InvalidValueError):
            return Result(text=text, value=constraint.parse(text), is_json=constraint.is_json)
    return None


def _turns(shots: list[Problem], problem: Problem, prompts: Prompts) -> list[dict[str, str]]:
    turns: list[dict[str, str]] = []
    for shown in (*shots, problem):
        instruction = fill(after_input(prompts.constrained), compile_constraint(shown.output_type))
        messages = with_instruction(in_writing(shown.prompt), instruction)
        own = [{"role": m.role, "content": as_text(m)} for m in messages]
        # What all rows begin with, such as a task's own examples, is shown once.
        shared = sum(itertools.takewhile(bool, map(operator.eq, turns, own[:-1])))
        turns += [turn for turn in own[shared:] if turn["role"] != "system" or not turns]
        turns += [] if shown is problem else [{"role": "assistant", "content": str(shown.gold)}]
    if isinstance(constraint := compile_constraint(problem.output_type), Toolset):
        turns.insert(0, {"role": "system", "content": fill(prompts.tools, constraint)})
    return turns
