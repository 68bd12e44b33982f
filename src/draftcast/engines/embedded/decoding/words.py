"""Chooses a word of a grammar as a whole, where the mask would bend it into another.

A model that wants the alias `s` may write that letter, since `seller` and `supplier` begin with
it. The mask then completes it by chance, and all that follows is about the wrong thing.
"""

import math
import re
import string

from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.decoding.writer import Steps, Writer

_LETTERS = (string.ascii_letters + string.digits + "_").encode()
_LAST_WORD = re.compile(rb"(?<!\w)[A-Za-z_]\w*\Z")
_LONGEST = 16  # Tokens of a word. A terminal may take any number of letters.
_RIVALS = 4
_BENT = math.log(0.1)  # With more feasible mass, the model had an allowed word in mind too.


def bent_word(writer: Writer, step: Step) -> int | None:
    """Where the word starts that the mask is about to lengthen, cut short or alter."""
    goes_on = any(_continues(writer, token) for token in (step.favourite, step.best))
    if step.log_mass > _BENT or not goes_on:
        return None
    earliest = len(writer.text) - sum(len(token.data) for token in writer.tokens[-_LONGEST:])
    word = _LAST_WORD.search(writer.text, earliest)
    return word.start() if word else None


def choose_word(writer: Writer, start: int) -> Steps[None]:
    """Writes the likeliest of the word as it is begun, and those that begin otherwise."""
    count, offset = writer.token_at(start)
    begun = writer.ids[count]
    best = yield from _finish(writer, count)
    tokens, first = writer.ids[count:], bytes(writer.text[offset:])
    writer.rewind(count)
    step = yield from writer.look()
    untried = writer.vocabulary.ending_with(_LETTERS)
    untried[begun] = False
    for _ in range(_RIVALS):
        rival = step.best_of(untried)
        if rival is None or step.logprobs([rival])[0] <= best:
            break
        untried[rival] = False
        writer.put(step, rival)
        if (score := (yield from _finish(writer, count))) > best:
            best, tokens = score, writer.ids[count:]
        writer.rewind(count)
    yield from writer.write(tokens)
    if writer.text[offset:] != first:  # Other tokens may spell the same word.
        new, old = (text.decode(errors="replace").strip() for text in (writer.text[offset:], first))
        writer.note("rescored", f"{new} fits better than {old}")


def _finish(writer: Writer, count: int) -> Steps[float]:
    """Returns the log-probability of the tokens after the first `count`, as a whole word."""
    step = yield from writer.look()
    while _continues(writer, step.best) and len(writer.ids) < count + _LONGEST:
        writer.put(step, step.best)
        step = yield from writer.look()
    ending = step.log_mass_of(~writer.vocabulary.starting_with(_LETTERS))
    return ending + sum(token.logprob or 0.0 for token in writer.tokens[count:])


def _continues(writer: Writer, token: int) -> bool:
    return any(byte in _LETTERS for byte in writer.vocabulary.data(token)[:1])
