"""Finds the value that a draft already holds."""

import json
import re
from collections.abc import Iterator
from typing import Any

from draftcast.constraints import Constraint, InvalidValueError, Scanner
from draftcast.values.replies import bracketed, fenced_blocks

_OPENING = re.compile(r'\{\s*"|\[')
_LEAD_IN = re.compile(r"(?:^|[\n:=]|\b(?:is|are))[ *`]*\Z")
_LIKE_JSON = re.compile(r'\{|\[\s*[\[{"]')  # Prose has square brackets too.
_MOST_OPENINGS = 200


def json_values(text: str) -> Iterator[tuple[Any, str, bool]]:
    """Each outermost object or list, its text, and whether it is set apart from the prose."""
    decoder, end = json.JSONDecoder(), 0
    for opening, _ in zip(_OPENING.finditer(text), range(_MOST_OPENINGS), strict=False):
        if (start := opening.start()) >= end:
            try:
                value, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                # A part of broken JSON is no answer.
                broken = next(bracketed(text, start), "") if _LIKE_JSON.match(text, start) else ""
                end = max(getattr(error, "pos", len(text)), start + len(broken))
                continue
            rest = text[end:].lstrip(". \n")
            is_led_in = bool(_LEAD_IN.search(text[max(0, start - 12) : start]))
            yield value, text[start:end], is_led_in and (not rest or rest.startswith("```"))


def stated(answer: str, constraint: Constraint[Any]) -> list[str]:
    """The texts that a draft, without its thoughts, may give as its value."""
    if not constraint.is_json:
        # A loose pattern would match a line of reasoning too.
        whole = [answer] if constraint.kind == "choice" else []
        return whole + [
            text for block in fenced_blocks(answer)[-1:] for text in (block.strip(), block)
        ]
    last = list(json_values(answer))[-1:]
    return [
        answer,
        *(text for value, text, is_apart in last if is_apart or isinstance(value, dict)),
    ]


def first_valid(texts: list[str], constraint: Constraint[Any], context: Any) -> str | None:
    for text in texts:
        try:
            constraint.parse(text, context)
        except InvalidValueError:
            continue
        if not constraint.is_json or _has_only_known_keys(text, constraint):
            return text
    return None


def _has_only_known_keys(text: str, constraint: Constraint[Any]) -> bool:
    """A schema mostly allows any further key, and so it allows objects that are not about it."""
    scanner = Scanner(text.encode() + b" ")
    return all(constraint.place(span.path).values for span in scanner.spans + scanner.empties)
