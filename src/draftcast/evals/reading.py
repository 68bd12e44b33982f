"""Reads an unconstrained reply as a careful user would: past a thought, a fence or chat."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError
from draftcast.constraints.shapes import Array, Object
from draftcast.errors import OutputError
from draftcast.result import Result
from draftcast.values.replies import answer_of, bracketed, fenced_blocks

_LEAD_IN = re.compile(r"^|:\**\s|\bis\s")


def read_reply(reply: Result[Any], constraint: Constraint[Any]) -> Result[Any]:
    """Chat that offers two valid values gives neither."""
    problems = ["it was cut off"]

    def valid(readings: Iterable[str]) -> Iterator[Result[Any]]:
        for reading in dict.fromkeys(() if reply.truncated else readings):
            try:
                value = constraint.parse(reading)
            except InvalidValueError as invalid:
                problems.append(str(invalid))
            else:
                yield replace(reply, value=value, text=reading, is_json=constraint.is_json)

    text = answer_of(reply.text)
    readings = [text, *(block.strip() for block in fenced_blocks(text))]
    if constraint.is_json:
        readings += re.findall(r"\{.*\}|\[.*\]", text, re.DOTALL)
    if result := next(valid(readings), None):
        return result
    problem = problems[-1]
    if len(found := list(valid(_in_chat(text, constraint)))) == 1:
        return found[0]
    problem = "it gives several values" if found else problem
    error = OutputError(f"The reply is not valid: {problem}", text=reply.text)
    error.usage = reply.usage
    raise error


def _in_chat(text: str, constraint: Constraint[Any]) -> Iterable[str]:
    place = constraint.place(())
    if any(isinstance(shape, Object | Array) for shape in place.shapes):
        return bracketed(text)
    if constraint.kind == "grammar":  # One line of a program may be a whole, other program.
        return ()
    marks = " *`" if constraint.is_json else " *`\"'"
    return (
        line[lead.end() :].strip(marks).removesuffix(".").strip(marks)
        for line in text.splitlines()
        for lead in _LEAD_IN.finditer(line)
    )
