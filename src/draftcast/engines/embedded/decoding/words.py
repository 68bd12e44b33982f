"""Chooses a word of a grammar as a whole, where the mask would bend it into another.

A model that wants the alias `s` may write that letter, since `seller` and `supplier` begin with
it. The mask then completes it by chance, and all that follows is about the wrong thing.
"""

import math
import re
from contextlib import suppress

from draftcast.constraints.scanner import NAME_BYTES
from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.decoding.writer import OutOfRoomError, Steps, Writer

_LAST_WORD = re.compile(rb"(?<!\w)[A-Za-z_]\w*\Z")
# A mark may share its token with a blank or a bracket.
_OPENED = re.compile(rb"""[ (]*[{`"'](?:[A-Za-z_]\w*)?""")
# Backticks may enclose the whole answer, but quotes around several words make them one value.
_WRAPPED = re.compile(rb"""([ (]*)(?:[{"'](?=\w+[}"'])|`)([A-Za-z_]\w*)(?=\W)""")
_LONGEST = 16  # Tokens of a word. A terminal may take any number of letters.
_RIVALS = 4
_BENT = math.log(0.1)  # With more feasible mass, the model had an allowed word in mind too.


def unwrap_word(writer: Writer, step: Step) -> Steps[bool]:
    """Whether the model wanted a word in marks that the grammar lacks, and it was written bare.

    Refused `{rate}`, it would get whatever else may stand there, such as a digit.
    """
    if step.log_mass > _BENT:
        return False
    ahead, wanted = [step.favourite], writer.vocabulary.data(step.favourite)
    while _OPENED.fullmatch(wanted) and len(ahead) < _LONGEST:
        ahead.append((yield from writer.peek(ahead)))
        wanted += writer.vocabulary.data(ahead[-1]) or b"\0"
    wrapped = _WRAPPED.match(wanted)
    if not wrapped or not (yield from writer.add(wrapped[1] + wrapped[2])):
        return False
    writer.note("respelled", f"{wrapped[2].decode()} was written without the marks around it")
    return True


def bent_word(writer: Writer, step: Step) -> int | None:
    """Where the word starts that the mask is about to lengthen, cut short or alter."""
    goes_on = any(_continues(writer, token) for token in (step.favourite, step.best))
    if step.log_mass > _BENT or not goes_on:
        return None
    earliest = len(writer.text) - sum(len(token.data) for token in writer.tokens[-_LONGEST:])
    word = _LAST_WORD.search(writer.text, earliest)
    return word.start() if word else None


def end_word(writer: Writer, step: Step) -> bool:
    """Whether the model has finished a word that the grammar takes, and it was ended there."""
    enders = ~writer.vocabulary.starting_with(NAME_BYTES)
    if (token := step.best_of(enders) if enders[step.favourite] else None) is not None:
        writer.put(step, token)
    return token is not None


def choose_word(writer: Writer, start: int) -> Steps[None]:
    """Writes the likeliest of the word as it is begun, and those that begin otherwise."""
    assert writer.mask
    count, offset = writer.token_at(start)
    best = yield from _finish(writer, count)
    tokens, first = writer.ids[count:], bytes(writer.text[offset:])
    if best == -math.inf or writer.mask.at(writer.ids[:count]).forced().startswith(first):
        return
    writer.rewind(count)
    step = yield from writer.look()
    untried = writer.vocabulary.ending_with(NAME_BYTES)
    untried[tokens[0]] = False
    for _ in range(_RIVALS):
        rival = step.best_of(untried)
        if rival is None or step.logprobs([rival])[0] <= best:
            break
        untried[rival] = False
        if not writer.vocabulary.data(rival).startswith(first[: start - offset]):
            continue  # What precedes the word may have been shown.
        writer.put(step, rival)
        with suppress(OutOfRoomError):
            if (score := (yield from _finish(writer, count))) > best:
                best, tokens = score, writer.ids[count:]
        writer.rewind(count)
    yield from writer.write(tokens)
    if writer.text[offset:] != first:  # Other tokens may spell the same word.
        new, old = (text.decode(errors="replace").strip() for text in (writer.text[offset:], first))
        writer.note("rescored", f"{new} fits better than {old}")


def _finish(writer: Writer, count: int) -> Steps[float]:
    """The log-probability of the tokens after the first `count`, as a word; -inf if too long."""
    step = yield from writer.look()
    while _continues(writer, step.best):
        if len(writer.ids) >= count + _LONGEST:
            return -math.inf
        writer.put(step, step.best)
        step = yield from writer.look()
    ending = step.log_mass_of(~writer.vocabulary.starting_with(NAME_BYTES))
    return ending + sum(token.logprob or 0.0 for token in writer.tokens[count:])


def _continues(writer: Writer, token: int) -> bool:
    return any(byte in NAME_BYTES for byte in writer.vocabulary.data(token)[:1])
