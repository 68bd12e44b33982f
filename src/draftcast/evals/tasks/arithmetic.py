"""GSM8K and MATH-500, judged by math-verify."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from math_verify import parse, verify

from draftcast.evals.problem import Problem, Verdict
from draftcast.evals.tasks.expressions import stated

_NUMBER = re.compile(r"(?:(?<!\S)-\$?)?\d+(?:,\d{3})*(?:[./]\d+)?")


def gsm8k(row: dict[str, Any], *, steps: bool) -> Problem:
    working, _, answer = row["answer"].rpartition("####")
    answer = answer.strip().replace(",", "")
    if not re.fullmatch(r"-?\d+", answer):
        raise TypeError("its answer does not end in #### and an integer")
    lines = re.sub(r"<<.*?>>", "", working).strip().splitlines()
    gold = {"steps": lines, "answer": answer} if steps else {"answer": int(answer)}
    return _problem(row["question"], gold, partial(_conclusion, row["question"]))


def _conclusion(question: str, draft: str) -> str:
    """The last new number of the last sentence that has any, or else the whole draft.

    Left to itself, math-verify reads "So she eats 7 dozen in 4 weeks" as 4.
    """
    sentences = [text for text in re.split(r"\n|(?<=[.!?]) ", draft) if _NUMBER.search(text)]
    given = _NUMBER.findall(question)
    new = [number for number in _NUMBER.findall("".join(sentences[-1:])) if number not in given]
    return new[-1].replace("$", "") if new and "\\boxed" not in draft else draft


def math500(row: dict[str, Any], *, steps: bool) -> Problem:
    lines = {"steps": re.split(r"(?<=[.$])\s{2,}", row["solution"])} if steps else {}
    return _problem(row["problem"], lines | {"answer": row["answer"]})


def _problem(
    question: str, gold: dict[str, Any], conclusion: Callable[[str], str] = str
) -> Problem:
    properties = {
        "steps": {"type": "array", "items": {"type": "string"}},
        "answer": {"type": "string" if isinstance(gold["answer"], str) else "number"},
    }
    schema = {
        "type": "object",
        "properties": {key: properties[key] for key in gold},
        "required": list(gold),
    }

    def is_right(text: str) -> bool:
        return bool(verify(parse(f"\\boxed{{{gold['answer']}}}"), parse(text)))

    def judge(value: dict[str, Any]) -> Verdict:
        answer = value["answer"]
        if not isinstance(answer, str):
            return Verdict(Decimal(repr(answer)) == Decimal(gold["answer"]))
        boxed = answer if "\\boxed" in answer else f"\\boxed{{{stated(answer, question)}}}"
        return Verdict(answer == gold["answer"] or is_right(boxed))

    return Problem(
        question,
        schema,
        judge,
        json.dumps(gold, ensure_ascii=False),
        lambda draft: is_right(conclusion(draft)),
        "/answer",
    )
