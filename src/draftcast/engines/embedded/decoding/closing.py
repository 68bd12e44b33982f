"""Finishes an output that was cut off, inside its budget."""

import json
import re
from contextlib import suppress
from typing import Any

from draftcast.constraints import Constraint
from draftcast.engines.embedded.decoding.writer import OutOfRoomError, Steps, Writer

# Bytes that a string begun during closing may have, on each try.
_GRACE = (48, 16, 0, 0, 0)
_USUAL_ENDING = 8
_THROUGH_FIRST_SIGN = re.compile(rb'[^"\[\]{},]*.?', re.DOTALL)


def close(writer: Writer, constraint: Constraint[Any], useful: int, limit: int) -> Steps[None]:
    """Go back far enough for an ending to fit. If none does, leave the output as it was."""
    original = list(zip(writer.ids, writer.tokens, strict=True))
    cut = min(useful, max(0, limit - _USUAL_ENDING))
    for attempt, grace in enumerate(_GRACE):
        writer.rewind(cut)
        # A value made of nothing but filler would only look like an answer.
        if not (writer.scanner.spans if writer.scanner else writer.text):
            break
        with suppress(OutOfRoomError):
            yield from _finish(writer, constraint, grace, cut + limit)
        excess = len(writer.ids) - limit
        if writer.done and excess <= 0:
            writer.note("closed", f"the output was cut short after {cut} tokens, and closed")
            return
        # The next ending may be longer than this one, so the margin grows.
        back = excess + (4 << attempt)
        cut = cut - back if writer.done and back < cut else cut // 2
    writer.rewind(cut)
    for token, record in original[cut:]:
        writer.append(token, record)


def _finish(writer: Writer, constraint: Constraint[Any], grace: int, stop_at: int) -> Steps[None]:
    """Close whatever can be closed; the model writes what is still required."""
    cut = len(writer.text)
    while not writer.done and len(writer.ids) < stop_at:
        step = yield from writer.look()
        best = writer.vocabulary.data(step.best)
        scanner = writer.scanner
        span = scanner and scanner.open_span
        # Half a number, or half of the next word of an enum, would be a different value.
        goes_on = span and (
            span.start >= cut and len(writer.text) - span.start <= grace
            if scanner and scanner.in_string
            else best[:1] not in b",}] \n"
        )
        if not goes_on and (yield from _shut(writer, constraint)):
            continue
        if not (scanner and best):
            writer.put(step, step.best)
            continue
        # A token such as `",` or `[{` would open more than it has to.
        head = _THROUGH_FIRST_SIGN.match(best)
        assert head
        if head[0] == best or not (yield from writer.add(head[0])):
            writer.put(step, step.best)


def _shut(writer: Writer, constraint: Constraint[Any]) -> Steps[bool]:
    scanner = writer.scanner
    step = yield from writer.look()
    end = max(writer.vocabulary.end, key=lambda token: step.logprobs([token]))
    if step.allows(end):
        writer.put(step, end)
        return True
    if not scanner:
        options = [b")", b"]", b"}"]
    elif scanner.in_string:
        options = [] if scanner.escaped or scanner.expects_key else [b'"']
    else:
        options = [b"}", b"]"]
        if scanner.expects_key and not writer.text.rstrip().endswith(b'"'):
            missing = [
                k for k in constraint.place(scanner.path[:-1]).required if k not in scanner.keys
            ]
            options += [json.dumps(key, ensure_ascii=False).encode() + b":" for key in missing]
    for option in options:
        if (yield from writer.add(option)):
            return True
    return False
