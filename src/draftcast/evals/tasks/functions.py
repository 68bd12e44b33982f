"""BFCL: the right calls, or none, with each argument one of its accepted values."""

import json
import re
from pathlib import Path
from typing import Any

from draftcast.constraints import pointer
from draftcast.errors import InputError
from draftcast.evals.download import download, github
from draftcast.evals.problem import Problem, Verdict
from draftcast.rows import read_rows
from draftcast.tools import Tools

_SOURCE = "ShishirPatil/gorilla", "6ea57973c7a6097fd7c5915698c54c17c5b1b6c8"
_FOLDER = "berkeley-function-call-leaderboard/bfcl_eval/data"
_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_OMITTED = ""


def fetch(category: str) -> Path:
    file = f"BFCL_v4_{category}.json"
    questions = download(github(*_SOURCE, f"{_FOLDER}/{file}"))
    if category != "irrelevance":
        answers = questions.parent / "possible_answer" / questions.name
        answers.parent.mkdir(exist_ok=True)
        answers.write_bytes(
            download(github(*_SOURCE, f"{_FOLDER}/possible_answer/{file}")).read_bytes()
        )
    return questions


def read_answers(questions: Path) -> dict[str, dict[str, Any]]:
    path = questions.parent / "possible_answer" / questions.name
    if not path.is_file():
        raise InputError(f"BFCL's answers must lie beside its questions, in {path}.")
    return {str(row.id): row.fields() for row in read_rows(path)}


def problem(row: dict[str, Any]) -> Problem:
    if len(row["function"]) != 1 or len(row["ground_truth"]) != 1:
        raise InputError("it must have one function and one call")
    function = row["function"][0]
    accepted = row["ground_truth"][0][function["name"]]
    purpose = f"the arguments for {function['name']}: {function['description']}"
    schema = _schema(function["parameters"]) | {"description": purpose}

    def judge(value: dict[str, Any]) -> Verdict:
        fields = {pointer([key]): _accepts_member(accepted, value, key) for key in accepted | value}
        return Verdict(all(fields.values()), fields)

    return Problem(
        row["question"][0], schema, judge, json.dumps(_example(accepted), ensure_ascii=False)
    )


def tools_problem(row: dict[str, Any]) -> Problem:
    """The model is free to reply, and to make any number of calls, in any order."""
    tools = [f | {"parameters": _schema(f["parameters"])} for f in row["function"]]
    expected = [call for calls in row["ground_truth"] for call in calls.items()]
    calls = [{"name": name, "arguments": _example(accepted)} for name, accepted in expected]
    gold = {"calls": calls} if calls else {"reply": "No tool does that."}
    return Problem(
        row["question"][0],
        Tools(tools),
        lambda value: Verdict(_pairs_off(expected, value.get("calls", []))),
        json.dumps(gold, ensure_ascii=False),
    )


def irrelevance_problem(row: dict[str, Any]) -> Problem:
    return tools_problem(row | {"ground_truth": []})


def _pairs_off(expected: list[tuple[str, Any]], calls: list[dict[str, Any]]) -> bool:
    if not expected or len(expected) != len(calls):
        return len(expected) == len(calls)
    (name, accepted), *others = expected
    return any(
        call["name"] == name
        and call not in calls[:index]
        and _matches(accepted, call["arguments"])
        and _pairs_off(others, calls[:index] + calls[index + 1 :])
        for index, call in enumerate(calls)
    )


def _schema(parameter: dict[str, Any]) -> dict[str, Any]:
    schema = dict(parameter)
    if (kind := schema.pop("type", "any")) != "any":
        schema["type"] = _TYPES.get(kind, kind)
    if "properties" in schema:
        schema["properties"] = {key: _schema(child) for key, child in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _schema(schema["items"])
    return schema


def _accepts_member(accepted: dict[str, list[Any]], value: dict[str, Any], key: str) -> bool:
    options = accepted.get(key, [])
    return (
        any(_matches(option, value[key]) for option in options)
        if key in value
        else _OMITTED in options
    )


def _matches(option: Any, value: Any) -> bool:
    if isinstance(option, dict) and isinstance(value, dict):
        return all(_accepts_member(option, value, key) for key in option | value)
    if isinstance(option, list) and isinstance(value, list):
        return len(option) == len(value) and all(map(_matches, option, value))
    if isinstance(option, str) and isinstance(value, str):
        return _standard(option) == _standard(value)
    return bool(option == value) and isinstance(option, bool) == isinstance(value, bool)


def _standard(text: str) -> str:
    """The leaderboard ignores case, blanks and some punctuation."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def _example(option: Any) -> Any:
    if isinstance(option, dict):
        return {
            key: _example(options[0])
            for key, options in option.items()
            if options[:1] not in ([], [_OMITTED])
        }
    return list(map(_example, option)) if isinstance(option, list) else option
