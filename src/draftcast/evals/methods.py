"""The methods under comparison. Each is a configuration of the public API."""

import itertools
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from draftcast.constraints import Constraint, InvalidValueError, compile_constraint
from draftcast.errors import InputError, OutputError, PromptTooLongError
from draftcast.evals.problem import Problem, Verdict
from draftcast.examples import in_writing
from draftcast.generator import Generator
from draftcast.messages import with_instruction
from draftcast.options import Options, read_options
from draftcast.prompts import Prompts, after_input, fill
from draftcast.result import Result
from draftcast.tools import Toolset
from draftcast.tools.prompted import as_text
from draftcast.usage import Usage
from draftcast.values.replies import answer_of, fenced_blocks

# In the order in which they run, so that each finds what it can reuse.
NAMES = ("prompted", "few-shot", "constrained", "dccd", "draft", "auto", "mass", "vote")
_UNDERLYING: dict[str, Literal["constrained", "auto"]] = {
    "constrained": "constrained",
    "auto": "auto",
}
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


async def answer(
    generator: Generator, method: Contender, problems: Sequence[Problem], row: int, options: Options
) -> dict[str, Any]:
    """One row's outcome. It is right only if it is valid."""
    problem, options = problems[row], read_options(options)
    constraint = compile_constraint(problem.output_type)
    if method.name in ("prompted", "few-shot", "constrained"):
        options["max_tokens"] += options["draft_tokens"]  # The same total.
    try:
        if method.name in ("prompted", "few-shot"):
            shots = _examples(problems, row) if method.name == "few-shot" else []
            result = _read_reply(
                await generator.agenerate(_turns(shots, problem, options["prompts"]), **options),
                constraint,
            )
        else:
            options["method"] = _UNDERLYING.get(method.name, "dccd")
            options["select"], options["k"] = "mass" if method.name == "mass" else "vote", method.k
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
    except PromptTooLongError as error:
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
        "right": outcome["draft_right"],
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


def _system(problem: Problem) -> list[str]:
    """A conversation has room for one, and it may hold what the row is about."""
    return [message.text for message in in_writing(problem.prompt) if message.role == "system"]


def gold_value(problem: Problem) -> Result[Any] | None:
    """The reference answer as a result, if it is valid under the problem's own constraint."""
    try:
        return (
            _read_reply(
                Result(text=problem.gold, value=None), compile_constraint(problem.output_type)
            )
            if problem.gold is not None
            else None
        )
    except OutputError:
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


def _read_reply(reply: Result[Any], constraint: Constraint[Any]) -> Result[Any]:
    """Read an unconstrained reply as a careful user would: past a thought, a fence or chat."""
    text = answer_of(reply.text)
    readings = [text, *(block.strip() for block in fenced_blocks(text))]
    if constraint.is_json:
        readings += re.findall(r"\{.*\}|\[.*\]", text, re.DOTALL)
    problem = "it was cut off"
    for reading in [] if reply.truncated else readings:
        try:
            return replace(
                reply,
                value=constraint.parse(reading),
                text=reading,
                is_json=constraint.is_json,
            )
        except InvalidValueError as invalid:
            problem = str(invalid)
    error = OutputError(f"The reply is not valid: {problem}", text=reply.text)
    error.usage = reply.usage
    raise error
